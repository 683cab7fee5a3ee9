"""Lists and reads the files of one folder, local or remote, and never any outside it."""
