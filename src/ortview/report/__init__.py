"""One self-contained page about a profile or a comparison."""
