"""Pure functions of weights and a model's description."""
