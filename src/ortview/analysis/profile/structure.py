"""The parts of a model that hold each node: its modules, or whatever else gives it a structure."""

import re
from itertools import pairwise

import numpy as np

from ortview.analysis.profile import sources
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.ort.names import display_name
from ortview.core.trace import NONE, Array

Path = tuple[str, ...]  # the parts that hold a node, from the outermost

# A kind of part gives the model its structure if it holds this share of the nodes.
_ENOUGH = 0.3
_SHORTEST_BLOCK, _LONGEST_BLOCK = 3, 400
_DEEPEST = 12


def _module_path(module: str) -> Path:
    """Split a module's name. A bare number goes with the name before it, as in `features.3`."""
    text = re.sub(r"^/*(\d+)(?=/|$)", r"layer.\1", module)
    named = list(filter(None, re.sub(r"/+(\d+)(?=/|$)", r".\1", text).split("/")))
    # PyTorch's older exporter writes `layer1/layer1.0` for what is one module.
    kept = [step for step, inner in pairwise([*named, ""]) if not inner.startswith(f"{step}.")]
    return tuple(kept[:_DEEPEST])


def _longest_repeat(ops: Array) -> tuple[int, int, int]:
    """Find the block whose repeats cover the most nodes. Give its start, length and count."""
    best = 0, 1, 0
    for length in range(_SHORTEST_BLOCK, min(len(ops) // 2, _LONGEST_BLOCK) + 1):
        breaks = np.concatenate(
            [[-1], np.flatnonzero(ops[length:] != ops[:-length]), [len(ops) - length]]
        )
        longest = int(np.diff(breaks).argmax())
        start, count = (
            int(breaks[longest]) + 1,
            int(breaks[longest + 1] - breaks[longest] - 1) // length + 1,
        )
        if count > 1 and count * length > best[1] * best[2]:
            best = start, length, count
    return best


def _by_repeats(ops: Array, first: int, fewest: float) -> list[Path]:
    """Name the repeated blocks in a sequence of ops, and the stretches between them."""
    start, length, count = _longest_repeat(ops)
    end = start + length * count
    if length * count < fewest or len(set(ops[start:end].tolist())) < 2:
        return [(f"nodes {first}–{first + len(ops) - 1}",)] * len(ops)
    blocks = [(f"{length}-op block.{n // length}",) for n in range(end - start)]
    before = _by_repeats(ops[:start], first, fewest)
    return [*before, *blocks, *_by_repeats(ops[end:], first + end, fewest)]


@cached
def paths(scope: Scope) -> list[Path]:
    """Give each node's path: by module, or else by source line, by partition or by repeats."""
    nodes = catalogue(scope.trace)
    fewest = _ENOUGH * len(nodes)
    by_module = {module: _module_path(module) for module in nodes["module"].unique()}
    if len(by_module) > 1 and (nodes["module"] != "").sum() >= fewest:
        return [by_module[module] for module in nodes["module"]]
    lines = sources.places(scope)
    if lines.count() >= max(fewest, 1):
        return [(line,) if line else () for line in lines]
    holders = set(nodes["parent"]) - {NONE}
    if holders:
        names = {
            node: (display_name(nodes["name"][node] or nodes["op"][node]),) for node in holders
        }
        rows = nodes.select("node", "parent").iter_rows()
        return [names.get(node) or names.get(parent, ()) for node, parent in rows]
    return _by_repeats(nodes["op"].rank("dense").to_numpy(), 0, max(fewest / 2, 1))
