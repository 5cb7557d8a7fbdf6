"""What vendors write about the layers inside a partition. A file for each vendor."""
