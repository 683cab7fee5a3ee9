"""ONNX files: their initializers as a checkpoint, and their graphs."""
