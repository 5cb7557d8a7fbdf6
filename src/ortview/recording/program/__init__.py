"""Watching a program that creates its own sessions."""
