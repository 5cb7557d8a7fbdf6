"""Statistics of one profile. Each is a pure function of a scope."""
