"""A table as Parquet or CSV."""

import io
from pathlib import Path

import polars as pl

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
