"""One profile: its words, charts and JSON, in a file for each tab."""
