"""Group the nodes of both sides into the rows of a comparison, and say what changed in each."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from ortview.analysis.comparison.matching import ComparedNode, MatchedBy
from ortview.analysis.comparison.pair import Pair, timed_nodes
from ortview.analysis.profile.modules import NO_MODULE, folded
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes, units
from ortview.core.cache import cached
from ortview.core.ort import names, providers
from ortview.core.ort.names import display_name

BY_OP_TYPE = "op type"
_NOTICEABLE = 0.05


class TimedNode(NamedTuple):
    node: int
    name: str
    op: str
    provider: str
    part: str
    partition: bool
    module: str
    inputs: str | None
    outputs: str | None
    run_time_us: float


@dataclass
class Row:
    """On each side, the node that does the main work comes first."""

    name: str
    a: list[TimedNode] = field(default_factory=list)
    b: list[TimedNode] = field(default_factory=list)
    matched_by: str | None = None
    changes: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)  # in a row of an op: the other ops in it

    @property
    def label(self) -> str:
        """The row's name, with whatever else it holds."""
        others = self.others and units.listing(list(map(display_name, self.others)), 2)
        return display_name(self.name) + (f", including {others}" if others else "")

    @property
    def change(self) -> str:
        if not self.a:
            return "only in B"
        if not self.b:
            return "only in A"
        return ", ".join(self.changes)

    @property
    def is_matched(self) -> bool:
        return self.matched_by not in (None, BY_OP_TYPE)


@cached
def _timed(scope: Scope) -> list[TimedNode]:
    return [TimedNode(*row) for row in timed_nodes(scope).select(TimedNode._fields).iter_rows()]


def route(a: TimedNode, b: TimedNode) -> str | None:
    if a.provider == b.provider:
        return None
    return f"{providers.short(a.provider)} → {providers.short(b.provider)}"


def _changes_of_node(a: TimedNode, b: TimedNode) -> list[str]:
    found = list(filter(None, [route(a, b)]))
    if (a.op, a.inputs, a.outputs) == (b.op, b.inputs, b.outputs):
        return found
    if a.partition != b.partition:
        return found  # no one node's op or shape compares with a partition's
    if _op_name(a) != _op_name(b):
        found.append(f"{display_name(a.op)} → {display_name(b.op)}")
    was, now = shapes.parse(a.inputs), shapes.parse(b.inputs)
    if was and now and was[0].dtype != now[0].dtype:
        found.append(f"{was[0].dtype} → {now[0].dtype}")
    was, now = shapes.parse(a.outputs), shapes.parse(b.outputs)
    if was and now and was[0].dims != now[0].dims:
        found.append(f"{list(was[0].dims)} → {list(now[0].dims)}".replace(", ", ","))
    return found


def _main_first(nodes: list[ComparedNode], others: list[ComparedNode]) -> list[ComparedNode]:
    if len(nodes) < 2:
        return nodes
    families = {other.family for other in others}
    # Stable, and the nodes that made the match come before those that it absorbed.
    return sorted(nodes, key=lambda node: not node.contents and node.family not in families)


def _matched_row(a: list[TimedNode], b: list[TimedNode], matched_by: str) -> Row:
    # One node of a fusion, or one that is named after a tensor, says less than its match.
    is_whole = b[0].partition or ("Attention" in b[0].op and "Attention" not in a[0].op)
    named = b[0] if not a[0].partition and (is_whole or names.is_blocked(a[0].name)) else a[0]
    changes = _changes_of_node(a[0], b[0])
    if len(a) != len(b):
        changes.append(f"{len(a)} → {len(b)} nodes")
    return Row(named.name or named.op, a, b, matched_by, changes)


