"""The viewer that runs in a browser: its data, scripts and styles. The report and the notebook's
widget both mount it."""
