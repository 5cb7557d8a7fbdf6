"""The model as a tree whose rows have bars: modules open down to ops, nodes and calls."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

import numpy as np
import polars as pl

from ortview.analysis.profile import rankings, structure
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.scope import Scope
from ortview.analysis.profile.structure import Path
from ortview.analysis.timeline.track import Track
from ortview.analysis.timeline.tracks import of_calls, work_in_order
from ortview.analysis.timeline.viewport import calls_in_run
from ortview.core.cache import cached
from ortview.core.ort.names import OPTIMISER_MARKS, display_name, node_label
from ortview.core.trace import Array, Part, Trace
from ortview.reader.nest import groups

_NUMBER = re.compile(r"[._]\d+$")
# Among more siblings than this, those with a small share of their parent's time share one row.
_FEW_SIBLINGS, _SMALL_SHARE = 3, 0.02
_MOST_SIBLINGS = 9
_MOST_TOP_MODULES = 12
_MOST_KEPT_TRACKS = 8


def _shared_length(sequences: list[Path] | list[str]) -> int:
    """Count the items at the start that all sequences have in common."""
    ends = zip(min(sequences, default=""), max(sequences, default=""), strict=False)
    return len(list(takewhile(lambda items: items[0] == items[1], ends)))


class Row:
    """A row of a timeline's tree. `run` is the one in view, or None where all of them are."""

    def __init__(self, title: str, parent: "Row | None") -> None:
        self.title, self.parent = title, parent
        self.depth: int = parent.depth + 1 if parent else -1

    def children(self, run: int | None) -> Sequence["Row"]:
        return ()

    def can_open(self, run: int | None) -> bool:
        return bool(self.children(run))

    def track(self, side: int, run: int | None) -> Track | None:
        return None

    def holds(self, side: int, node: int) -> bool:
        return False

    @property
    def is_leaf(self) -> bool:
        return False

    def line(self) -> list["Row"]:
        """List the rows from the top of the tree down to this one."""
        return [*self.parent.line(), self] if self.parent else []


def _folded(nodes: set[tuple[Path, str]]) -> dict[Path, Path]:
    """Take the numbers off the steps that repeat: at least half of them have the same ops."""
    ops: dict[Path, set[str]] = defaultdict(set)
    for path, op in nodes:
        for depth, step in enumerate(path, 1):
            if _NUMBER.search(step):
                ops[path[:depth]].add(op)
    kinds: dict[Path, Counter[frozenset[str]]] = defaultdict(Counter)
    for (*around, step), own in ops.items():
        kinds[(*around, _NUMBER.sub("", step))][frozenset(own)] += 1
    repeats = {key for key, counts in kinds.items() if 2 * max(counts.values()) >= counts.total()}
    folded = {}
    for path in {path for path, _ in nodes}:
        steps = [_NUMBER.sub("", step) for step in path]
        folded[path] = tuple(
            step if (*path[:n], step) in repeats else path[n] for n, step in enumerate(steps)
        )
    return folded


@dataclass(frozen=True)
class Leaves:
    """What a tree is made of, in order of execution: nodes, or in a comparison, matched nodes."""

    scopes: Sequence[Scope]
    names: list[str]
    ops: list[str]
    paths: list[Path]
    times_us: Array  # in a typical run, with a column for each side
    of_node: Sequence[Array]  # for each side, the leaf of each node, or NONE
    launches_us: Array | None = None  # if launching takes longer than the device's work

    @cached_property
    def sizes_us(self) -> Array:
        """How much each leaf matters, which decides whether it gets a row of its own."""
        longest_us: Array = self.times_us.max(axis=1)
        if self.launches_us is None:
            return longest_us
        # A large share of the launches counts as much as that share of the work.
        scaled_us = self.launches_us * (longest_us.sum() / self.launches_us.sum())
        sizes_us: Array = np.maximum(longest_us, scaled_us)
        return sizes_us

    @cached_property
    def keys(self) -> list[Path]:
        """Each leaf's path without the numbers of repeats, and then its op."""
        folded = _folded(set(zip(self.paths, self.ops, strict=True)))
        return [(*folded[path], f"/{op}") for path, op in zip(self.paths, self.ops, strict=True)]

    def root(self, wanted: Array | None = None) -> "Branch":
        """Make the tree of all leaves, or of those that have a flag in `wanted`."""
        leaves = np.arange(len(self.names)) if wanted is None else np.flatnonzero(wanted)
        return Branch("", None, self, leaves, _shared_length([self.keys[leaf] for leaf in leaves]))


