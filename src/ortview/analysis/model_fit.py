"""Whether the model that was given is the one that was profiled."""

import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.join import join
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.core.trace import Notice

_WRONG_MODEL_BELOW = 0.5


def _joinable_nodes(scope: Scope) -> pl.DataFrame:
    """With is_joined. What ORT inserted, and partitions, have nothing in the model to join."""
    joined = join(scope)
    nodes = hotspots.by_node(scope).filter(~pl.col("inserted"), ~pl.col("partition"))
    return nodes.with_columns(
        is_joined=pl.col("node").is_in(list(joined.members if joined else ()))
    )


def joined_share(scope: Scope) -> float | None:
    """The share of node time that found its origin."""
    if scope.graph is None:
        return None
    nodes = _joinable_nodes(scope)
    total_us = float(nodes["run_time_us"].sum())
    return float(nodes.filter("is_joined")["run_time_us"].sum()) / total_us if total_us else None


def _wrong_model(scope: Scope) -> str | None:
    graph, facts, share = scope.graph, scope.trace.facts, joined_share(scope)
    if graph is None or share is None or share >= _WRONG_MODEL_BELOW:
        return None
    if facts and facts.model_sha256 == graph.sha256:
        return None
    # One large node that ORT renamed can hold most of the time.
    if _joinable_nodes(scope)["is_joined"].to_numpy().mean() >= _WRONG_MODEL_BELOW:
        return None
    return (
        f"The nodes that match {graph.name} take only {units.share(share)} of the time. "
        "It is probably not the model that was profiled."
    )


def warnings(scope: Scope) -> list[Notice]:
    """The file's warnings, and one more if the model does not fit it."""
    found = list(scope.trace.warnings)
    if message := _wrong_model(scope):
        found.append(Notice("wrong-model", message))
    return found
