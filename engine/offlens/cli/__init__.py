"""The `offlens` command."""
