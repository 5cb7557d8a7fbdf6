"""QNN's profiling CSV, and the same rows as events in ORT's profile."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from ortview.core import units
from ortview.core.trace import Basis, Notice
from ortview.reader.vendors.layer_file import Execution, Layer, LayerFile, op_in_name

SIGN = rb"\A([^\n]*,)?Msg Timestamp,"
_NEEDED_COLUMNS = ("Message", "Time", "Unit of Measurement", "Event Identifier")
_SET_UP = ("QNN (finalize) time", "QNN (load binary) time")
_WHOLE, _ACCELERATOR = "QNN (execute) time", "Accelerator (execute) time"
_ENDING = re.compile(r"[: ]OpId_\d+( \((cycles|us)\))?$| \(cycles\)$")
_LARGEST_VALUE = 1e15


class CsvRow(NamedTuple):
    is_node: bool
    value: float
    unit: str
    identifier: str
    source_ops: tuple[str, ...] = ()


def _layer(row: CsvRow, has_counters: bool) -> Layer:
    name = _ENDING.sub("", row.identifier)
    if name in ("Input", "Output"):
        return Layer(name, name, is_copy=True)
    bare = re.sub(r"_token_\d+", "", re.sub(r"_\d+$", "", name) if has_counters else name)
    if bare == "Transpose" and "_token_" in name:  # ORT inserted it
        return Layer(name, bare, is_copy=True)
    op = "MatMul" if "matmul" in bare and not op_in_name(bare) else op_in_name(bare)
    return Layer(name, op or "unknown", row.source_ops or (bare,))


def execution(rows: Iterable[CsvRow]) -> Execution:
    """Read one execution.

    The totals nest, so none is added to another. Cycles are summed over parallel units, so they are
    only shares of the accelerator's time.
    """
    listed = list(rows)
    totals_us = {
        re.sub(r"^Core \d+: ", "", row.identifier): row.value for row in listed if row.unit == "US"
    }
    nodes = [row for row in listed if row.is_node and row.unit in ("CYCLES", "US")]
    names = [_ENDING.sub("", row.identifier) for row in nodes]
    # A later session of a process numbers all its names once more.
    has_counters = len(names) > 3 and all(
        re.search(r"(?<!_token)_\d+$|^(In|Out)put$", name) for name in names
    )
    whole_us = totals_us.get(_WHOLE, max(totals_us.values(), default=0))
    timed_us, cycles = (
        sum(row.value for row in nodes if row.unit == unit) for unit in ("US", "CYCLES")
    )
    scale = max(totals_us.get(_ACCELERATOR, whole_us) - timed_us, 0) / (cycles or 1)
    timed = [
        (_layer(row, has_counters), row.value * (scale if row.unit == "CYCLES" else 1))
        for row in nodes
    ]
    return Execution.of(whole_us, timed)


def _row(line: str, columns: list[str]) -> CsvRow | None:
    """Identifiers are not quoted, and may hold commas. Any other cell is found by its title."""
    place = columns.index("Event Identifier")
    *before, rest = line.split(",", place)
    cells = dict(zip(columns, [*before, *rest.rsplit(",", len(columns) - place - 1)], strict=False))
    if "Event Identifier" not in cells:
        raise ValueError(line)
    message, value, unit, identifier = (cells[title] for title in _NEEDED_COLUMNS)
    sources = next((cell for title, cell in cells.items() if "Source Ops" in title), "")
    if unit not in ("US", "CYCLES"):
        return None
    if not 0 <= float(value) <= _LARGEST_VALUE:
        raise ValueError(value)
    ops = tuple(filter(None, sources.strip('"').split(";")))
    return CsvRow(message == "NODE", float(value), unit, identifier, ops)


def read(name: str, content: bytes) -> LayerFile:
    header, *lines = content.decode(errors="replace").splitlines()
    columns = [title.strip() for title in header.split(",")]
    if missing := [title for title in _NEEDED_COLUMNS if title not in columns]:
        raise ValueError(f"it has no column called {units.listing(missing)}")
    executions: list[Execution] = []
    rows: list[CsvRow] = []
    startup_us, earlier, unread = 0.0, 0, 0
    for line in (one for one in lines if one.strip() and one != header):
        try:
            row = _row(line, columns)
        except ValueError:
            unread += 1
            continue
        if row and row.identifier in _SET_UP:
            if executions:  # the file is appended to
                earlier, executions, startup_us = earlier + len(executions), [], 0
            startup_us, rows = startup_us + row.value, []
        elif row and row.identifier == _WHOLE:
            executions.append(execution([*rows, row]))
            rows = []
        elif row:
            rows.append(row)
    problems = []
    if earlier:
        problems.append(f"Skipped {units.count(earlier, 'execution')} of earlier sessions.")
    if unread:
        problems.append(f"Skipped {units.count(unread, 'unreadable line')}.")
    if any("(execute" in row.identifier or row.is_node for row in rows):
        problems.append("Its last execution is cut off, and was skipped.")
    if executions and not any(one.times_us for one in executions):
        problems.append("It has totals but no layers. Set profiling_level to detailed.")
    about = "This is QNN's file alone, so the latency excludes ONNX Runtime's time."
    notices = [Notice("layers", f"{name}: {problem}") for problem in problems]
    provider = "QNNExecutionProvider"
    return LayerFile(name, provider, Basis.ESTIMATED, executions, about, startup_us, notices)
