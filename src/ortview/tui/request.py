"""What the command line, or the picker, asks the UI to open."""

from typing import TYPE_CHECKING, NamedTuple

from ortview.core.extras import NO_EXTRAS, Extras
from ortview.reader.source import Source

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.comparison.pair import Pair


class Request(NamedTuple):
    sources: list[Source]
    is_pair: bool = False  # otherwise several sources are consecutive runs
    runs: str | None = None
    b_runs: str | None = None
    extras: Extras = NO_EXTRAS
    ready: "Scope | Pair | None" = None  # what the sources gave, if they have been opened
    is_application: bool = False
