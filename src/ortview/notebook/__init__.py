"""Plotly figures, the inline overview, the live widget and the HTML report.

Figures are built as plain dictionaries, which is many times faster than Plotly's objects.
"""
