"""Pair the sessions of two applications, and account for the change in wall time.

Each program ran once, so its wall time has no interval. A change counts only if it lies mostly in
parts that changed by more than one recording differs from the next.
"""

from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import polars as pl

from ortview.analysis.application.application import App, Session
from ortview.analysis.application.calls import as_sample
from ortview.analysis.application.wall_time import host, startup_functions, wall_time
from ortview.analysis.comparison.caveats import MACHINE_LIMIT
from ortview.analysis.comparison.pair import FEWEST_RUNS, Pair
from ortview.analysis.comparison.verdict import conclusion, is_beyond_the_machine, own_tail_change
from ortview.analysis.profile import noise
from ortview.core import statistics
from ortview.core.cache import HasCache, cached
from ortview.core.statistics import TailChange, Verdict
from ortview.core.trace import Notice

STARTUP, OUTSIDE = "start-up", "outside the sessions"
# The factor by which a part may differ between two recordings of one unchanged program.
_QUIET_DOUBT, _NOISY_DOUBT = 1.5, 3.5
_COLD_START_DOUBT = 2  # on top of that, because the first start reads everything from disk
_LEAST_SAMPLED_US = 50_000
_LEAST_TIMED_US = 5_000
_IS_IMPORT = pl.col("function").str.starts_with("import ")
_PARTS = pl.Schema(
    {
        "name": pl.String(),
        "session": pl.Int64(),
        "a_us": pl.Float64(),
        "b_us": pl.Float64(),
        "is_clear": pl.Boolean(),
    }
)


class SessionPair(NamedTuple):
    name: str
    a: Session | None
    b: Session | None
    pair: Pair | None  # if both have a profile with runs


@dataclass(frozen=True, eq=False)
class AppPair(HasCache):
    a: App
    b: App
    sessions: list[SessionPair]  # the largest change first
    smallest_change: float

    @property
    def apps(self) -> tuple[App, App]:
        return self.a, self.b

    def is_repeat(self, paired: SessionPair) -> bool:
        """Say whether a session is one of very many of its model, which only their times
        describe.
        """
        return paired.b in self.b.repeats if paired.b else paired.a in self.a.repeats

    @property
    def are_services(self) -> bool:
        return self.a.is_service or self.b.is_service

    @property
    def names(self) -> list[str]:
        """Two recordings of one program differ only in their folders."""
        return [f"{app.paths[0].absolute().parent.name} ({app.name})" for app in self.apps]


def _total_us(session: Session | None) -> int:
    return session.total_us if session else 0


def pair_applications(a: App, b: App, smallest_change: float) -> AppPair:
    """Pair sessions by their models' content, and then by name.

    If as many are left on both sides, models were swapped for others, in order of creation.
    """
    in_a, in_b = (
        sorted(app.sessions, key=lambda s: (s.created or (0, 0), s.name)) for app in (a, b)
    )
    matched: list[tuple[Session | None, Session | None]] = []
    for key in (attrgetter("content_key", "name"), attrgetter("content_key"), attrgetter("name")):
        waiting: dict[object, list[Session]] = defaultdict(list)
        for session in in_b:
            waiting[key(session)].append(session)
        matched += [(one, waiting[key(one)].pop(0)) for one in in_a if waiting[key(one)]]
        paired = {session for both in matched for session in both}
        in_a, in_b = ([one for one in side if one not in paired] for side in (in_a, in_b))
    if len(in_a) == len(in_b):
        matched += zip(in_a, in_b, strict=True)
    else:
        matched += [*((one, None) for one in in_a), *((None, one) for one in in_b)]
    pairs = []
    for sides in matched:
        name = " → ".join(dict.fromkeys(one.name for one in sides if one))
        scopes = [one.scope for one in sides if one and one.scope and len(one.scope.selected)]
        pair = Pair(scopes[0], scopes[1], smallest_change) if len(scopes) == 2 else None
        pairs.append(SessionPair(name, *sides, pair))
    pairs.sort(key=lambda one: -abs(_total_us(one.b) - _total_us(one.a)))
    return AppPair(a, b, pairs, smallest_change)


class WallConclusion(NamedTuple):
    verdict: Verdict
    ratio: float  # B's wall time over A's
    caveats: list[Notice]

    @property
    def has_failed(self) -> bool:
        return any(caveat.id == "failed" for caveat in self.caveats)


