"""Turns the effects of shuffling labelled rows into losses, verdicts and advice."""

VERSION = 4
"""Raise it when a measurement's figures or verdicts change, so that stored ones are computed again."""
