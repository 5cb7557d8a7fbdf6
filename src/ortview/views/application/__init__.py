"""A whole program, or two recordings of one."""
