"""Builds the neutral network from each source of structure, and gives every variable its role."""
