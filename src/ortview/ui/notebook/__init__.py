"""What a notebook shows: the inline overview, Plotly figures and the live widget."""
