"""Views of a Projection."""
