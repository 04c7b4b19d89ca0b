"""Translates the model from Python to JavaScript, so that the HTML report runs the same code as the command line."""
