"""Patterns of neighbouring nodes. A profile has no edges, so they go by order and by shapes."""

import re
from typing import NamedTuple

import polars as pl

from ortview.analysis.profile import rankings
from ortview.analysis.profile.join import join
from ortview.analysis.profile.placement import ON_CPU
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes
from ortview.core.cache import cached
from ortview.core.ort import names, providers

# A letter for each node. In lower case, one of its operands is a single number.
_LETTERS = {
    "Conv": "C",
    "FusedConv": "F",
    "BatchNormalization": "B",
    "Relu": "R",
    "Mul": "M",
    "Add": "A",
    "Div": "D",
    "Clip": "L",
    "Erf": "E",
    "ReduceMean": "N",
    "Sub": "S",
    "Pow": "P",
    "Sqrt": "Q",
}
# Elements. On fewer, a fusion saves next to nothing.
_SMALLEST_TENSOR = 1_024
_HEAVY_OPS = "^(Fused)?(Conv|MatMul|Gemm)$"
# Fewer values than this are a bias, or a constant that costs nothing.
_FEWEST_WEIGHTS = 256


class Pattern(NamedTuple):
    title: str
    letters: str  # the group `own` is what would go
    experiment: str


AFTER_CONV = Pattern(
    "BatchNormalization or Relu after a Conv", "C(?P<own>BR?|R)", "constant-weights"
)
DECOMPOSED = (
    Pattern(
        "a scalar Mul and Add next to a Conv",
        "(?<=C)(?P<own>ma)|(?P<before>ma)(?=C)",
        "conv-affine",
    ),
    Pattern("a decomposed HardSwish", "(?P<own>a[Ll](Md|dM))", "hardswish"),
    Pattern("a decomposed Gelu", "(?P<own>dEa(Mm|mM))", "transformer"),
    Pattern("a decomposed LayerNorm", "(?P<own>NSpNaQD(MA)?)", "transformer"),
)


def _letter(op: str, inputs: str | None) -> str:
    if op not in _LETTERS:
        return "-"
    sizes = [tensor.elements for tensor in shapes.parse(inputs)]
    has_number = op in ("Mul", "Add", "Div", "Pow") and 1 in sizes
    return _LETTERS[op].lower() if has_number else _LETTERS[op]


def in_order(scope: Scope) -> pl.DataFrame:
    """Return the CPU's nodes that are the model's own, each with its letter."""
    nodes = rankings.by_node(scope).filter(~pl.col("inserted"), provider=providers.CPU).sort("node")
    letters = [_letter(op, inputs) for op, inputs in nodes.select("op", "inputs").iter_rows()]
    return nodes.with_columns(letter=pl.Series(letters, dtype=pl.String))


def _has_other_users(scope: Scope, node: int) -> bool:
    """Then its output must exist, and nothing can be folded into it."""
    joined = join(scope)
    if joined is None or joined.main_node(node) is None:
        return False
    return len(joined.graph.adjacent(joined.members[node][0], upstream=False)) > 1


def matches(scope: Scope, nodes: pl.DataFrame, pattern: Pattern) -> list[range]:
    """Rows of `in_order`."""
    found = []
    for match in re.finditer(pattern.letters, "".join(nodes["letter"])):
        rows = range(*match.span(match.lastgroup or 0))
        tensors = shapes.parse(nodes["outputs"][rows[-1]])
        if not tensors or tensors[0].elements < _SMALLEST_TENSOR:
            continue
        if pattern is AFTER_CONV:
            conv = match.start()
            is_same_tensor = nodes["outputs"][conv] == nodes["outputs"][rows[0]]
            if not is_same_tensor or _has_other_users(scope, nodes["node"][conv]):
                continue
        found.append(rows)
    return found


def shows_conv_fusion(nodes: pl.DataFrame) -> bool:
    convs = nodes.filter(pl.col("op").str.ends_with("Conv"))
    return "FusedConv" in convs["op"] or any(map(names.shows_fusion, convs["name"]))


def _reads_only_constants(inputs: str | None, parameter_bytes: int | None) -> bool:
    tensors = shapes.parse(inputs)
    if not tensors or tensors[0].elements < _FEWEST_WEIGHTS:
        return False
    return (parameter_bytes or 0) >= tensors[0].size_bytes


@cached
def weight_dequantizers(scope: Scope) -> pl.DataFrame:
    """Return the DequantizeLinear nodes on the CPU whose input is a constant."""
    nodes = rankings.by_node(scope).filter(ON_CPU, op="DequantizeLinear")
    rows = nodes.select("inputs", "parameter_bytes").iter_rows()
    return nodes.filter(pl.Series([_reads_only_constants(*row) for row in rows], dtype=pl.Boolean))


def _first(tensors: str | None) -> str:
    return (tensors or "").partition(" ")[0]


def unfused_activation_types(scope: Scope) -> dict[int, str]:
    """Find the float nodes between a DequantizeLinear and a QuantizeLinear, and their quantised
    types.

    The file has no edges, so a tensor is followed by its shape.
    """
    nodes = rankings.by_node(scope).filter(ON_CPU)
    if "QuantizeLinear" not in nodes["op"]:
        return {}
    weights = set(weight_dequantizers(scope)["node"])
    heavy = set(nodes.filter(pl.col("op").str.contains(_HEAVY_OPS))["node"])
    dequantised: dict[str, str] = {}  # by float tensor: the type that it was made from
    waiting: dict[str, tuple[int, str]] = {}  # by output: a heavy node, and its input's type
    unfused: dict[int, str] = {}
    for node, op, inputs, outputs in nodes.sort("node")["node", "op", "inputs", "outputs"].rows():
        source, result = _first(inputs), _first(outputs)
        if op == "DequantizeLinear" and node not in weights:
            dequantised[result] = source.partition("[")[0]
        elif op == "QuantizeLinear" and source in waiting:
            unfused.update([waiting.pop(source)])
        elif node in heavy and source in dequantised:
            waiting[result] = node, dequantised.pop(source)
    return unfused
