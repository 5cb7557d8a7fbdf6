"""The Python interface: thin fronts over everything below. `ortview` itself offers the names."""
