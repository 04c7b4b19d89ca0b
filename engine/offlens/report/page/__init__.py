"""The HTML report. Python works out its numbers and sentences, and the scripts in `static/` lay them out."""