def _functions(app: App) -> pl.DataFrame:
    """Sum the sampled time by function name, since a changed program may be in another file."""
    both = pl.concat([host(app), startup_functions(app)])
    return both.group_by("function", maintain_order=True).agg(
        pl.col("file", "line").first(), pl.col("us").sum()
    )


def _is_noisy(pairs: AppPair) -> bool:
    profiled = [one.pair for one in pairs.sessions if one.pair and not pairs.is_repeat(one)]
    return any(noise.is_noisy(scope) for pair in profiled for scope in pair.scopes)


@cached
def _doubt(pairs: AppPair, is_slower: bool) -> float:
    """Imports do the same work in both, so they show how the machine's speed changed."""
    a_us, b_us = (float(_functions(app).filter(_IS_IMPORT)["us"].sum()) for app in pairs.apps)
    shift = b_us / a_us if min(a_us, b_us) >= _LEAST_SAMPLED_US else 1
    machine = min(max(shift if is_slower else 1 / shift, 1), _NOISY_DOUBT)
    return max(_QUIET_DOUBT * machine, _NOISY_DOUBT if _is_noisy(pairs) else 0)


def _is_clear(pairs: AppPair, a_us: float, b_us: float, least_us: float, more: float = 1) -> bool:
    doubt = _doubt(pairs, b_us > a_us) * more
    return abs(b_us - a_us) >= least_us and max(a_us, b_us) > doubt * min(a_us, b_us)


@cached
def function_changes(pairs: AppPair) -> pl.DataFrame:
    """Return the sampled time outside the sessions, with the largest change first."""
    a, b = map(_functions, pairs.apps)
    rows = b.join(a, on="function", how="full", suffix="_a", coalesce=True).select(
        "function",
        a_us=pl.col("us_a").fill_null(0),
        b_us=pl.col("us").fill_null(0),
        file=pl.coalesce("file", "file_a"),
        line=pl.coalesce("line", "line_a"),
    )
    are_sampled = all(app.places for app in pairs.apps)
    is_clear = [
        are_sampled and _is_clear(pairs, a_us, b_us, _LEAST_SAMPLED_US)
        for a_us, b_us in rows.select("a_us", "b_us").iter_rows()
    ]
    rows = rows.with_columns(is_clear=pl.Series(is_clear, dtype=pl.Boolean) & ~_IS_IMPORT)
    return rows.sort((pl.col("b_us") - pl.col("a_us")).abs(), "function", descending=[True, False])


def _wall_us(app: App, session: Session | None) -> float:
    return wall_time(app).by_session_us[app.sessions.index(session)] if session else 0


def _has_session_changed(pairs: AppPair, paired: SessionPair, a_us: float, b_us: float) -> bool:
    if paired.a is None or paired.b is None:
        return True
    if paired.pair and paired.a.run_count == paired.b.run_count and not pairs.is_repeat(paired):
        direction = Verdict.SLOWER if b_us > a_us else Verdict.FASTER
        return conclusion(paired.pair).verdict is direction
    return _is_clear(pairs, a_us, b_us, _LEAST_TIMED_US)


@cached
def part_changes(pairs: AppPair) -> pl.DataFrame:
    """List each session, start-up and the time outside.

    On each side they add up to the wall time.
    """
    rows: list[tuple[str, int | None, float, float, bool]] = []
    for number, paired in enumerate(pairs.sessions):
        a_us, b_us = _wall_us(pairs.a, paired.a), _wall_us(pairs.b, paired.b)
        rows.append(
            (paired.name, number, a_us, b_us, _has_session_changed(pairs, paired, a_us, b_us))
        )
    a, b = map(wall_time, pairs.apps)
    for name, a_us, b_us, more in (
        (STARTUP, a.startup_us, b.startup_us, _COLD_START_DOUBT),
        (OUTSIDE, a.outside_us, b.outside_us, 1),
    ):
        rows.append((name, None, a_us, b_us, _is_clear(pairs, a_us, b_us, _LEAST_SAMPLED_US, more)))
    parts = pl.DataFrame(rows, _PARTS, orient="row")
    return parts.sort((pl.col("b_us") - pl.col("a_us")).abs(), descending=True, maintain_order=True)


def _clear_change_us(rows: pl.DataFrame) -> float:
    clear = rows.filter("is_clear")
    return float(clear["b_us"].sum()) - float(clear["a_us"].sum())


class ServiceChange(NamedTuple):
    """The runs of the busiest model that both services have. Each figure is of A and of B."""

    name: str
    verdict: Verdict
    medians_us: tuple[float, float]
    p99s_us: tuple[float, float]
    runs_per_s: tuple[float, float]
    tail: TailChange | None  # if it changed by more than the median, and than chance would


