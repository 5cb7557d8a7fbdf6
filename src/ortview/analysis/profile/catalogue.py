"""What each node is, whichever runs are selected: its part of the budget, its module and more."""

from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.core import shapes
from ortview.core.cache import cached
from ortview.core.metadata import Cause
from ortview.core.ort import names, ops, providers
from ortview.core.trace import NONE, Part, Trace

HARMLESS_ELEMENTS = 4_096
_ALL_INTEGER = r"^((u?int\d+|bool)\[[\d,]*\] ?)+$"


class Node(NamedTuple):
    """A row of the catalogue."""

    node: int
    name: str
    op: str
    provider: str
    depth: int
    part: str  # its provider, or a Part
    partition: bool
    inserted: bool  # by ORT
    harmless: bool
    module: str
    module_inferred: bool
    basis: str | None  # only for a layer


@cached
def catalogue(trace: Trace) -> pl.DataFrame:
    op = pl.col("op")
    nodes = trace.nodes.with_columns(
        part=pl.when(op.is_in(ops.COPIES))
        .then(pl.lit(Part.COPIES))
        .when(op.is_in(ops.CONTROL_FLOW))
        .then(pl.lit(Part.CONTROL_FLOW))
        .otherwise("provider"),
        partition=op.str.contains(names.PARTITION_OP)
        | pl.col("name").str.starts_with(pl.col("provider") + "_"),
        inserted=pl.concat_str("op", "name", separator=":").str.contains(names.INSERTED),
        harmless=op.is_in([*ops.SHAPE_READERS, *ops.CONTROL_FLOW]) | _only_small_integers(trace),
    )
    nodes = _with_layers_marked(nodes, trace)
    is_harmless = (pl.col("harmless") & ~_pulls_a_tensor(trace)) | _converts_at_an_end()
    return _with_modules(nodes.with_columns(harmless=is_harmless), trace.modules)


def _with_layers_marked(nodes: pl.DataFrame, trace: Trace) -> pl.DataFrame:
    if trace.outer is None:
        return nodes.with_columns(basis=pl.lit(None, pl.String))
    own = trace.layers.select("basis", "is_copy")
    marks = pl.concat([own.clear(len(trace.outer.nodes)), own])
    return nodes.with_columns(
        marks["basis"],
        partition=(nodes["partition"] & marks["basis"].is_null())
        | (nodes["op"] == ops.OPENED_PARTITION),
        inserted=marks["is_copy"].fill_null(nodes["inserted"]),
    )


def _pulls_a_tensor(trace: Trace) -> pl.Series:
    """Cheap nodes on the CPU that still cost a copy to the host, and the wait for the device.

    That is a Shape or Size of a large tensor, or a node for which the device has no kernel.
    """
    pulls = np.zeros(len(trace.nodes), bool)
    if ops.COPY_TO_HOST not in trace.nodes["op"]:
        return pl.Series(pulls)
    firsts = trace.calls.select("node", "shape").unique("node", keep="first").sort("node")
    nodes = trace.nodes.with_columns(trace.shapes["inputs"].gather(firsts["shape"]))
    reasons, copied = trace.facts.cpu_reasons if trace.facts else {}, set()
    rows = nodes.select("node", "name", "op", "provider", "inputs").iter_rows()
    for node, name, op, provider, inputs in rows:
        tensors = shapes.parse(inputs)
        if op == ops.COPY_TO_HOST and tensors:
            copied.add(tensors[0])
        elif provider == providers.CPU and (pulled := copied.intersection(tensors)):
            is_large = any(tensor.elements > HARMLESS_ELEMENTS for tensor in pulled)
            has_no_kernel = name in reasons and reasons[name].cause == Cause.NO_KERNEL
            pulls[node] = has_no_kernel or (is_large and op in ops.SHAPE_READERS)
            copied.difference_update(tensors)
    return pl.Series(pulls)


def _converts_at_an_end() -> pl.Expr:
    """A quantised partition's inputs and outputs are converted on the CPU by design."""
    node = pl.col("node")
    first, last = node.filter(pl.col("partition")).min(), node.filter(pl.col("partition")).max()
    is_outside = ~node.is_between(first, last).fill_null(True)
    return pl.col("op").is_in(ops.CONVERSIONS) & is_outside


def _only_small_integers(trace: Trace) -> pl.Series:
    inputs = trace.shapes["inputs"]
    integer = inputs.filter(inputs.str.contains(_ALL_INTEGER)).unique()
    small = [
        text
        for text in integer
        if all(tensor.elements <= HARMLESS_ELEMENTS for tensor in shapes.parse(text))
    ]
    is_small = inputs.is_in(small).fill_null(False).to_numpy()
    on_real_tensors = ~is_small[trace.calls["shape"].to_numpy()]
    verdict = np.ones(len(trace.nodes), bool)
    verdict[trace.calls["node"].to_numpy()[on_real_tensors]] = False
    return pl.Series(verdict)


def _with_modules(nodes: pl.DataFrame, known: dict[str, str]) -> pl.DataFrame:
    bare = pl.col("name").str.replace_all(names.OPTIMISER_MARKS, "")
    path = bare.str.extract(r"(?s)^(.*)/[^/]+/*$").str.replace_all("/+", "/")
    if known:
        path = pl.coalesce(pl.col("name").replace_strict(known, default=None), path)
    found = nodes.select(own=path).with_columns(
        before=pl.col("own").forward_fill(), after=pl.col("own").backward_fill()
    )
    modules: list[str] = found["own"].fill_null("").to_list()
    lost = found["own"].is_null() & ~nodes["partition"]
    around = found.with_columns(nodes["node"], nodes["parent"]).filter(lost)
    if not found["own"].is_null().all():
        for _, before, after, node, parent in around.iter_rows():
            shared = set(ancestors(before or "")) & set(ancestors(after or ""))
            if shared:
                modules[node] = max(shared, key=len)
            elif parent != NONE:
                modules[node] = modules[parent]
    module = pl.Series(modules, dtype=pl.String)
    return nodes.with_columns(module=module, module_inferred=lost & (module != ""))


def ancestors(module: str) -> list[str]:
    """`/a`, `/a/b` for `/a/b`."""
    parts = module.split("/")
    return ["/".join(parts[: end + 1]) for end, part in enumerate(parts) if part]


def matching(trace: Trace, text: str) -> pl.Series:
    """Which nodes have every word of `text` in their name, op, provider or module, in any case.

    The word `op:Conv` matches exactly that op.
    """
    haystack = _searchable(trace)
    is_match = pl.Series(np.ones(len(haystack), bool))
    for word in text.lower().split():
        if word.startswith("op:"):
            is_match &= catalogue(trace)["op"].str.to_lowercase() == word.removeprefix("op:")
        else:
            is_match &= haystack.str.contains(word, literal=True)
    return is_match


@cached
def _searchable(trace: Trace) -> pl.Series:
    words = pl.concat_str("name", "op", "provider", "module", separator=" ")
    found = catalogue(trace).select(words).to_series()
    if trace.outer:
        found += pl.Series(stands_for(trace))
    return found.str.to_lowercase()


def stands_for(trace: Trace) -> list[str]:
    """For each node that is a layer, the model's nodes that it names."""
    if trace.outer is None:
        return [""] * len(trace.nodes)
    listed = trace.layers["model_nodes"].list.join(" ")
    return [""] * len(trace.outer.nodes) + [f" {text}" for text in listed]
