"""The Python API. Imports wait for the first call, because TensorBoard imports this package as it starts."""
