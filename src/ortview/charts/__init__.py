"""Plotly figures as plain dictionaries, which build many times faster than Plotly's objects."""