@cached
def node_rows(pair: Pair) -> list[Row]:
    a, b = _timed(pair.a), _timed(pair.b)
    rows = []
    for match in pair.matches:
        in_a, in_b = match.sides
        of_a = [a[node.position] for node in _main_first(in_a, in_b)]
        of_b = [b[node.position] for node in _main_first(in_b, in_a)]
        if match.how is MatchedBy.MODULE:  # no one node made the match
            of_a, of_b = (sorted(own, key=lambda node: -node.run_time_us) for own in (of_a, of_b))
        how = f"{match.how} + neighbours" if match.has_absorbed else match.how.value
        rows.append(_matched_row(of_a, of_b, how))
    matched_a = {node.node for row in rows for node in row.a}
    matched_b = {node.node for row in rows for node in row.b}
    rows += [Row(node.name or node.op, a=[node]) for node in a if node.node not in matched_a]
    rows += [Row(node.name or node.op, b=[node]) for node in b if node.node not in matched_b]
    return rows


def _op_name(node: TimedNode) -> str:
    return names.without_hash(node.op, "(hash)")


def _merged(named: list[tuple[str, list[TimedNode], list[TimedNode]]]) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for name, a, b in named:
        row = rows.setdefault(name, Row(name))
        row.a += a
        row.b += b
    for row in rows.values():
        row.a.sort(key=lambda node: -node.run_time_us)
        row.b.sort(key=lambda node: -node.run_time_us)
    return rows


def _other_ops(row: Row) -> list[str]:
    """List the ops that have a noticeable part of a row's time on a side, apart from its own."""
    shares: dict[str, float] = defaultdict(float)
    for members in (row.a, row.b):
        total_us = sum(node.run_time_us for node in members) or 1
        for node in members:
            shares[_op_name(node)] += node.run_time_us / total_us
    others = [op for op, share in shares.items() if op != row.name and share >= _NOTICEABLE]
    return sorted(others, key=lambda op: -shares[op])


def op_rows(pair: Pair) -> list[Row]:
    """Matched nodes stay together, under the op that they had in A, or under their partition."""
    named = []
    became: dict[str, Counter[str]] = defaultdict(Counter)
    absorbed: dict[str, Counter[str]] = defaultdict(Counter)
    for row in node_rows(pair):
        if not row.is_matched:
            named.append((_op_name((row.a + row.b)[0]), row.a, row.b))
            continue
        was, now = _op_name(row.a[0]), _op_name(row.b[0])
        is_whole = row.b[0].partition or ("Attention" in now and "Attention" not in was)
        name = now if is_whole and not row.a[0].partition else was
        named.append((name, row.a, row.b))
        if name != now:
            became[name][now] += 1
            gained = Counter(map(_op_name, row.b)) - Counter(map(_op_name, row.a))
            became[name].update(dict.fromkeys(gained, 0))
        gone = Counter(map(_op_name, row.a)) - Counter(map(_op_name, row.b))
        absorbed[name].update({op: count for op, count in gone.items() if op != name})

    rows = _merged(named)
    for name, row in rows.items():
        row.others = _other_ops(row)
        if became[name]:
            new_ops = units.listing([display_name(op) for op, _ in became[name].most_common()])
            row.changes.append(f"{became[name].total():,} became {new_ops}")
        if absorbed[name]:
            counted = [f"{n:,} {display_name(op)}" for op, n in absorbed[name].most_common()]
            row.changes.append(f"A's time includes {units.listing(counted)}")
        if not pair.matches:
            row.matched_by = BY_OP_TYPE
    return list(rows.values())


def _folded(module: str) -> str:
    return folded(module) or NO_MODULE


def module_rows(pair: Pair) -> list[Row]:
    """Matched nodes count in one module, even where fusion or another export moved one of them."""
    named = []
    for row in node_rows(pair):
        if row.is_matched and not (row.a[0].partition or row.b[0].partition):
            deepest = max(row.a[0].module, row.b[0].module, key=lambda m: (m.count("/"), m))
            named.append((_folded(deepest), row.a, row.b))
        else:
            named += [(_folded(node.module), [node], []) for node in row.a]
            named += [(_folded(node.module), [], [node]) for node in row.b]
    return list(_merged(named).values())


def provider_rows(pair: Pair) -> list[Row]:
    named: list[tuple[str, list[TimedNode], list[TimedNode]]] = []
    named += [(providers.bare(node.part), [node], []) for node in _timed(pair.a)]
    named += [(providers.bare(node.part), [], [node]) for node in _timed(pair.b)]
    return list(_merged(named).values())
