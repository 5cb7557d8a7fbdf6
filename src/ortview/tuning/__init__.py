"""Find a faster way to run a model or a program, and prove it."""
