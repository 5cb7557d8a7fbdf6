"""Data out, for other tools."""
