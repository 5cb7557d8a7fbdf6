"""Where each node comes from: its line of source code, and the nodes that feed it."""

import re
from collections import defaultdict
from functools import cache

import polars as pl

from ortview.analysis.profile import rankings
from ortview.analysis.profile.join import join
from ortview.analysis.profile.scope import Scope
from ortview.core.cache import cached
from ortview.core.metadata import SourceLine
from ortview.core.ort import ops
from ortview.core.trace import Array

# PyTorch's default exporter writes a traceback. Its older one lists frames, the innermost first.
_TRACEBACK_FRAME = re.compile(r'File "([^"\n]+)", line (\d{1,9}), in (\S+)(?:\n {4}(.*))?')
_TORCHSCRIPT_FRAME = re.compile(r"^(.+\.py)\((\d{1,9})\): (\S+)()$", re.MULTILINE)
_PYTORCHS_OWN = re.compile(r"(^|/)torch(/|$)")


@cache
def _parse(stack_trace: str) -> list[SourceLine]:
    """List a stack's frames from the outermost, without those of PyTorch itself."""
    frames = _TRACEBACK_FRAME.findall(stack_trace) or _TORCHSCRIPT_FRAME.findall(stack_trace)[::-1]
    stack = []
    for path, line, function, text in frames:
        folder, _, file = path.replace("\\", "/").rpartition("/")
        is_installed = "-packages/" in folder or folder.startswith("torch")
        is_pytorchs = is_installed and _PYTORCHS_OWN.search(folder.rpartition("-packages/")[2])
        if not is_pytorchs and not file.startswith("<eval"):
            stack.append(SourceLine(file, int(line), function, folder, text.strip()))
    return stack


@cached
def stacks(scope: Scope) -> dict[int, list[SourceLine]]:
    """Give the stack of each node that has one. Its last frame is the node's own line."""
    joined, found = join(scope), {}
    stored = scope.trace.metadata.sources if scope.trace.metadata else {}
    for node, name in enumerate(scope.trace.nodes["name"] if joined or stored else ()):
        origins = joined.model_nodes(node) if joined and node not in joined.partitions else []
        if stack := next(filter(None, (_parse(one.stack_trace) for one in origins)), None):
            found[node] = stack
        elif name in stored:
            found[node] = [stored[name]]
    return found


@cached
def places(scope: Scope) -> pl.Series:
    """Give each node's line, such as `mymodel.py:15`, or null."""
    lines = pl.repeat(None, len(scope.trace.nodes), dtype=pl.String, eager=True)
    return lines.scatter(list(stacks(scope)), [str(stack[-1]) for stack in stacks(scope).values()])


def by_source(scope: Scope, wanted: Array | None = None) -> pl.DataFrame:
    """Give one row for each line of source code, with its function, its text and its ops."""
    nodes = rankings.by_node(scope)
    nodes = nodes.with_columns(source=places(scope).gather(nodes["node"])).drop_nulls("source")
    if wanted is not None:
        nodes = nodes.filter(wanted[nodes["node"].to_numpy()])
    rows = rankings.summed(scope, nodes, "source")
    lines = [stacks(scope)[node][-1] for node in rows["node"]]
    return rows.with_columns(
        function=pl.Series([line.function for line in lines], dtype=pl.String),
        text=pl.Series([line.text for line in lines], dtype=pl.String),
    ).join(nodes.group_by("source").agg(ops="op"), on="source", maintain_order="left")


def _with_inserted_nodes(scope: Scope, feeding: dict[int, list[int]]) -> None:
    """Splice in the copies and conversions that ORT added, by their order and their shapes."""
    nodes = rankings.by_node(scope.select(None)).sort("node")
    columns = nodes.select("node", "provider", "inputs", "outputs").fill_null("").rows()
    rows = [(node, on, set(ins.split()), set(outs.split())) for node, on, ins, outs in columns]
    for place in nodes["inserted"].arg_true():
        node, _, takes, gives = rows[place]
        before = next((row for row in reversed(rows[:place]) if row[3] & takes), None)
        later = [row for row in rows[place + 1 :] if row[2] & gives]
        is_copy = nodes["op"][place] in ops.COPIES
        users = [
            row
            for row in later
            if before
            and before[0] in feeding.get(row[0], [])
            and not (is_copy and row[1] == before[1])
        ]
        feeding[node] = [before[0]] if before else []
        for user, *_ in users or later[:1]:
            feeding[user] = [*(n for n in feeding.get(user, []) if n not in feeding[node]), node]


@cached
def producers(scope: Scope) -> dict[int, list[int]] | None:
    """Give the nodes that feed each node, from the model or a recording. A profile has no edges."""
    if joined := join(scope):
        feeding = {node: joined.neighbours(node, upstream=True) for node in joined.members}
        _with_inserted_nodes(scope, feeding)
        return feeding
    stored = scope.trace.metadata.producers if scope.trace.metadata else {}
    numbers = {name: node for node, name in enumerate(scope.trace.nodes["name"] if stored else ())}
    return {
        numbers[name]: [numbers[other] for other in others if other in numbers]
        for name, others in stored.items()
        if name in numbers
    } or None


@cached
def consumers(scope: Scope) -> dict[int, list[int]]:
    fed: dict[int, list[int]] = defaultdict(list)
    for node, others in sorted((producers(scope) or {}).items()):
        for other in others:
            fed[other].append(node)
    return dict(fed)
