"""What lies where in time, and which part of it is in view, for every renderer."""
