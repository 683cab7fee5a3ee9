"""TensorFlow's checkpoint formats, read without TensorFlow."""
