"""The HTML report. `building.py` writes it; what the page shows is worked out by `session.py`, in the browser."""
