"""Blocks as terminal lines, Markdown and HTML, and results as JSON."""
