"""Works out from the weights alone what no record says."""
