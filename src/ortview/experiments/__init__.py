"""Time models against one another, to find and prove a gain."""
