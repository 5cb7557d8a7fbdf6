"""The ways to colour a timeline's calls. The terminal and the browser share them."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.profile import rankings
from ortview.analysis.profile.catalogue import ancestors, catalogue
from ortview.analysis.profile.modules import folded
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.ort import ops, providers
from ortview.core.ort.names import display_name
from ortview.core.trace import Array
from ortview.render import palette

OTHER = "other"
_DEEPEST_MODULE = 8


class ColourBy(StrEnum):
    PROVIDER = "provider"
    OP = "op"
    MODULE = "module"


class Key(NamedTuple):
    label: str
    colour: str
    run_time_us: float


class Colouring(NamedTuple):
    keys: list[Key]  # largest first
    key_of_node: Array


def default_colouring(scope: Scope) -> ColourBy:
    """Choose how to colour the nodes. With one provider, its colour would say nothing."""
    nodes = catalogue(scope.trace)
    is_opaque = nodes["partition"].any() and scope.trace.layers.is_empty()
    if nodes["provider"].n_unique() > 1 or is_opaque:
        return ColourBy.PROVIDER
    return ColourBy.OP


def shared_colouring(scopes: Sequence[Scope]) -> ColourBy:
    defaults = set(map(default_colouring, scopes))
    return defaults.pop() if len(defaults) == 1 else ColourBy.PROVIDER


def _module_groups(scope: Scope) -> dict[str, str]:
    """For each module, return its ancestor at the deepest level whose modules can all have a
    colour.
    """
    time_us = dict(
        rankings.by_node(scope).group_by("module").agg(pl.col("run_time_us").sum()).rows()
    )
    lines = {
        module: ancestors(folded(module)) for module in catalogue(scope.trace)["module"].unique()
    }
    chosen: dict[str, str] = {}
    for depth in range(1, _DEEPEST_MODULE):
        groups = {module: line[:depth][-1] if line else OTHER for module, line in lines.items()}
        totals: Counter[str] = Counter()
        for module, group in sorted(groups.items()):
            totals[group] += time_us.get(module, 0)
        largest = dict(totals.most_common(len(palette.SERIES) - 1))
        if chosen and sum(largest.values()) < 0.9 * totals.total():
            break
        chosen = {module: group if group in largest else OTHER for module, group in groups.items()}
    return chosen


def _labels(scope: Scope, by: ColourBy) -> pl.Series:
    nodes = catalogue(scope.trace)
    if by is ColourBy.PROVIDER:
        return nodes["part"]
    if by is ColourBy.OP:
        categories = {op: ops.category(op).value for op in nodes["op"].unique()}
        return nodes["op"].replace_strict(categories, return_dtype=pl.String)
    return nodes["module"].replace_strict(_module_groups(scope), return_dtype=pl.String)


@cached
def colouring(scope: Scope, by: ColourBy) -> Colouring:
    labels, selected = _labels(scope, by), rankings.by_node(scope)
    time_us = np.zeros(len(labels))
    time_us[selected["node"].to_numpy()] = selected["run_time_us"].to_numpy()
    totals = pl.DataFrame({"label": labels, "us": time_us}).group_by("label").sum()
    totals = totals.sort("us", "label", descending=[True, False])
    keys, spare = [], iter(palette.SERIES)
    for label, total_us in totals.iter_rows():
        if by is ColourBy.PROVIDER:
            keys.append(Key(providers.short(label), palette.colour(label), total_us))
        elif by is ColourBy.OP or label == OTHER:
            keys.append(Key(label, palette.BY_CATEGORY[ops.Category(label)], total_us))
        else:
            last_parts = "/".join(label.strip("/").split("/")[-2:])
            keys.append(Key(display_name(last_parts), next(spare), total_us))
    numbers = labels.replace_strict(totals["label"], range(len(totals)), return_dtype=pl.Int16)
    return Colouring(keys, numbers.to_numpy().astype(np.int16))


@cached
def node_colours(scope: Scope, by: ColourBy) -> Array:
    found = colouring(scope, by)
    colours: Array = np.array([key.colour for key in found.keys], object)[found.key_of_node]
    return colours
