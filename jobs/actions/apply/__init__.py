"""Apply a fleet file. `document.py` does that, with a file here for each of its sections."""
