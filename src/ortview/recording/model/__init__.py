"""Recording and timing one model."""
