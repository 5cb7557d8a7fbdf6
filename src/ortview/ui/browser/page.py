"""All that the browser shows of a subject, as packed data. Python writes every cell."""

import heapq
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.findings.gates import Gate
from ortview.analysis.profile.latency import opening_run
from ortview.core import strings, units
from ortview.core.ort.names import display_name
from ortview.core.trace import NONE, Array
from ortview.render import figures, html, palette
from ortview.render.blocks import Block, Column, Figure, Kind, Table, muted, natural_order
from ortview.render.svg import svg
from ortview.ui.browser.packing import Json, Packer
from ortview.ui.browser.session_data import session_data
from ortview.ui.browser.track_data import notable_runs, track_data
from ortview.views.gates import outcome, with_outcome
from ortview.views.profile.colouring import shared_colouring
from ortview.views.subject import Section, Side, Subject

# The page measures so many of a column's longest texts, to find its width.
_SAMPLES = 12
_WIDEST_CHARACTERS = 120


def _column(packer: Packer, table: Table, column: Column) -> Json:
    values = table.rows[column.running_total_of or column.key]
    texts = table.texts(column)
    longest = heapq.nlargest(_SAMPLES, set(texts), key=lambda text: (len(text), text))
    data = {
        "title": column.title,
        "meaning": column.meaning,
        "isOp": column.key == "op" and not table.row_of_node,
        "kind": column.kind,
        "rank": column.rank,
        "longest": [strings.visible(text[:_WIDEST_CHARACTERS]) for text in longest],
        "isRunningTotal": not column.sortable,
        "isSorted": table.order is not None and table.order[0] == column.key,
        "texts": packer.texts(texts if column.sortable else []),
    }
    if values.dtype.is_numeric():
        data["values"] = packer.numbers(values.cast(pl.Float64).fill_null(np.nan).to_numpy())
    elif values.dtype == pl.String:
        data["ranks"] = packer.numbers(natural_order(values).rank("dense").fill_null(0).to_numpy())
    if column.kind.has_bar:
        data["fullBar"] = table.bar_scale(column)
    if column.kind is Kind.PROVIDER:
        colours = {name: palette.colour(name) for name in values.unique()}
        data["swatches"] = packer.texts(colours[name] for name in values)
    return data


def _references(values: pl.Series) -> Array:
    if values.dtype.is_nested():
        values = values.list.first()
    return values.fill_null(NONE).to_numpy()


def _members(packer: Packer, lists: pl.Series) -> Json:
    members = lists.to_frame("node").with_row_index().explode("node").drop_nulls()
    return {
        "rows": packer.numbers(members["index"].to_numpy(), as_steps=True),
        "nodes": packer.numbers(members["node"].to_numpy(), as_steps=True),
    }


def _table(packer: Packer, table: Table) -> Json:
    rows = table.rows
    # For each session, the node that a row leads to.
    node_keys = [key for key in ("node", "a_nodes", "b_nodes") if key in rows.columns]
    data = {
        "length": len(rows),
        "hidden": table.hidden,
        "empty": table.empty,
        "columns": [_column(packer, table, column) for column in table.columns],
        "colours": packer.texts(table.colours()),
        "nodes": [packer.numbers(_references(rows[key])) for key in node_keys],
        "isOfSingleNodes": "node" in rows.columns and "nodes" not in rows.columns,
    }
    if "a_nodes" in rows.columns:
        data["members"] = [_members(packer, rows[key]) for key in node_keys]
    if "op" in rows.columns and "nodes" in rows.columns:
        data["ops"] = packer.texts(map(display_name, rows["op"]))
    if "run" in rows.columns:
        data["runs"] = packer.numbers(_references(rows["run"]), as_steps=True)
    if "session" in rows.columns:
        data["opens"] = packer.numbers(_references(rows["session"]))
    if "call" in rows.columns:
        data["calls"] = packer.numbers(_references(rows["call"]))
    if table.row_of_node and len(rows):
        data["tree"] = {
            "parents": packer.numbers(rows["parent"].to_numpy()),
            "depths": packer.numbers(rows["depth"].to_numpy()),
            "isOpen": packer.numbers(rows["is_open"].to_numpy()),
            "rowOfNode": list(map(packer.numbers, table.row_of_node)),
        }
    return data


def section_data(
    packer: Packer, section: Section, contents: list[Block], most_rows: int | None
) -> Json:
    items: list[Json] = []
    for is_text, alike in groupby(contents, lambda item: not isinstance(item, Table | Figure)):
        texts: list[Block] = []
        for item in alike:
            if isinstance(item, Table):
                items.append({"table": _table(packer, item.head(most_rows))})
            elif isinstance(item, Figure):
                figure = item.spec | {"config": figures.CONFIG}
                items.append({"figure": figure, "still": svg(item.spec, item.link)})
            else:
                texts.append(item)
        if is_text:
            items.append({"html": html.fragment(texts)})
    return {
        "title": section.own_tab or (f"by {section.title}" if section.group else section.title),
        "group": section.own_tab or section.group or section.title,
        "covers": section.covers,
        "followsRun": section.follows_run,
        "isThin": section.is_thin,
        "items": items,
    }


