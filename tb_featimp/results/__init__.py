"""The frozen dataclasses that the Python API returns and that the JSON output mirrors, key for key."""
