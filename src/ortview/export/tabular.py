"""A table as Parquet or CSV."""

import io
from collections.abc import Callable
from pathlib import Path

import polars as pl

from ortview.analysis import tables
from ortview.analysis.scope import Scope
from ortview.applications import tables as application_tables
from ortview.applications.application import App
from ortview.applications.wall_time import host
from ortview.core.errors import OrtviewError
from ortview.core.files import FileKind, first_bytes
from ortview.reader.folder import PROFILE

TABLES = {
    "calls": tables.calls,
    "nodes": tables.nodes,
    "ops": tables.ops,
    "runs": tables.runs,
    "layers": tables.layers,
}
_OF_AN_APPLICATION: dict[str, Callable[[App], pl.DataFrame]] = {
    "sessions": application_tables.sessions,
    "runs": application_tables.runs,
    "host": host,
}
# By these, an earlier export is told from a user's own table.
_LEADING_COLUMNS = (
    "file run node name op",
    "file node name op provider",
    "file op provider nodes calls",
    "file run phase selected",
    "file name op partition",
    "program name file pid runs",
    "program session run start_us",
    "program function file line us",
)
# What a spreadsheet would take for the start of a formula, and the mark that says it is not one.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n'])"


def table(scope: Scope, name: str) -> pl.DataFrame:
    if name not in TABLES:
        raise OrtviewError(f"The table {name} is for an application: name its folder.")
    return TABLES[name](scope).select(pl.lit(scope.trace.name).alias("file"), pl.all())


def application_table(app: App, name: str) -> pl.DataFrame:
    """A profile's table is given for every run of every session, on the application's clock."""
    if name in _OF_AN_APPLICATION:
        rows = _OF_AN_APPLICATION[name](app)
        return rows.select(pl.lit(app.name).alias("program"), pl.all())
    parts = []
    for session in app.sessions:
        if session.every_run:
            rows = table(session.every_run, name).with_columns(session=pl.lit(session.name))
            if "start_us" in rows.columns:
                rows = rows.with_columns(pl.col("start_us") + session.offset_us)
            parts.append(rows)
    if not parts:
        raise OrtviewError(f"No session has a profile with runs, so there are no {name}.")
    return pl.concat(parts, how="vertical_relaxed")


def write_parquet(rows: pl.DataFrame, path: Path) -> None:
    # Through memory, since polars would report a full disk as an error of its own.
    content = io.BytesIO()
    rows.write_parquet(content)
    path.write_bytes(content.getbuffer())


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    rows = rows.with_columns(pl.col(pl.List(pl.String)).list.join(";"))
    as_text = rows.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1"))
    with path.open("wb") as file:
        file.write(as_text.clear().write_csv().encode())
        for part in as_text.iter_slices():
            file.write(part.write_csv(include_header=False).encode())


def _are_our_columns(names: list[str]) -> bool:
    return any(names[: len(leading)] == leading for leading in map(str.split, _LEADING_COLUMNS))


def _is_exported_parquet(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _are_our_columns(list(pl.read_parquet_schema(file)))
    except pl.exceptions.PolarsError:
        return False


def _is_exported_csv(path: Path) -> bool:
    header = first_bytes(path).partition(b"\n")[0]
    return _are_our_columns(header.decode(errors="replace").strip().split(","))


PARQUET = FileKind(
    "a Parquet export", (".parquet",), _is_exported_parquet, is_text=False, never_replaces=PROFILE
)
CSV = FileKind("a CSV export", (".csv",), _is_exported_csv, never_replaces=PROFILE)
