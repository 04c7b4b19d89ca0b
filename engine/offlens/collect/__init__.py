"""One module per analysis. Each adds its part of the Profile."""
