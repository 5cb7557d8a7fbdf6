"""Files that also run in other people's interpreters. None of them may import ortview."""
