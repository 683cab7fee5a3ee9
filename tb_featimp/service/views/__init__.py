"""What the tab is sent. `tools/generate_api_types.py` turns these into the front end's types."""
