"""Probing this machine: its providers, and its peak compute and bandwidth."""
