"""Values, loops and conflicts in terms that no language owns."""
