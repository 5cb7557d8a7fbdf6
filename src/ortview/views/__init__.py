"""What each view says, as blocks that the terminal, Markdown and HTML all draw.

Words, columns and units are decided here once. Statistics are not: they come from the analyses.
"""
