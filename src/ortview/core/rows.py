"""A table's rows as named tuples, so that a misspelt column is a type error."""

from typing import Any, TypeVar

import polars as pl

RowType = TypeVar("RowType", bound=tuple[Any, ...])


def typed_rows(table: pl.DataFrame, row_type: type[RowType]) -> list[RowType]:
    """A field that the table lacks keeps its default."""
    named: Any = row_type
    present = [name for name in named._fields if name in table.columns]
    return [named(**row) for row in table.select(present).iter_rows(named=True)]


def typed_row(table: pl.DataFrame, number: int, row_type: type[RowType]) -> RowType:
    return typed_rows(table.slice(number, 1), row_type)[0]
