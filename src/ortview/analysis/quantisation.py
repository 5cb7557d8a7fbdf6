"""What the order and the shapes of a profile's nodes show about a model's quantisation."""

import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.placement import ON_CPU
from ortview.analysis.scope import Scope
from ortview.core import shapes
from ortview.core.cache import cached

_HEAVY_OPS = "^(Fused)?(Conv|MatMul|Gemm)$"
# Fewer values than this are a bias, or a constant that costs nothing.
_FEWEST_WEIGHTS = 256


def _reads_only_constants(inputs: str | None, parameter_bytes: int | None) -> bool:
    tensors = shapes.parse(inputs)
    if not tensors or tensors[0].elements < _FEWEST_WEIGHTS:
        return False
    return (parameter_bytes or 0) >= tensors[0].size_bytes


@cached
def weight_dequantizers(scope: Scope) -> pl.DataFrame:
    """The DequantizeLinear nodes on the CPU whose input is a constant."""
    nodes = hotspots.by_node(scope).filter(ON_CPU, op="DequantizeLinear")
    rows = nodes.select("inputs", "parameter_bytes").iter_rows()
    return nodes.filter(pl.Series([_reads_only_constants(*row) for row in rows], dtype=pl.Boolean))


def _first(tensors: str | None) -> str:
    return (tensors or "").partition(" ")[0]


def unfused_activation_types(scope: Scope) -> dict[int, str]:
    """For each float node between a DequantizeLinear and a QuantizeLinear, its quantised type.

    The file has no edges, so a tensor is followed by its shape.
    """
    nodes = hotspots.by_node(scope).filter(ON_CPU)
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
