"""The pieces that views are made of. Their text is plain; each renderer makes it safe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

import polars as pl

from ortview.core.ort import providers
from ortview.core.trace import Array, Part
from ortview.render import palette

SWATCH, WARNING_MARK = "■ ", "▲ "
INPUT_OUTPUT_ON_A_DEVICE = "waiting for results, and input/output"
COPIES_ON_A_DEVICE = "copies and waiting"
POOL_PARTS = {
    "distributing work": "The calling thread gives work to the workers",
    "running": "The calling thread does its own part of the parallel loops",
    "waiting for workers": "The calling thread has finished its part, and the workers have not",
    "serial": "Time outside parallel loops, including the profiler's own work",
}
MEANINGS = {
    Part.BETWEEN_NODES: "Time in ONNX Runtime between nodes, including the profiler's own work",
    Part.INPUT_OUTPUT: "Time in a run before the first node and after the last",
    Part.OUTLIERS: "The extra time of single calls that took far longer than usual",
    Part.COPIES: "Nodes that move tensors between the host and a device",
    Part.CONTROL_FLOW: "The time of If, Loop and Scan nodes, without the nodes inside them",
    INPUT_OUTPUT_ON_A_DEVICE: "The start and end of a run, where the host waits for the device",
    COPIES_ON_A_DEVICE: "Copy nodes, each of which first waits for the device to finish its work",
    "per run (median)": "Half of the runs took less than this",
    "median": "Half of the runs took less than this",
    "p95": "95% of the runs took less than this",
    "p99": "99% of the runs took less than this",
    "median without the profiler": "Measured in another process, with profiling off",
    "session start-up": "The time to load the model and initialise the session",
    "first token after": "The time of the prefill run, which reads the whole prompt",
    **POOL_PARTS,
}


class Span(NamedTuple):
    text: str
    tone: str = ""  # strong, code, one of palette.BY_TONE, or a colour for a mere mark


Phrase = list[Span]


class Destination(NamedTuple):
    """A place on the timeline."""

    node: int | None = None
    run: int | None = None
    find: str | None = None  # a filter, which marks several nodes
    session: int | None = None  # in an application
    call: int | None = None


@dataclass(frozen=True)
class Heading:
    text: str
    note: str = ""


@dataclass(frozen=True)
class Text:
    """A paragraph. Lines after its first are indented by `hang` more."""

    spans: Phrase
    indent: int = 0
    hang: int = 0
    target: Destination | None = None
    remedy: str | None = None
    spaced: bool = False


@dataclass(frozen=True)
class Phrases:
    """Short facts side by side, which break between one another rather than within."""

    items: list[Phrase]
    is_grid: bool = False
    optional: int = 0  # how many of the last may go, where lines are scarce


@dataclass(frozen=True)
class Code:
    lines: Sequence[str]
    indent: int = 0


class Portion(NamedTuple):
    label: str
    value: float
    text: str
    colour: str
    is_minor: bool = False  # may go without a legend, if small
    target: Destination | None = None

    @property
    def key(self) -> Phrase:
        return [Span(SWATCH, self.colour), Span(f"{self.label} "), Span(self.text, "strong")]


@dataclass(frozen=True)
class Bar:
    title: str
    parts: list[Portion]
    extent: float | None = None  # the value at full width, where bars share a scale
    total: str = ""


@dataclass(frozen=True)
class Chart:
    """A series. Only the terminal draws it: pages have a figure in its place."""

    title: str
    values: Array
    format: Callable[[float], str]
    colour: str
    ends: tuple[str, str]


class FigureLink(StrEnum):
    """What a click on a figure selects."""

    NODE = "node"  # the point's customdata
    RUN = "run"  # the point's customdata
    OP = "op"  # the label of its row


@dataclass(frozen=True)
class Figure:
    """A Plotly figure. Only pages and notebooks draw it."""

    spec: dict[str, Any]
    link: FigureLink | None = None


class Kind(StrEnum):
    """How a column is drawn."""

    NUMBER = "number"
    NAME = "name"  # keeps its end when cut
    TREE = "tree"  # a name under its parent. The rows have a `depth`, a `parent` and `is_open`
    TEXT = "text"  # keeps its start
    PROVIDER = "provider"
    BAR = "bar"
    CHANGE = "change"  # a bar to either side

    @property
    def has_bar(self) -> bool:
        return self in (Kind.BAR, Kind.CHANGE)


@dataclass(frozen=True)
class Column:
    title: str
    key: str  # the table's column that it shows, and sorts by
    format: Callable[..., str] = str  # of that value, and then those of `also`
    kind: Kind = Kind.NUMBER
    rank: int = 0  # a higher one is dropped sooner where there is no room
    also: tuple[str, ...] = ()
    running_total_of: str | None = None  # another key; such a column follows the rows' order
    narrowest: int = 0  # characters, where a cut would hurt more than usual
    meaning: str = ""  # its tooltip

    @property
    def sortable(self) -> bool:
        return self.running_total_of is None


class Cell(NamedTuple):
    text: str
    value: Any


class TableRow(NamedTuple):
    cells: list[Cell]
    colour: str  # of its bars


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: pl.DataFrame
    empty: str = "Nothing matches the filter."
    hidden: int = 0  # rows left off the end
    order: tuple[str, bool] | None = None  # a column's key, and whether descending
    after_sort: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    full_bar: float | None = None  # where several tables share a scale
    row_of_node: Sequence[Array] = ()  # in a tree, for each side: the innermost row with each node

    def drawn_rows(self, columns: Sequence[Column], first: int, count: int) -> list[TableRow]:
        part = Table(list(columns), self.rows.slice(first, count))
        cells = [map(Cell, part.texts(one), part.rows[one.key].to_list()) for one in columns]
        return [TableRow(own, colour) for *own, colour in zip(*cells, part.colours(), strict=True)]

    def texts(self, column: Column) -> list[str]:
        """Format a whole column. Most values repeat, so each is written once."""
        values = zip(*(self.rows[key].to_list() for key in (column.key, *column.also)), strict=True)
        if any(self.rows[key].dtype.is_nested() for key in (column.key, *column.also)):
            return [column.format(*row) for row in values]
        rows = list(values)
        written = {row: column.format(*row) for row in set(rows)}
        return [written[row] for row in rows]

    def colours(self) -> list[str]:
        """Give each row's own colour, or else that of its part or its provider."""
        found: list[str | None] = [None] * len(self.rows)
        for key in ("colour", "part", "provider"):
            if key in self.rows.columns:
                found = [
                    own or other for own, other in zip(found, self.rows[key].to_list(), strict=True)
                ]
        return list(map(part_colour, found))

    def all_rows(self) -> list[TableRow]:
        return self.drawn_rows(self.columns, 0, len(self.rows))

    def value(self, number: int, key: str) -> Any:
        """Return a cell's value, or None if the table has no such column."""
        return self.rows[key][number] if key in self.rows.columns else None

    def bar_scale(self, column: Column) -> float:
        """Return the value of a bar at full length."""
        return self.full_bar or float(self.rows[column.key].abs().to_numpy().max(initial=0)) or 1

    def as_opened(self) -> "Table":
        """Keep the rows of a tree that are in view at first, and indent them."""
        if not self.row_of_node or self.rows.is_empty():
            return self
        shown: list[bool] = []
        is_open = self.rows["is_open"].to_list()
        for parent in self.rows["parent"]:
            shown.append(parent < 0 or (shown[parent] and is_open[parent]))
        title = pl.lit("  ").repeat_by("depth").list.join("") + pl.col("title")
        return replace(self, rows=self.rows.filter(shown).with_columns(title=title))

    def head(self, most: int | None) -> "Table":
        hidden = max(len(self.rows) - most, 0) if most is not None else 0
        return replace(
            self, rows=self.rows.head(len(self.rows) - hidden), hidden=self.hidden + hidden
        )

    def sorted_by(self, key: str, descending: bool) -> "Table":
        by = natural_order(self.rows[key])
        rows = self.rows.sort(by, descending=descending, nulls_last=True, maintain_order=True)
        rows = self.after_sort(rows) if self.after_sort else rows
        return replace(self, rows=rows, order=(key, descending))


