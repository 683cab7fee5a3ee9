"""Answers what a model's output owes to each feature. Every question takes real or simulated rows."""
