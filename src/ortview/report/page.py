"""One self-contained page about a profile or a comparison."""

import json

from plotly.offline import get_plotlyjs

from ortview.analysis.memory import has_memory
from ortview.analysis.modules import has_modules
from ortview.analysis.scope import Scope
from ortview.charts import comparing, figures, panels, style
from ortview.charts.board import Board
from ortview.charts.latency import by_run
from ortview.charts.memory import allocators
from ortview.charts.modules import flame_graph
from ortview.charts.style import Spec
from ortview.comparison.changes import GROUPINGS
from ortview.comparison.pair import Pair
from ortview.core import strings
from ortview.core.files import FileKind, Target, first_bytes
from ortview.core.version import __version__
from ortview.reader.folder import PROFILE
from ortview.render import html
from ortview.views import comparison, findings, header, memory, provider_use, runs, slowest, threads
from ortview.views.blocks import Block, Heading

_MOST_BYTES = 7_800_000
_ROW_LIMITS = (1_000, 200, 20)
# The browser itself then refuses any request.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)

REPORT = FileKind(
    "an ortview report",
    (".html", ".htm"),
    lambda path: " · ortview</title>".encode() in first_bytes(path),
    never_replaces=PROFILE,
)

Sections = dict[str, list[Block | Spec]]


def _section(title: str, items: list[Block | Spec], most_rows: int) -> str:
    parts = [
        # With no "<" in it, the JSON cannot end its element.
        '<div class="figure"></div><script type="application/json">{}</script>'.format(
            json.dumps(
                item | {"config": style.CONFIG | {"responsive": True}},
                separators=(",", ":"),
                ensure_ascii=False,
            ).replace("<", "\\u003c")
        )
        if isinstance(item, dict)
        else html.fragment([item], most_rows)
        for item in items
    ]
    return f'<section id="{title.lower()}">{"".join(parts)}</section>'


def _page(title: str, top: list[Block], sections: Sections, most_rows: int) -> str:
    links = "".join(f'<a href="#{name.lower()}">{name}</a>' for name in sections)
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escaped(title)} · ortview</title><link rel="icon" href="data:,">
<style>{html.page_styles()}</style></head><body>
<header>{html.fragment(top)}</header>
<nav>{links}<input type="search" placeholder="Filter the tables" aria-label="Filter"></nav>
<main>{"".join(_section(name, items, most_rows) for name, items in sections.items())}</main>
<footer>Made with ortview {__version__}. Click a column's title to sort.</footer>
<script>{get_plotlyjs()}</script><script>{html.asset("report.js")}</script></body></html>
"""


def _save(title: str, top: list[Block], sections: Sections, target: Target) -> None:
    with target.writing() as scratch:
        for most_rows in _ROW_LIMITS:
            page = _page(title, top, sections, most_rows).encode(errors="replace")
            if len(page) <= _MOST_BYTES:
                break
        scratch.write_bytes(page)


def save_profile(scope: Scope, target: Target) -> None:
    sections: Sections = {
        "Findings": [*findings.view(scope)],
        "Timeline": [figures.timeline(scope)],
    }
    if len(scope.calls):
        sections |= {
            "Slowest": [
                figures.slowest(scope, "op", 8),
                *(block for by in ("op", "node", "shape") for block in slowest.view(scope, by)),
            ],
            "Modules": [
                flame_graph(scope),
                *[slowest.table(scope, "module")] * has_modules(scope),
            ],
            "Providers": [*provider_use.view(scope)],
            "Threads": [*threads.view(scope)]
            if panels.has_pool(scope)
            else [*threads.brief(scope)],
            "Memory": [*[allocators(scope)] * has_memory(scope.trace), *memory.view(scope)],
        }
    sections["Runs"] = [by_run(scope), *runs.view(scope)]
    _save(scope.trace.name, header.header(scope), sections, target)


def save_comparison(pair: Pair, target: Target) -> None:
    sections: Sections = {
        "Timelines": [Board().add(*comparing.timelines(pair)).figure()],
        "Latency": [
            Board().add(*comparing.waterfall(pair), *comparing.distributions(pair)).figure()
        ],
        "Findings": [*comparison.findings(pair)],
    }
    for by in GROUPINGS:
        sections[f"{by.title()}s"] = [
            Heading(f"Changes by {by}"),
            comparison.accounting(pair),
            comparison.table(pair, by),
        ]
    sections["Nodes"].insert(0, Board().add(*comparing.largest_changes(pair, "node", 10)).figure())
    title = " → ".join(strings.tail(name, 40) for name in pair.names)
    _save(title, comparison.overview(pair), sections, target)
