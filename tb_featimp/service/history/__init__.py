"""Works out which stored checkpoints belong to a model, wherever its files are now."""
