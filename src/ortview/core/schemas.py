"""The columns of a Trace's tables. Times are microseconds and sizes are bytes.

A column named after a table (`node`, `run`, `shape`, `call`) holds row numbers in that
table, or NONE.
"""

import polars as pl

_ROW, _US, _BYTES = pl.Int32(), pl.Int64(), pl.Int64()

# One execution of a node, in order of start.
CALLS = pl.Schema(
    {
        "call": _ROW,
        "node": _ROW,
        "shape": _ROW,
        "run": _ROW,
        "thread": pl.Int32(),
        "depth": pl.Int8(),
        "parent": _ROW,  # the enclosing call
        "start_us": _US,
        "dur_us": _US,
        "self_us": _US,
        "device_us": _US,
        "pool_state": _ROW,  # in PoolStates
        "pooled": pl.Boolean(),
        "core": pl.Int16(),
        "distribution_us": pl.Int32(),
        "own_us": pl.Int32(),
        "wait_us": pl.Int32(),
    }
)
# Further columns of the calls, if the file has them.
CALL_MEMORY = pl.Schema(
    dict.fromkeys(("in_use_bytes", "held_bytes", "grown_bytes", "peak_bytes"), _BYTES)
)
# In order of first call.
NODES = pl.Schema(
    {
        "node": _ROW,
        "name": pl.String(),
        "op": pl.String(),
        "provider": pl.String(),
        "index": pl.Int32(),  # ORT's own, which restarts in each subgraph
        "parent": _ROW,  # the enclosing node
        "depth": pl.Int8(),
    }
)
# Null where the file does not say.
SHAPES = pl.Schema(
    {
        "inputs": pl.String(),
        "outputs": pl.String(),
        "input_bytes": _BYTES,
        "parameter_bytes": _BYTES,
        "output_bytes": _BYTES,
    }
)
# In order of start. An incomplete run comes last.
RUNS = pl.Schema(
    {
        "run": _ROW,
        "thread": pl.Int32(),
        "start_us": _US,
        "dur_us": _US,
        "executor_us": _US,
        "busy_us": _US,  # the union of its calls
        "self_us": _US,  # their sum
        "calls": pl.Int64(),
        "complete": pl.Boolean(),
    }
)
# Work on an accelerator, in order of start.
DEVICE = pl.Schema(
    {"name": pl.String(), "start_us": _US, "dur_us": _US, "call": _ROW, "startup": pl.Boolean()}
)
# Loading and initialisation.
STARTUP = pl.Schema({"name": pl.String(), "start_us": _US, "dur_us": _US})
# What a provider ran inside a partition. Each layer is also a node, numbered after ORT's own.
LAYERS = pl.Schema(
    {
        "node": _ROW,
        "partition": _ROW,  # the node that holds it
        "model_nodes": pl.List(pl.String()),
        "kernel": pl.String(),
        "precision": pl.String(),
        "is_copy": pl.Boolean(),
        "basis": pl.String(),
    }
)
