"""Time two ways to run a model against each other."""
