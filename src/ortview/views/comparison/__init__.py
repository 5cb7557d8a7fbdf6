"""Two profiles, or two models that were timed against each other."""
