"""The neutral network, from raw columns to raw outputs. It knows no framework and no file."""
