"""Lists what an HDF5 file holds, and where."""
