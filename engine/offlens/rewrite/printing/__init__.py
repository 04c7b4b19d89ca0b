"""From a kernel to text, for each back end."""
