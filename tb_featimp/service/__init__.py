"""The use cases, shared by the tab, the command line and the Python API."""
