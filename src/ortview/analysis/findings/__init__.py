"""Rules: analyses in, findings out. To add one, write a function and list it in `rules.py`."""
