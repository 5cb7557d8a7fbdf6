"""Tune a whole program, and check the program's own results."""
