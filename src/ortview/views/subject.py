"""What a frontend needs in order to show anything."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from ortview.analysis.findings.gates import Gate, Limits
from ortview.analysis.profile.scope import Scope
from ortview.core.errors import OrtviewError
from ortview.render.blocks import Block, Figure
from ortview.render.figures import Panel, Spec
from ortview.views.profile.colouring import ColourBy

if TYPE_CHECKING:
    from ortview.analysis.application.application import App
    from ortview.analysis.timeline.track import Track
    from ortview.core.trace import Array
    from ortview.views.tree import Tree

TableValues = Mapping[str, Any]  # one row of a table, by its columns' keys


class Section(NamedTuple):
    """A tab, or one of the choices in a tab. Nothing is computed until it is shown."""

    title: str
    covers: str  # which runs
    blocks: Callable[[str], list[Block]]  # given the filter
    figures: Callable[[], Sequence[Figure]] | None = None  # above the blocks, in a browser
    group: str = ""  # sections of one group share a tab
    own_tab: str = ""  # but where there is room for more tabs, it gets this one
    follows_run: bool = False  # it can be shown for the run on screen
    warnings: Callable[[], int] = int  # it counts them, for the tab's title
    is_thin: bool = False  # it has little to say, so its title is dimmed
    is_tree: bool = False  # a terminal has it in the timeline instead


class Side(NamedTuple):
    """What lies on one clock. A comparison has two."""

    name: str
    scope: Scope  # its runs and nodes, if it has any
    lanes: Callable[[], list["Track"]] = list  # of an application's sessions
    gauges: Sequence["Track"] = ()  # an application's latency and memory
    length_us: int | None = None  # if its scope does not tell
    changes: Sequence["Track"] = ()  # in a comparison: by module, and then by node
    matches: "Array | None" = None  # by node: a number that its matches on the other side have too


class Child(NamedTuple):
    """A subject inside another. The `session` of a table's row or of a bar points at one."""

    name: str
    open: Callable[[], "Subject"] | None  # None if there is nothing to show of it
    is_repeat: bool = False  # many like it take more time, so a page leaves it out


class Action(NamedTuple):
    """A key that leads to another subject."""

    key: str
    description: str
    hint: str
    result: Callable[[str], "Subject"]  # given the answer to the question
    question: str | None = None  # it asks for a selection of runs
    replaces: bool = False  # otherwise Escape leads back


class Subject:
    """To add a kind of subject, subclass this, and return it from `views/opening.py`."""

    title: str
    is_live: bool = False  # it is still being recorded

    def refreshed(self) -> "Subject":
        """Read what a live subject has gained."""
        return self

    @property
    def files(self) -> list[Path]:
        """What it was read from, which no output may replace."""
        return []

    @property
    def warnings(self) -> list[str]:
        return []

    def header(self, colour_by: ColourBy | None = None) -> list[Block]:
        """Return the answer, above every tab."""
        raise NotImplementedError

    def summary(self, top: int | None, groupings: Sequence[str] = ()) -> list[Block]:
        """Return one screen of text, with `top` rows in each table."""
        raise NotImplementedError

    def document(self, top: int | None = None) -> dict[str, Any]:
        raise NotImplementedError

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def tree(self, find: str = "") -> "Tree":
        raise NotImplementedError

    def next_step(self) -> list[Block]:
        """Say what to do first. It stands where the details go, until something is selected."""
        return []

    def timeline_panels(self, most_bars: int) -> list[Panel]:
        """Chart the timeline. With more than `most_bars` bars in view, it shows time bins."""
        return []

    def overview(self, most_bars: int) -> list[Block]:
        """Give the text and the charts that a notebook shows."""
        raise NotImplementedError

    def overview_figure(self, most_bars: int) -> Spec:
        """Chart the timeline, and where the time goes."""
        raise NotImplementedError

    def sides(self) -> list[Side]:
        return []

    @property
    def first_tab(self) -> str:
        return self.sections()[0].title

    def children(self) -> list[Child]:
        return []

    def actions(self, run: int | None) -> list[Action]:
        """List the keys that lead to other subjects. `run` is the one on screen."""
        return []

    def at_runs(self, runs: Sequence[int]) -> "Subject":
        """Select only these runs, one for each side."""
        return self

    def opened_at(self, run: int) -> "Subject":
        """Return what to show when the user asks for one particular run."""
        return self

    # A subject whose rows say more than a table has room for replaces this with a method.
    row_details: Callable[[TableValues], list[Block]] | None = None

    def gates(self, limits: Limits) -> list[Gate]:
        raise OrtviewError(f"There is nothing to check in {self.title}.")

    def exported(self) -> "Scope | App":
        """Return what `export` writes."""
        raise OrtviewError("A comparison cannot be exported. Name one profile or application.")

    def table(self, name: str) -> pl.DataFrame:
        raise OrtviewError("A comparison cannot be exported. Name one profile or application.")
