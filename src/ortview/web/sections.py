"""What each tab of the viewer holds: blocks, as in the terminal, and Plotly figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from ortview.analysis import roofline
from ortview.analysis.inside import opened
from ortview.analysis.memory import has_memory
from ortview.analysis.modules import has_modules
from ortview.analysis.scope import Scope
from ortview.charts import comparing
from ortview.charts.board import Board, Panel
from ortview.charts.latency import by_run
from ortview.charts.memory import allocators
from ortview.charts.modules import flame_graph
from ortview.charts.panels import Items
from ortview.charts.roofline import roofline_figure
from ortview.charts.style import Spec
from ortview.comparison.changes import GROUPINGS
from ortview.comparison.pair import SIDES, Pair
from ortview.views import (
    comparison,
    experiment,
    findings,
    header,
    memory,
    provider_use,
    runs,
    slowest,
    threads,
)
from ortview.views.blocks import Block, Heading, muted
from ortview.views.recording import recording


class Link(StrEnum):
    """What a click on a figure selects."""

    NODE = "node"  # the point's customdata
    RUN = "run"  # its x


@dataclass(frozen=True)
class Figure:
    title: str
    spec: Spec
    link: Link | None = None
    still: Board | None = None  # for where no script runs


@dataclass(frozen=True)
class Section:
    title: str
    covers: str  # which runs
    items: Sequence[Block | Figure]
    group: str = ""  # sections of one group share a tab
    follows_run: bool = False  # it can be shown for the run on screen


def _panels(items: Items) -> list[Block | Figure]:
    """Headings become text, which can wrap on a narrow screen."""
    converted: list[Block | Figure] = []
    for item in filter(None, items):
        if isinstance(item, Panel):
            board = Board().add(item)
            converted.append(Figure("a chart", board.figure(), still=board))
        else:
            converted.append(item)
    return converted


def node_sections(scope: Scope, covers: str) -> list[Section]:
    """Those that can follow a run."""
    if not len(scope.calls):
        return []
    items: dict[str, list[Block | Figure]] = {
        "Modules": [muted(slowest.NO_PATHS)],
        "Providers": [*provider_use.view(scope)],
        "Threads": [*threads.view(scope)],
        "Memory": [*memory.view(scope)],
    }
    if has_modules(opened(scope)):
        flame = Figure("the flame graph", flame_graph(scope), Link.NODE)
        items["Modules"] = [flame, *slowest.view(scope, "module")]
    if has_memory(scope.trace):
        items["Memory"].insert(0, Figure("the memory chart", allocators(scope), Link.NODE))
    if roofline.whole(scope):
        chart = Figure("the roofline", roofline_figure(scope), Link.NODE)
        items = {"Roofline": [chart, *slowest.view(scope, "headroom")], **items}
    rankings = [
        Section(f"by {by}", covers, slowest.view(scope, by), "Slowest", follows_run=True)
        for by in slowest.groupings(scope)
        if by not in ("module", "headroom")
    ]
    return rankings + [
        Section(title, covers, own, follows_run=True) for title, own in items.items()
    ]


def profile_sections(scope: Scope) -> list[Section]:
    covers = header.selection(scope)
    latencies = Figure("the chart of latency by run", by_run(scope), Link.RUN)
    return [
        Section("Findings", covers, findings.view(scope)),
        *node_sections(scope, covers),
        Section("Runs", "every run", [latencies, *runs.view(scope)]),
    ]


def change_sections(pair: Pair, covers: str) -> list[Section]:
    return [
        Section(
            f"by {by}",
            covers,
            [comparison.accounting(pair), comparison.table(pair, by)],
            "Changes",
            follows_run=True,
        )
        for by in GROUPINGS
    ]


def _output_sections(pair: Pair) -> list[Section]:
    blocks = experiment.outputs_table(pair.experiment.outputs, None) if pair.experiment else []
    return [Section("Outputs", "the first run", blocks)] if blocks else []


def comparison_sections(pair: Pair) -> list[Section]:
    selections = [header.selection(scope) for scope in pair.scopes]
    covers = "; ".join(f"{side}: {text}" for side, text in zip(SIDES, selections, strict=True))
    settings: list[Block] = []
    for side, name, scope in zip(SIDES, pair.names, pair.scopes, strict=True):
        stated = recording(scope)[1:] or [muted("This file was not recorded by ortview.")]
        settings += [Heading(side, name), *stated]
    return [
        *change_sections(pair, covers),
        Section(
            "Latency", covers, _panels([*comparing.waterfall(pair), *comparing.distributions(pair)])
        ),
        Section("Findings", covers, comparison.findings(pair)),
        *_output_sections(pair),
        Section("Recordings", "both files", settings),
    ]
