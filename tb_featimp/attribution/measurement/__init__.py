"""Turns the effects of shuffling labelled rows into losses, verdicts and advice."""
