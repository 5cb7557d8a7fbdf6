"""One profile's runs and nodes, as the data that the page draws and searches."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ortview.analysis.findings.hotspot import measured_nodes, of_each
from ortview.analysis.profile import rankings, sources
from ortview.analysis.profile.budget import share_of_run
from ortview.analysis.profile.catalogue import Node, catalogue
from ortview.analysis.profile.join import join
from ortview.analysis.profile.latency import is_near_median, opening_run
from ortview.analysis.profile.phases import Phase
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline.viewport import session_window
from ortview.core import strings, units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name, node_label
from ortview.core.trace import typed_rows
from ortview.render import palette
from ortview.render.blocks import Phrase
from ortview.ui.browser.packing import Json, Packer
from ortview.views.filtering import node_tags, node_terms, tag
from ortview.views.profile import detail
from ortview.views.profile.colouring import ColourBy, colouring

# Below this share, a colour gets no place in the legend.
_SMALLEST_KEY = 0.002
_MOST_EXPLAINED = 2_000


def _runs(packer: Packer, scope: Scope) -> Json:
    runs = scope.all_runs
    phases = [phase.value for phase in Phase]
    is_selected = np.zeros(len(runs), np.int8)
    is_selected[scope.selected] = 1
    return {
        "start": packer.numbers(runs["start_us"].to_numpy(), as_steps=True),
        "length": packer.numbers(runs["dur_us"].to_numpy()),
        "phase": packer.numbers(runs["phase"].cast(pl.Enum(phases)).to_physical().to_numpy()),
        "isSelected": packer.numbers(is_selected),
        "phases": [{"label": phase, "colour": palette.BY_PHASE[phase]} for phase in phases],
        "typical": opening_run(scope) or 0,
        "hasTypical": len(runs) > 0 and is_near_median(scope, opening_run(scope) or 0),
    }


def _sentence(phrases: list[Phrase]) -> str:
    return " · ".join("".join(span.text for span in phrase) for phrase in phrases)


def _from_model(packer: Packer, scope: Scope, nodes: list[Node]) -> Json:
    data, joined, stacks = {}, join(scope), sources.stacks(scope)
    if joined:
        data["model"] = packer.texts(_sentence(detail.in_the_model(joined, n.node)) for n in nodes)
    if producers := sources.producers(scope):
        for key, edges in (("producers", producers), ("consumers", sources.consumers(scope))):
            data[key] = packer.texts(" ".join(map(str, edges.get(n.node, []))) for n in nodes)
    if stacks:
        data["source"] = packer.texts(_sentence(detail.source_line(scope, n.node)) for n in nodes)
        data["stack"] = packer.texts(
            _sentence(list(map(detail.frame, stacks.get(n.node, [])[:-1]))) for n in nodes
        )
    return data


def _explanations(scope: Scope) -> Iterator[str]:
    explained = measured_nodes(scope).head(_MOST_EXPLAINED)
    by_node = dict(zip(explained["node"], of_each(scope, explained), strict=True))
    for node in range(len(scope.trace.nodes)):
        yield " ".join(by_node[node].sentences) if node in by_node else ""


def _nodes(packer: Packer, scope: Scope, most_nodes: int | None) -> Json:
    """Nodes past `most_nodes`, by their rank, keep only their op."""
    table, ranked = catalogue(scope.trace), rankings.by_node(scope)
    unnamed = 0
    if most_nodes is not None and len(table) > most_nodes:
        unnamed = len(table) - min(most_nodes, len(ranked))
        is_kept = pl.col("node").is_in(ranked["node"].head(most_nodes).implode())
        blank = pl.lit("")
        table = table.with_columns(
            name=pl.when(is_kept).then("name").otherwise("op"),
            module=pl.when(is_kept).then("module").otherwise(blank),
        )
    nodes = typed_rows(table, Node)
    timed = table.select("node").join(ranked, on="node", how="left", maintain_order="left")
    reasons = [detail.placement_of(scope, node) for node in nodes]
    return {
        "name": packer.texts(node_label(node.name, node.op, node.node) for node in nodes),
        "unnamed": unnamed,
        "terms": packer.texts(node_terms(scope)),
        "tags": packer.texts(node_tags(scope)),
        "op": packer.texts(display_name(node.op) for node in nodes),
        "provider": packer.texts(providers.short(node.provider) for node in nodes),
        "module": packer.texts(display_name(node.module) for node in nodes),
        "isLaunch": packer.numbers(
            table["part"]
            .is_in([p for p in table["part"].unique() if providers.is_asynchronous(p)])
            .to_numpy()
        ),
        "placement": packer.texts(
            _sentence([reason.spans]) if reason else "" for reason in reasons
        ),
        "explanation": packer.texts(_explanations(scope)),
        "ranked": packer.numbers(ranked["node"].to_numpy()),
        **{
            key: packer.numbers(timed[column].cast(pl.Float64).fill_null(np.nan).to_numpy())
            for key, column in (
                ("typical", "run_time_us"),
                ("share", "run_share"),
                ("median", "median_us"),
                ("p95", "p95_us"),
                ("calls", "calls_per_run"),
            )
        },
        **({} if unnamed else _from_model(packer, scope, nodes)),
    }


def _colourings(packer: Packer, scope: Scope) -> Json:
    data = {}
    for by in ColourBy:
        found = colouring(scope, by)
        keys = [
            {
                "label": strings.visible(key.label),
                "find": strings.visible(tag("is", key.label)),
                "colour": key.colour,
                "share": units.share(share_of_run(scope, key.run_time_us)),
                "isListed": share_of_run(scope, key.run_time_us) >= _SMALLEST_KEY
                or by is ColourBy.PROVIDER,
            }
            for key in found.keys
        ]
        data[by.value] = {"keys": keys, "keyOfNode": packer.numbers(found.key_of_node)}
    return data


def session_data(packer: Packer, scope: Scope, name: str, most_nodes: int | None) -> Json:
    return {
        "name": strings.visible(name),
        "extent": list(session_window(scope.trace)),
        "runs": _runs(packer, scope),
        "nodes": _nodes(packer, scope, most_nodes),
        "colourings": _colourings(packer, scope),
    }
