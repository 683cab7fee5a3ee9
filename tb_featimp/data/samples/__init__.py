"""The rows that explanations are about: the user's, or else simulated ones, behind one interface."""