@cached
def _work_by_run(trace: Trace) -> dict[int, Array]:
    return groups(work_in_order(trace)["run"].to_numpy())


class Branch(Row):
    """Some leaves, which share the first `level` steps of their keys."""

    def __init__(
        self, title: str, parent: Row | None, of: Leaves, leaves: Array, level: int
    ) -> None:
        super().__init__(title, parent)
        self.of, self.leaves, self._level = of, leaves, level
        self._most_children = _MOST_SIBLINGS
        self._tracks: dict[tuple[int, int | None], Track] = {}
        self._calls: dict[int | None, list[Row]] = {}

    @cached_property
    def is_leaf(self) -> bool:
        return len(self.leaves) == 1 and self.parent is not None

    @property
    def is_rest(self) -> bool:
        """Whether it holds those of its parent's children that are too small for a row."""
        return (
            isinstance(self.parent, Branch)
            and self.parent._level == self._level
            and not self.is_leaf
        )

    @cached_property
    def times_us(self) -> list[float]:
        times_us: list[float] = self.of.times_us[self.leaves].sum(axis=0).tolist()
        return times_us

    @cached_property
    def size_us(self) -> float:
        return float(self.of.sizes_us[self.leaves].sum())

    @cached_property
    def op_times_us(self) -> list[tuple[str, float]]:
        """The time of each op, with the costliest first. A comparison adds up both sides."""
        totals: dict[str, float] = defaultdict(float)
        times_us = self.of.times_us[self.leaves].sum(axis=1).tolist()
        for leaf, time_us in zip(self.leaves.tolist(), times_us, strict=True):
            totals[self.of.ops[leaf]] += time_us
        return sorted(totals.items(), key=lambda item: -item[1])

    @cached_property
    def costliest_leaf(self) -> int:
        return int(self.leaves[self.of.times_us[self.leaves].max(axis=1).argmax()])

    def _is_own(self, side: int) -> Array:
        is_own = np.zeros(len(self.of.names) + 1, bool)  # the last is for nodes without a leaf
        is_own[self.leaves] = True
        flags: Array = is_own[self.of.of_node[side]]
        return flags

    def nodes(self, side: int) -> Array:
        return np.flatnonzero(self._is_own(side))

    def holds(self, side: int, node: int) -> bool:
        return self.of.of_node[side][node] in self.leaves

    def _new_track(self, side: int, run: int | None) -> Track:
        trace = self.of.scopes[side].trace
        if isinstance(self.parent, Branch):
            around = self.parent.track(side, run)
        else:
            work = work_in_order(trace)
            around = of_calls(
                trace, work if run is None else work[_work_by_run(trace).get(run, [])]
            )
        track = around.take(self._is_own(side)[around.all_nodes])
        if self.is_leaf and not len(track):  # a loop, a partition with layers, or a mere launch
            calls = trace.calls if run is None else calls_in_run(trace, run)
            return of_calls(trace, calls.filter(self._is_own(side)[calls["node"].to_numpy()]))
        return track

    def track(self, side: int, run: int | None) -> Track:
        if (side, run) not in self._tracks:
            if len(self._tracks) >= _MOST_KEPT_TRACKS:
                self._tracks = {key: own for key, own in self._tracks.items() if key[1] is None}
            self._tracks[side, run] = self._new_track(side, run)
        return self._tracks[side, run]

    def _step_title(self, leaves: list[int], level: int) -> str:
        key = self.of.keys[leaves[0]][level]
        if key.startswith("/"):
            return f"{key[1:]} ×{len(leaves):,}"
        steps = {self.of.paths[leaf][level] for leaf in leaves}
        return f"{key} ×{len(steps):,}" if len(steps) > 1 else steps.pop()

    @cached_property
    def _shared_characters(self) -> int:
        """How much of its leaves' names is the same path, which its children need not repeat."""
        names = [self.of.names[leaf] for leaf in self.leaves.tolist()]
        paths: list[str] = [name for name in names if "/" in name] or [""]
        return paths[0].rfind("/", 0, _shared_length(paths)) + 1

    def _child(self, leaves: list[int]) -> "Branch":
        """Make a row of some leaves. It goes down as far as all of them take the same way."""
        keys, name = self.of.keys, self.of.names[leaves[0]]
        if len(leaves) == 1:
            title = name[self._shared_characters :].lstrip("/") if "/" in name else name
            return Branch(title or name, self, self.of, np.array(leaves), len(keys[leaves[0]]))
        level = _shared_length([keys[leaf] for leaf in leaves])
        steps = [self._step_title(leaves, step) for step in range(self._level, level)]
        if len(steps) > 1 and level == len(keys[leaves[0]]):
            steps.pop()  # the column of the main op names it
        return Branch("/".join(steps), self, self.of, np.array(leaves), level)

    def _is_small(self, groups: list[list[int]]) -> Array:
        starts = np.cumsum([0, *map(len, groups[:-1])])
        sizes_us = np.add.reduceat(self.of.sizes_us[np.concatenate(groups)], starts)
        is_small: Array = sizes_us < _SMALL_SHARE * sizes_us.sum()
        if len(groups) > self._most_children and not self.is_rest:
            largest_first = np.argsort(-sizes_us, kind="stable")
            is_small &= ~is_small.all()
            is_small[largest_first[self._most_children - 1 :]] = True
        is_module = [len(self.of.keys[group[0]]) > self._level + 1 for group in groups]
        if self.parent is None and sum(is_module) <= max(_MOST_TOP_MODULES, self._most_children):
            is_small &= ~np.array(is_module)
        return is_small & (len(groups) > _FEW_SIBLINGS and 1 < is_small.sum() < len(groups))

    @cached_property
    def branches(self) -> list["Branch"]:
        """Its children, in order of execution. The small ones share the last row."""
        by_step: dict[str | int, list[int]] = defaultdict(list)
        for leaf in [] if self.is_leaf else self.leaves.tolist():
            key = self.of.keys[leaf]
            by_step[key[self._level] if self._level < len(key) else leaf].append(leaf)
        groups = list(by_step.values())

        is_small = self._is_small(groups).tolist() if groups else []
        rows = [
            self._child(group) for group, small in zip(groups, is_small, strict=True) if not small
        ]
        if rest := [group for group, small in zip(groups, is_small, strict=True) if small]:
            leaves = np.sort(np.concatenate(rest))
            rows.append(Branch(f"{len(rest):,} smaller parts", self, self.of, leaves, self._level))
        return rows

    def fit_children(self, room: int) -> None:
        """Choose how many children get a row of their own. Only the top level grows with room."""
        most = min(max(room, _FEW_SIBLINGS), _MOST_SIBLINGS)
        if self.parent is None:
            most = max(most, room - _FEW_SIBLINGS)
        if most != self._most_children:
            self._most_children = most
            vars(self).pop("branches", None)

    def can_open(self, run: int | None) -> bool:
        if not self.is_leaf or len(self.of.scopes) > 1:
            return not self.is_leaf
        calls = self.track(0, run).call
        return len(calls) > 1 and calls[0] != calls[-1]

    def children(self, run: int | None) -> Sequence[Row]:
        if not self.is_leaf or not self.can_open(run):
            return self.branches
        if run not in self._calls:
            calls = np.unique(self.track(0, run).call).tolist()
            self._calls = {
                run: [CallRow(f"call {n:,}", self, call) for n, call in enumerate(calls, 1)]
            }
        return self._calls[run]


