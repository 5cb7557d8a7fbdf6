"""Find which nodes of two graphs do the same work. A wrong match is worse than none.

Each stage takes what the earlier ones left, and treats both sides alike, so swapping them mirrors
the result.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from ortview.analysis.profile import rankings
from ortview.analysis.profile.scope import Scope
from ortview.core import shapes
from ortview.core.ort import names, ops
from ortview.core.trace import NONE

_LAYER = re.compile(r"(?:^|[./_])(\d+)(?=/|$)")


@dataclass(frozen=True, eq=False)
class InnerNode:
    """A node inside a fused partition, as recorded."""

    name: str
    plain_name: str
    family: str


@dataclass(eq=False, slots=True)
class ComparedNode:
    number: int  # in the trace
    position: int  # in execution order, among the selected nodes
    name: str
    op: str
    family: str
    inside: tuple[str, ...]  # the ops of the enclosing nodes
    plain_name: str | None  # None if nothing in it comes from the model
    is_numbered: bool  # such as MatMul_12, which a new export or a new index may reuse
    module: str
    layer: tuple[str, ...]
    dims: tuple[int, ...] | None  # of the first output
    contents: tuple[InnerNode, ...]
    is_layer: bool = False  # of a vendor's, inside a partition
    is_copy: bool = False  # a layer that only converts a tensor

    @property
    def is_helper(self) -> bool:
        """Whether it only converts a tensor for a neighbour."""
        is_converter = self.op not in (*ops.COPIES, "Transpose") and names.is_inserted(
            self.name, self.op
        )
        return is_converter or self.is_copy or self.op in ops.CONVERSIONS


def in_one_layer(first: ComparedNode, second: ComparedNode) -> bool:
    """False only where both names show a layer, and the layers differ."""
    return all(x == y for x, y in zip(first.layer, second.layer, strict=False))


def _contents(listed: list[tuple[str, str]]) -> tuple[InnerNode, ...]:
    return tuple(InnerNode(name, names.plain(name), ops.family(op)) for name, op in listed)


def nodes_of(scope: Scope) -> list[ComparedNode]:
    every_op, parents = scope.trace.nodes["op"].to_list(), scope.trace.nodes["parent"].to_list()
    partitions = scope.trace.metadata.partitions if scope.trace.metadata else {}

    def inside(node: int) -> tuple[str, ...]:
        return () if parents[node] == NONE else (*inside(parents[node]), every_op[parents[node]])

    columns = ("node", "name", "op", "module", "outputs", "partition", "inserted")
    rows = rankings.by_node(scope).sort("node").select(columns).iter_rows()
    found, layer_of = [], cache(lambda module: tuple(_LAYER.findall(module)))
    # A layer goes by its main node's name, and takes that node from its partition's contents.
    layers, every_name = scope.trace.layers, scope.trace.nodes["name"]
    main_names = {
        node: named[0] if named else every_name[node]
        for node, named in layers.select("node", "model_nodes").iter_rows()
    }
    have_layers = set(every_name.gather(layers["partition"]))
    partitions = {key: own for key, own in partitions.items() if key not in have_layers}
    for position, (number, name, op, module, outputs, is_partition, is_inserted) in enumerate(rows):
        plain, tensors = names.plain(main_names.get(number, name)), shapes.parse(outputs)
        is_own = names.is_orts_own(name, op) or (is_partition and not names.has_hash(name))
        found.append(
            ComparedNode(
                number=number,
                position=position,
                name=name,
                op=op,
                family="partition" if is_partition else ops.family(op),
                inside=inside(parents[number] if number in main_names else number),
                is_layer=number in main_names,
                is_copy=number in main_names and is_inserted,
                plain_name=None if is_own else plain,
                is_numbered=names.is_counted(plain),
                module=module,
                layer=layer_of(module),
                dims=tensors[0].dims if tensors else None,
                contents=_contents(partitions[name]) if name in partitions else (),
            )
        )
    return found


class MatchedBy(StrEnum):
    NAME = "name"
    PLAIN_NAME = "normalised name"
    CONTENTS = "partition contents"
    FUSION = "fusion"
    STRUCTURE = "structure"
    MODULE = "module"


# Numbered names count only if this share of them is on both sides.
_NUMBERING_AGREES = 0.8
# Providers order independent branches differently, which moves a node past a few others.
_ORDER_SLACK = 2
_FUSION_REACH = 12
_FAMILY_OF_KEY_OP = {"Erf": "Gelu"}
_FUSING = re.compile(
    r"^(Fused|Bias|Skip|Quick|Fast|Embed|Q[A-Z])|Gemm|Gelu|LayerNorm|ToFloat|QuantizeMat"
)
_FUSIBLE = re.compile(
    r"Add|Sub|Mul|Div|Pow|Sqrt|ReduceMean|Erf|Tanh|Clip|BatchNormalization|(Leaky)?Relu"
    r"|(Hard)?Sigmoid|HardSwish|MulAdd"
)

Key = Callable[[ComparedNode], Hashable | None]


@dataclass(eq=False)
class Match:
    sides: tuple[list[ComparedNode], list[ComparedNode]]
    how: MatchedBy
    has_absorbed: bool = False


class _Matcher:
    def __init__(self, a: list[ComparedNode], b: list[ComparedNode]) -> None:
        self.nodes = a, b
        self.matches: list[Match] = []
        self.match_of: dict[ComparedNode, Match] = {}

    def add(self, a: list[ComparedNode], b: list[ComparedNode], how: MatchedBy) -> None:
        self.matches.append(Match((a, b), how))
        self.match_of.update(dict.fromkeys([*a, *b], self.matches[-1]))

    def add_from(
        self, side: int, own: list[ComparedNode], others: list[ComparedNode], how: MatchedBy
    ) -> None:
        if side == 0:
            self.add(own, others, how)
        else:
            self.add(others, own, how)

    def join(self, match: Match, side: int, node: ComparedNode) -> None:
        match.sides[side].append(node)
        self.match_of[node] = match

    def left(self, side: int) -> list[ComparedNode]:
        return [node for node in self.nodes[side] if node not in self.match_of]

    def grouped(self, key: Key) -> Iterator[tuple[list[ComparedNode], list[ComparedNode]]]:
        """Return the unmatched nodes that share a key, where both sides have some."""
        groups: dict[Hashable, tuple[list[ComparedNode], list[ComparedNode]]] = defaultdict(
            lambda: ([], [])
        )
        for side in (0, 1):
            for node in self.left(side):
                if (own := key(node)) is not None:
                    groups[node.inside, own][side].append(node)
        return (group for group in groups.values() if all(group))


def _alike(a: ComparedNode, b: ComparedNode) -> bool:
    return a.family == b.family or (a.dims is not None and a.dims == b.dims)


def _kind(node: ComparedNode | InnerNode) -> str:
    return _FAMILY_OF_KEY_OP.get(node.family, node.family)


def _by_names(matcher: _Matcher) -> None:
    numbered = [{n.plain_name for n in nodes if n.is_numbered} for nodes in matcher.nodes]
    shared = len(numbered[0] & numbered[1])
    trusts_numbers = shared >= _NUMBERING_AGREES * min(map(len, numbered))

    def plain(node: ComparedNode) -> str | None:
        return node.plain_name if trusts_numbers or not node.is_numbered else None

    for a, b in matcher.grouped(lambda node: plain(node) and node.name):
        if len(a) == len(b):
            for first, second in zip(a, b, strict=True):
                if _alike(first, second):
                    matcher.add([first], [second], MatchedBy.NAME)
    # A helper is named after a tensor, so it follows a match but never makes one.
    for a, b in matcher.grouped(lambda node: None if node.is_helper else plain(node)):
        if {node.family for node in a} & {node.family for node in b}:
            matcher.add(a, b, MatchedBy.PLAIN_NAME)
    for side in (0, 1):
        owner = {inner.plain_name: n for n in matcher.left(side) for inner in n.contents}
        members = defaultdict(list)
        for node in matcher.left(1 - side):
            if node.plain_name in owner:
                members[owner[node.plain_name]].append(node)
        for partition, nodes in members.items():
            matcher.add_from(side, [partition], nodes, MatchedBy.CONTENTS)


def _by_structure(matcher: _Matcher) -> None:
    """Equally many nodes of one kind, in one place, pair up in order."""
    anchors = [sorted(m.sides[side][0].position for m in matcher.matches) for side in (0, 1)]
    rank = {n: bisect(anchors[side], n.position) for side in (0, 1) for n in matcher.left(side)}

    def is_plausible(a: ComparedNode, b: ComparedNode) -> bool:
        is_near = abs(rank[a] - rank[b]) <= _ORDER_SLACK or (bool(a.layer) and a.layer == b.layer)
        return in_one_layer(a, b) and (is_near or (bool(a.module) and a.module == b.module))

    keys: list[Key] = [
        lambda node: (_kind(node), node.dims, node.module) if node.module else None,
        lambda node: (_kind(node), node.dims, rank[node]),
        lambda node: (_kind(node), node.dims),
    ]
    if matcher.matches:
        # Shapes may differ with the input, but only names can show that the model is the same.
        keys.append(lambda node: (_kind(node), node.layer, rank[node]))
    for key in keys:
        for a, b in matcher.grouped(key):
            if len(a) == len(b) and all(map(is_plausible, a, b)):
                for first, second in zip(a, b, strict=True):
                    matcher.add([first], [second], MatchedBy.STRUCTURE)


def _layers_by_module(matcher: _Matcher) -> None:
    """Match what is left of a module as a whole, since a vendor fuses and splits in its own way."""
    for a, b in matcher.grouped(lambda node: None if node.is_copy else node.module or None):
        if any(node.is_layer for node in (*a, *b)):
            matcher.add(a, b, MatchedBy.MODULE)


def _into_partitions(matcher: _Matcher, side: int) -> None:
    """Add each node that ORT named to an adjacent partition that has one of its kind to spare."""
    spare: Counter[tuple[Match, str]] = Counter()
    listed: set[tuple[Match, str]] = set()
    for found in matcher.matches:
        if found.how == MatchedBy.CONTENTS:
            claimed = {node.plain_name for node in found.sides[side]}
            contents = found.sides[1 - side][0].contents
            spare.update((found, _kind(one)) for one in contents if one.plain_name not in claimed)
            listed.update((found, one.name) for one in contents)
    placed = [node for node in matcher.nodes[side] if node in matcher.match_of]
    for node in matcher.left(side):
        if node.plain_name is not None:
            continue
        at = bisect(placed, node.position, key=lambda other: other.position)
        beside = [other for other in placed[max(at - 1, 0) : at + 1] if other.inside == node.inside]
        owners = {matcher.match_of[other] for other in beside}
        owners = {found for found in owners if spare[found, _kind(node)]}
        # Counters can shift, so a name only chooses between the neighbours.
        owners = {found for found in owners if (found, node.name) in listed} or owners
        if len(owners) == 1:
            found = owners.pop()
            spare[found, _kind(node)] -= 1
            matcher.join(found, side, node)


def _by_fused_attention(matcher: _Matcher, side: int) -> None:
    """Fused Attention nodes pair up, in order, with the other side's Softmax nodes. Each takes the
    unmatched products and reshapes around its Softmax with it."""
    fused = [node for node in matcher.left(1 - side) if node.family == "Attention"]
    left = matcher.left(side)
    cores = [node for node in left if node.op == "Softmax"]
    if not fused or len(fused) != len(cores) or not all(map(in_one_layer, fused, cores)):
        return
    replaced = {core: [core] for core in cores}
    positions = [core.position for core in cores]
    # Matched products, such as the one after the attention, lie between two layers' parts.
    walls = [
        n.position for n in matcher.nodes[side] if n in matcher.match_of and n.family == "MatMul"
    ]
    for node in left:
        if node.family not in ops.NAMELESS["Attention"].ops and not node.is_helper:
            continue
        at = bisect(positions, node.position)
        for core in reversed(cores[max(at - 1, 0) : at + 1]):
            if core.layer:
                belongs = node.layer == core.layer and node.module.startswith(core.module)
            else:
                belongs = bisect(walls, node.position) == bisect(walls, core.position)
            if belongs:
                replaced[core].append(node)
                break
    for attention, core in zip(fused, cores, strict=True):
        matcher.add_from(side, replaced[core], [attention], MatchedBy.FUSION)


def _could_hold(match: Match, side: int, node: ComparedNode) -> bool:
    """Say whether the other side of a match can be doing this node's work as well."""
    own_ops, others = {n.op for n in match.sides[side]}, match.sides[1 - side]
    if node.op == "BatchNormalization":
        return any(other.family in ("Conv", "MatMul") for other in others)
    if any(other.contents for other in others):
        return node.is_helper
    if node.is_copy or any(other.is_layer for other in others):
        return True
    if match.how == MatchedBy.FUSION:
        return False
    own_names = {n.name for n in match.sides[side]}
    return node.is_helper or any(
        (other.op not in own_ops and _FUSING.search(other.op))
        or (other.name not in own_names and names.shows_fusion(other.name))
        for other in others
    )


