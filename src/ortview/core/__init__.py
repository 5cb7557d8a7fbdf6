"""Tables, stored formats, units, errors, files and processes. Nothing here knows the rest."""
