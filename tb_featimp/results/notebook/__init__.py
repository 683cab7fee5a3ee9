"""Results as static HTML, which needs no script and so also shows in a saved or untrusted notebook."""
