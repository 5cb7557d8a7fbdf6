"""Check that a changed model still gives the same outputs."""
