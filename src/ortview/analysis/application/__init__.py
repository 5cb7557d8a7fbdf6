"""A whole program: its sessions on one clock, and its own time between their runs."""