@cached
def service_change(pairs: AppPair) -> ServiceChange | None:
    both = [(name, a, b) for name, a, b, _ in pairs.sessions if a and b]
    both = [(name, a, b) for name, a, b in both if a.run_count and b.run_count]
    if not both:
        return None
    name, *busiest = max(both, key=lambda one: one[1].total_us + one[2].total_us)
    times_us, rates = [], []
    for app, session in zip(pairs.apps, busiest, strict=True):
        workers = [one for one in app.sessions if one.model_key == session.model_key]
        times_us.append(as_sample(pl.concat(one.steady_runs for one in workers)))
        rates.append(sum(one.run_count for one in workers) * 1e6 / app.serving_us)
    (a_median, a_p99), (b_median, b_p99) = (np.percentile(us, [50, 99]).clip(1) for us in times_us)
    ratio, (a_us, b_us) = b_median / a_median, times_us
    tail = own_tail_change(statistics.tail_change(a_us, b_us), ratio)
    verdict = statistics.judge(ratio, statistics.ratio_interval(a_us, b_us), pairs.smallest_change)
    is_small = max(ratio, 1 / ratio) <= MACHINE_LIMIT or min(map(len, times_us)) < FEWEST_RUNS
    if (is_small and verdict is not Verdict.SAME) or (tail and verdict is Verdict.SAME):
        verdict = Verdict.UNCLEAR
    if tail and is_beyond_the_machine(tail) and verdict is not Verdict.SLOWER:
        verdict = Verdict.SLOWER if tail.ratio > 1 else Verdict.FASTER
    return ServiceChange(
        name, verdict, (a_median, b_median), (a_p99, b_p99), (rates[0], rates[1]), tail
    )


def _failures(pairs: AppPair) -> list[Notice]:
    notices = []
    for side, app in zip("AB", pairs.apps, strict=True):
        if app.has_crashed:
            notices.append(Notice("failed", f"{side} ended with exit status {app.exit_status}."))
    failed_runs = [sum(session.failed_runs for session in app.sessions) for app in pairs.apps]
    if failed_runs[1] > failed_runs[0]:
        notices.append(Notice("failed", f"In B, {failed_runs[1]:,} runs raised an error."))
    return notices


def _differences(pairs: AppPair) -> list[Notice]:
    a, b = (sum(session.run_count for session in app.sessions) for app in pairs.apps)
    if a == b:
        return []
    message = f"A has {a:,} runs and B has {b:,}, so the two may have done different work."
    return [Notice("run-count", message)]


@cached
def wall_conclusion(pairs: AppPair) -> WallConclusion:
    a_us, b_us = (max(app.wall_us, 1) for app in pairs.apps)
    ratio, caveats = b_us / a_us, _failures(pairs)
    if pairs.are_services:
        served = service_change(pairs)
        verdict = served.verdict if served and not caveats else Verdict.UNCLEAR
        return WallConclusion(verdict, ratio, caveats)
    if caveats:
        return WallConclusion(Verdict.UNCLEAR, ratio, caveats + _differences(pairs))
    if max(ratio, 1 / ratio) <= 1 + pairs.smallest_change:
        return WallConclusion(Verdict.SAME, ratio, _differences(pairs))
    parts, is_session = part_changes(pairs), pl.col("session").is_not_null()
    # Sampled time can move between functions, so they explain no more than their parts changed.
    whole_us = float(parts.filter(~is_session).select(pl.col("b_us") - pl.col("a_us")).sum().item())
    in_functions_us = _clear_change_us(function_changes(pairs))
    if abs(whole_us) < _LEAST_SAMPLED_US or in_functions_us * whole_us < 0:
        in_functions_us = 0
    elsewhere_us = _clear_change_us(parts.filter(~is_session)), in_functions_us
    clear_us = _clear_change_us(parts.filter(is_session)) + max(elsewhere_us, key=abs)
    if clear_us / (b_us - a_us) > 0.5:
        verdict = Verdict.SLOWER if ratio > 1 else Verdict.FASTER
        return WallConclusion(verdict, ratio, _differences(pairs))
    cause = "the machine was busy" if _is_noisy(pairs) else "each program ran only once"
    message = (
        f"The change is no larger than two recordings of one program can differ, and {cause}. "
        "Record more work, or record both again."
    )
    return WallConclusion(Verdict.UNCLEAR, ratio, [Notice("noise", message), *_differences(pairs)])
