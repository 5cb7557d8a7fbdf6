"""The tables, the stored facts, units, errors, files and progress. Nothing here knows the rest."""
