"""The inputs that a model is run on: from files, or synthetic."""
