"""The one filter of every screen. The browser applies the same rule to the same terms.

A row passes if each word of the filter is somewhere in its terms, in any case. A tag, such as
`op:Conv`, `is:CUDA` or `finding:cpu-fallback`, must be one of a node's tags as a whole.
"""

from collections.abc import Callable

import polars as pl

from ortview.analysis.findings.hotspot import hot_spot
from ortview.analysis.findings.rules import diagnoses
from ortview.analysis.profile import rankings, sources
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.trace import Array
from ortview.views.profile.colouring import ColourBy, colouring

HOT_SPOT = "hot spot"
_TAG_PREFIXES = ("op:", "is:", "finding:")


def tag(kind: str, name: str) -> str:
    return f"{kind}:{'-'.join(name.lower().split())}"


def passes(terms: pl.Series, text: str, tags: pl.Series | None = None) -> pl.Series:
    passing, terms = pl.repeat(True, len(terms), eager=True), terms.str.to_lowercase()
    for word in text.lower().split():
        if tags is not None and word.startswith(_TAG_PREFIXES):
            passing &= tags.str.contains(f" {word} ", literal=True)
        else:
            passing &= terms.str.contains(word, literal=True)
    return passing


def text_passes(terms: str, text: str) -> bool:
    return bool(passes(pl.Series([terms]), text)[0])


def rows_passing(rows: pl.DataFrame, text: str, *columns: str) -> pl.DataFrame:
    """Keep the rows that pass by the text in some of their columns."""
    terms = rows.select(pl.concat_str(columns, separator=" ")).to_series()
    return rows.filter(passes(terms, text))


def _each(values: pl.Series, describe: Callable[[str], str]) -> pl.Series:
    described = {value: describe(value) for value in values.unique()}
    return values.replace_strict(described, return_dtype=pl.String)


@cached
def node_terms(scope: Scope) -> pl.Series:
    """Give the words, apart from its name, by which the filter finds each node."""
    nodes, layers = catalogue(scope.trace), scope.trace.layers
    terms = _each(nodes["op"], display_name) + " " + nodes["module"]
    terms += _each(nodes["provider"], lambda name: f" {name} {providers.short(name)} ")
    # A partition has another name on the screen, and a layer stands for some of the model's nodes.
    partitions = nodes.filter("partition")
    others = pl.repeat("", len(nodes), eager=True)
    others.scatter(partitions["node"], partitions["name"] + _each(partitions["name"], display_name))
    others.scatter(layers["node"], layers["model_nodes"].list.join(" ") + " " + layers["kernel"])
    return terms + others + " " + sources.places(scope).fill_null("")


@cached
def node_tags(scope: Scope) -> pl.Series:
    """Give each node's tags, with a space on both sides of each."""
    tags = _each(catalogue(scope.trace)["op"], lambda op: f" {tag('op', display_name(op))} ")
    for by in ColourBy:
        keys, key_of_node = colouring(scope, by)
        names = pl.Series([f"{tag('is', key.label)} " for key in keys], dtype=pl.String)
        tags += names.gather(key_of_node)
    marked = {tag("finding", key): one.nodes for key, one in diagnoses(scope).items()}
    if spot := hot_spot(scope):
        marked[tag("is", HOT_SPOT)] = spot.nodes
    for name, rows in marked.items():
        if rows is not None:
            nodes = rows["node"].drop_nulls().unique().sort()
            tags.scatter(nodes, tags.gather(nodes) + f"{name} ")
    return tags


def wanted_nodes(scope: Scope, text: str) -> Array | None:
    """Give a flag for each node, or None if there is no filter."""
    if not text.strip():
        return None
    terms = scope.trace.nodes["name"] + " " + node_terms(scope)
    return passes(terms, text, node_tags(scope) if ":" in text else None).to_numpy()


def of_wanted_nodes(scope: Scope, rows: pl.DataFrame, text: str) -> pl.DataFrame:
    """Keep the rows whose `node` passes."""
    wanted = wanted_nodes(scope, text)
    return rows if wanted is None else rows.filter(wanted[rows["node"].to_numpy()])


def slowest_wanted(scope: Scope, text: str) -> pl.DataFrame:
    return of_wanted_nodes(scope, rankings.by_node(scope), text)
