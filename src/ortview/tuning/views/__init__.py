"""What `tune` found, as text, charts and JSON."""
