"""A table as Parquet or CSV."""

from pathlib import Path

import polars as pl

from ortview.analysis import tables
from ortview.analysis.scope import Scope

TABLES = {"calls": tables.calls, "nodes": tables.nodes, "ops": tables.ops, "runs": tables.runs}
# What a spreadsheet would take for the start of a formula, and the mark that says it is not one.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n'])"


def table(scope: Scope, name: str) -> pl.DataFrame:
    return TABLES[name](scope).select(pl.lit(scope.trace.name).alias("file"), pl.all())


def write_parquet(rows: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        rows.write_parquet(file)


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        rows.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1")).write_csv(file)