def _is_fusible(
    node: ComparedNode, near: list[ComparedNode], owner: dict[ComparedNode, Match], side: int
) -> bool:
    if node.is_helper or _FUSIBLE.fullmatch(node.op):
        return True
    # Vendors fuse a whole Gelu into the layer before it.
    return node.family == "Gelu" and any(owner[one].sides[1 - side][0].is_layer for one in near)


def _absorb(matcher: _Matcher, side: int) -> list[tuple[Match, ComparedNode]]:
    """Give nodes that the other side fused away, or does not need, to the neighbour they serve."""
    nodes, owner = matcher.nodes[side], dict(matcher.match_of)
    found = []
    for node in matcher.left(side):
        before = nodes[max(node.position - _FUSION_REACH, 0) : node.position][::-1]
        after = nodes[node.position + 1 : node.position + 1 + _FUSION_REACH]
        near = [
            other
            for other in (*before, *after)
            if other in owner and (other.layer[:1], other.inside) == (node.layer[:1], node.inside)
        ]
        # A quantiser names the nodes that it adds after the one that they serve.
        named = [other for other in near if node.plain_name and other.plain_name == node.plain_name]
        near = [
            other
            for other in (near if _is_fusible(node, near, owner, side) else [])
            if all(in_one_layer(node, member) for both in owner[other].sides for member in both)
            and _could_hold(owner[other], side, node)
        ]
        beside = [other for other in near if node.module and other.module == node.module]
        shaped = [other for other in near if other.dims == node.dims]
        choices = named or [o for o in beside if o in shaped] or shaped or beside
        if choices:
            owner[node] = owner[choices[0]]
            found.append((owner[node], node))
    return found


def match(a: list[ComparedNode], b: list[ComparedNode]) -> list[Match]:
    matcher = _Matcher(a, b)
    if [(n.name, n.op, n.inside) for n in a] == [(n.name, n.op, n.inside) for n in b]:
        return [
            Match(([first], [second]), MatchedBy.NAME) for first, second in zip(a, b, strict=True)
        ]
    _by_names(matcher)
    for side in (0, 1):
        _by_fused_attention(matcher, side)
    _by_structure(matcher)
    _layers_by_module(matcher)
    for side in (0, 1):
        _into_partitions(matcher, side)
    # Both sides choose before either is added, so that neither sees the other's choices.
    for side, absorbed in enumerate([_absorb(matcher, 0), _absorb(matcher, 1)]):
        for owner, node in absorbed:
            matcher.join(owner, side, node)
            owner.has_absorbed = True
    return matcher.matches
