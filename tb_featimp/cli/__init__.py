"""The `tb-featimp` command."""
