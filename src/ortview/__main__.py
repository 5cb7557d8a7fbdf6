"""`python -m ortview`."""

from ortview.cli.main import entry

entry()