def natural_order(values: pl.Series) -> pl.Series:
    """Keys that sort text by the numbers in it: `1×9` before `1×128`."""
    if values.dtype != pl.String:
        return values
    padded = values.str.replace_all(r"\d+", "000000000000${0}")
    return padded.str.replace_all(r"0*(\d{12})", "${1}")


Block = Heading | Text | Phrases | Code | Bar | Chart | Figure | Table


def muted(text: str, indent: int = 0) -> Text:
    return Text(prose(text, "muted"), indent)


def prose(text: str, tone: str = "") -> Phrase:
    """Text in which backticks mark code."""
    pieces = text.split("`")
    if len(pieces) % 2 == 0:
        return [Span(text, tone)]
    return [Span(piece, "code" if n % 2 else tone) for n, piece in enumerate(pieces) if piece]


def figure(label: str, value: str) -> Phrase:
    return [Span(f"{label} ", "muted"), Span(value, "strong")]


def provider_mark(provider: str) -> Phrase:
    return [Span(SWATCH, palette.colour(provider)), Span(providers.short(provider))]


def warning(text: str) -> Text:
    return Text([Span(WARNING_MARK, "warning"), *prose(text, "warning")], hang=2)


def first_of(blocks: Sequence[Block], count: int = 1) -> list[Block]:
    """Keep the first of some paragraphs for a header, and say how many more there are."""
    kept = list(blocks[:count])
    if len(blocks) > count and isinstance(last := kept[-1], Text):
        more = Span(f"  ({len(blocks) - count} more under Findings)", "muted")
        kept[-1] = replace(last, spans=[*last.spans, more])
    return kept


def part_colour(part: str | None) -> str:
    return palette.colour(part) if part else palette.ACCENT


def advice(text: str, indent: int = 0) -> Text:
    return Text([Span("→ ", "good"), *prose(text)], indent, hang=2)
