"""The project directory and its format."""