class CallRow(Row):
    """One of the calls of a node that runs several times."""

    parent: Branch

    def __init__(self, title: str, parent: Branch, call: int) -> None:
        super().__init__(title, parent)
        self.call = call

    def track(self, side: int, run: int | None) -> Track:
        around = self.parent.track(side, run)
        return around.take(around.call == self.call)


def _launches_us(scope: Scope) -> Array | None:
    """Give each node's launch time, if launches take longer than their work. Copies only wait."""
    launched = rankings.by_node(scope).drop_nulls("run_device_us")
    launched = launched.filter(pl.col("part") != Part.COPIES)
    if float(launched["run_host_us"].sum()) <= float(launched["run_device_us"].sum()):
        return None
    times_us = np.zeros(len(scope.trace.nodes))
    times_us[launched["node"].to_numpy()] = launched["run_host_us"].to_numpy()
    return times_us


@cached
def profile_leaves(scope: Scope) -> Leaves:
    nodes, timed = catalogue(scope.trace), rankings.by_node(scope)
    times_us = np.zeros((len(nodes), 1))
    times_us[timed["node"].to_numpy(), 0] = timed["run_time_us"].to_numpy()
    ops = list(map(display_name, nodes["op"]))
    named = nodes.select(pl.col("name").str.replace_all(OPTIMISER_MARKS, ""), "op", "node")
    names = [node_label(*row) for row in named.iter_rows()]
    paths, of_node = structure.paths(scope), [np.arange(len(nodes))]
    return Leaves([scope], names, ops, paths, times_us, of_node, _launches_us(scope))
