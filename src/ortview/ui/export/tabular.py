"""A table as Parquet or CSV."""

import io
from pathlib import Path

import polars as pl

from ortview.core.files import FileKind, first_bytes
from ortview.reader.folder import PROFILE

# By these, an earlier export is told from a user's own table.
_LEADING_COLUMNS = (
    "file run node name op",
    "file node name op provider",
    "file op provider",
    "file run phase selected",
    "file name op partition",
    "program name file pid runs",
    "program session run start_us",
    "program function file line us",
)
# What a spreadsheet would take for the start of a formula, and the mark that says it is not one.
_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r\n'])"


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
