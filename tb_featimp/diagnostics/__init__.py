"""Describes the weights themselves: their statistics, their geometry and what is amiss in them."""
