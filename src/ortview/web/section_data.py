"""Sections as data for the page. Python writes every cell; the page sorts and filters."""

import heapq
from itertools import groupby

import numpy as np
import polars as pl

from ortview.charts import style
from ortview.core import strings
from ortview.core.trace import NONE, Array
from ortview.ort.labels import display_name
from ortview.render import html
from ortview.subjects.base import Figure, Section
from ortview.views import palette
from ortview.views.blocks import Block, Column, Kind, Table, natural_order
from ortview.web.packing import Json, Packer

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
        "isOp": column.key == "op",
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
    if "op" in rows.columns and "nodes" in rows.columns:
        data["ops"] = packer.texts(map(display_name, rows["op"]))
    if "run" in rows.columns:
        data["runs"] = packer.numbers(_references(rows["run"]), as_steps=True)
    if "session" in rows.columns:
        data["opens"] = packer.numbers(_references(rows["session"]))
    if table.is_tree:
        row_of = {module: row for row, module in enumerate(rows["module"])}
        data["parents"] = packer.numbers(np.array([row_of.get(p, NONE) for p in rows["parent"]]))
    return data


def section_data(
    packer: Packer, section: Section, contents: list[Block | Figure], most_rows: int | None
) -> Json:
    items: list[Json] = []
    for is_text, alike in groupby(contents, lambda item: not isinstance(item, Table | Figure)):
        texts: list[Block] = []
        for item in alike:
            if isinstance(item, Table):
                items.append({"table": _table(packer, item.head(most_rows))})
            elif isinstance(item, Figure):
                items.append({"figure": item.spec | {"config": style.CONFIG}, "link": item.link})
            else:
                texts.append(item)
        if is_text:
            items.append({"html": html.fragment(texts)})
    return {
        "title": section.own_tab or (f"by {section.title}" if section.group else section.title),
        "group": section.own_tab or section.group or section.title,
        "covers": section.covers,
        "followsRun": section.follows_run,
        "items": items,
    }
