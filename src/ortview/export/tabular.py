"""A table as Parquet or CSV."""

import io
from pathlib import Path

import polars as pl

from ortview.analysis import tables
from ortview.analysis.scope import Scope
from ortview.core.files import FileKind, first_bytes
from ortview.reader.folder import PROFILE

TABLES = {"calls": tables.calls, "nodes": tables.nodes, "ops": tables.ops, "runs": tables.runs}
# What a spreadsheet would take for the start of a formula, and the mark that says it is not one.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n'])"


def table(scope: Scope, name: str) -> pl.DataFrame:
    return TABLES[name](scope).select(pl.lit(scope.trace.name).alias("file"), pl.all())


def write_parquet(rows: pl.DataFrame, path: Path) -> None:
    # Through memory, since polars would report a full disk as an error of its own.
    content = io.BytesIO()
    rows.write_parquet(content)
    path.write_bytes(content.getbuffer())


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    as_text = rows.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    with path.open("wb") as file:
        file.write(as_text.clear().write_csv().encode())
        for part in as_text.iter_slices():
            file.write(part.write_csv(include_header=False).encode())


def _is_exported_parquet(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return list(pl.read_parquet_schema(file))[:1] == ["file"]
    except pl.exceptions.PolarsError:
        return False


def _is_exported_csv(path: Path) -> bool:
    header = first_bytes(path).partition(b"\n")[0]
    return header.startswith(b"file,") and b"_us" in header


PARQUET = FileKind(
    "a Parquet export", (".parquet",), _is_exported_parquet, is_text=False, never_replaces=PROFILE
)
CSV = FileKind("a CSV export", (".csv",), _is_exported_csv, never_replaces=PROFILE)
