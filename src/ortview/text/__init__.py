"""Blocks as terminal lines and Markdown, and results as JSON."""
