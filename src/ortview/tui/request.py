"""What the command line, or the picker, asks the UI to open."""

from typing import NamedTuple

from ortview.reader.source import Source


class Request(NamedTuple):
    sources: list[Source]
    is_pair: bool = False  # otherwise several sources are consecutive runs
    runs: str | None = None
    b_runs: str | None = None
    model: str | None = None