class PageSize(NamedTuple):
    calls: int
    rows: int | None  # in a table, and the nodes that keep their names
    run_rows: int  # over all the runs whose own tables are carried


# Each is tried in turn, until the page is small enough.
_SIZES = (
    PageSize(400_000, None, 6_000),
    PageSize(120_000, 60_000, 0),
    PageSize(60_000, 10_000, 0),
    PageSize(10_000, 1_000, 0),
    PageSize(1_000, 50, 0),
)
_MOST_RUNS_WITH_TABLES = 3  # the typical one, the first and the slowest
Contents = list[tuple[Section, list[Block]]]


def _contents(sections: list[Section]) -> Contents:
    return [(one, [*(one.figures() if one.figures else ()), *one.blocks("")]) for one in sections]


class Page:
    def __init__(self, subject: Subject, gates: Sequence[Gate] = ()) -> None:
        self.header = with_outcome(subject.header(), list(gates))
        if repeats := sum(child.is_repeat for child in subject.children()):
            left_out = units.count(repeats, "shorter session")
            self.header.append(muted(f"This page has no nodes for {left_out} of the same models."))
        self.subject, self.sides = subject, subject.sides()
        checks = [Section("Checks", "the limits that were given", lambda _: outcome(list(gates)))]
        self.contents = _contents([*subject.sections(), *(checks if gates else [])])

    @cached_property
    def children(self) -> list["Page | None"]:
        return [
            Page(child.open()) if child.open and not child.is_repeat else None
            for child in self.subject.children()
        ]

    @property
    def opening_runs(self) -> list[int]:
        return [opening_run(side.scope) or 0 for side in self.sides]

    def pack(self, most_bytes: int, with_tables_of_runs: bool) -> bytes:
        for size in _SIZES:
            packed = self._packed(size if with_tables_of_runs else size._replace(run_rows=0))
            if len(packed) <= most_bytes:
                break
        return packed

    def _side(self, packer: Packer, side: Side, most_calls: int, most_nodes: int | None) -> Json:
        data = session_data(packer, side.scope, side.name, most_nodes)
        data["detail"] = track_data(packer, side, most_calls)
        if side.length_us is not None:
            data["extent"] = [0, side.length_us]
        if side.matches is not None:
            data["match"] = packer.numbers(side.matches)
        return data

    def _children(self, packer: Packer, size: PageSize) -> list[Json]:
        each = size._replace(calls=size.calls // max(sum(map(bool, self.children)), 1), run_rows=0)
        return [
            {
                "name": strings.visible(child.name),
                "packed": page and packer.raw(page._packed(each)),
            }
            for child, page in zip(self.subject.children(), self.children, strict=True)
        ]

    def _packed(self, size: PageSize) -> bytes:
        packer = Packer()
        if self.children:
            size = size._replace(calls=size.calls // 2)
        most_calls = size.calls // max(len(self.sides), 1)

        return packer.pack(
            {
                "header": html.fragment(self.header),
                "firstTab": self.subject.first_tab,
                "colourBy": shared_colouring([side.scope for side in self.sides]),
                "nextStep": html.fragment(step) if (step := self.subject.next_step()) else "",
                "sessions": [
                    self._side(packer, side, most_calls, size.rows) for side in self.sides
                ],
                "sections": [
                    section_data(packer, *content, size.rows) for content in self.contents
                ],
                "sectionsOfRuns": {
                    " ".join(map(str, runs)): self._run_sections(packer, runs)
                    for runs in self._runs_with_tables(size)
                },
                "pages": self._children(packer, size) or None,
            }
        )

    def _runs_with_tables(self, size: PageSize) -> list[list[int]]:
        notable = [notable_runs(side.scope) for side in self.sides]
        if len(self.sides) == 1:
            wanted = [[run] for run in notable[0][:_MOST_RUNS_WITH_TABLES]]
        else:
            wanted = [[runs[0] for runs in notable]] if notable and all(notable) else []
        nodes = sum(len(side.scope.trace.nodes) for side in self.sides)
        return wanted[: size.run_rows // max(nodes, 1)]

    def _run_sections(self, packer: Packer, runs: list[int]) -> list[Json]:
        sections = [
            section for section in self.subject.at_runs(runs).sections() if section.follows_run
        ]
        return [section_data(packer, *content, None) for content in _contents(sections)]

    def pack_run_sections(self, runs: list[int]) -> bytes:
        """Pack the tables of some runs, for a page that asks its kernel for them."""
        packer = Packer()
        return packer.pack({"sections": self._run_sections(packer, runs)})

    def pack_tracks(self, side: int, run: int) -> bytes:
        packer = Packer()
        return packer.pack(track_data(packer, self.sides[side], _SIZES[0].calls, run))
