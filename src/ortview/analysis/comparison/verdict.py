"""Whether B is faster or slower than A, and how far to believe it."""

from dataclasses import dataclass, replace

import numpy as np

from ortview.analysis.comparison import caveats
from ortview.analysis.comparison.measured import Experiment
from ortview.analysis.comparison.pair import FEWEST_RUNS, Pair
from ortview.analysis.findings.finding import Finding, NotEvaluated, Rule, RuleKind
from ortview.analysis.findings.rules import diagnoses, outcomes
from ortview.analysis.profile import noise
from ortview.analysis.profile.scope import Scope
from ortview.core import statistics
from ortview.core.cache import cached
from ortview.core.errors import option
from ortview.core.statistics import TailChange, Verdict
from ortview.core.trace import Array, Notice

# Even with interruptions set aside, a busy machine's cold caches and shared cores can add this.
_DOUBT_IF_NOISY = 1.75
# Other work on the machine can hold a run up for a few of the scheduler's time slices.
_LONGEST_INTERRUPTION_US = 20_000
_FEWEST_RUNS_FOR_A_HUGE_CHANGE = 3
_TIME_THE_MODELS = "To confirm, time the two models interleaved: `ortview compare A.onnx B.onnx`."
_ADVICE = {
    "failed-runs": "Fix the error, and record again.",
    "few-runs": f"Record at least {FEWEST_RUNS} runs after warm-up on each side. 30 is better.",
    "noisy": _TIME_THE_MODELS,
    "like-shift": _TIME_THE_MODELS,
}
_MORE_RUNS = "Record more runs to narrow the interval."


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    ratio: float  # median B over median A
    interval: tuple[float, float] | None
    typical_ratio: float  # what was judged: without outliers, or the delays of a noisy machine
    caveats: list[Notice]
    advice: str | None = None  # how to get a clear result, if this one is not
    judged_us: tuple[float, float] = (1, 1)  # A's and B's times behind `typical_ratio`
    judged_label: str = "excluding outliers"
    tail: TailChange | None = None  # if the slowest runs changed otherwise than the median
    is_tail_certain: bool = False

    @property
    def has_failed_runs(self) -> bool:
        return any(caveat.id == "failed-runs" for caveat in self.caveats)


def _judged_run_us(scope: Scope) -> Array:
    """Outliers that a session causes itself, run after run, are part of its speed."""
    if noise.noise(scope).has_steady_outliers and not noise.is_noisy(scope):
        return scope.runs["dur_us"].to_numpy()
    return noise.latencies_without_outliers_us(scope).to_numpy()


def _judged_times_us(pair: Pair) -> tuple[float, float]:
    if any(map(noise.is_noisy, pair.scopes)):
        a_us, b_us = map(noise.undisturbed_run_us, pair.scopes)
    else:
        a_us, b_us = (float(np.median(_judged_run_us(scope))) for scope in pair.scopes)
    return max(a_us, 1), max(b_us, 1)


def _judge_times(pair: Pair) -> tuple[Verdict, float, float]:
    """Return the verdict, the ratio behind it, and the factor by which noise may have inflated
    that.
    """
    a_us, b_us = map(_judged_run_us, pair.scopes)
    ratio = float(max(np.median(b_us), 1) / max(np.median(a_us), 1))
    verdict = statistics.judge(ratio, statistics.ratio_interval(a_us, b_us), pair.smallest_change)
    if not any(map(noise.is_noisy, pair.scopes)):
        return verdict, ratio, 1

    a_quiet_us, b_quiet_us = _judged_times_us(pair)
    ratio = b_quiet_us / a_quiet_us
    slower_side, direction = (pair.b, Verdict.SLOWER) if ratio > 1 else (pair.a, Verdict.FASTER)
    change = max(ratio, 1 / ratio)
    # Noise only adds time, so it cannot explain why a quiet side is the slower one.
    if (
        verdict == direction
        and not noise.is_noisy(slower_side)
        and change > 1 + pair.smallest_change
    ):
        return direction, ratio, 1
    return direction if change > _DOUBT_IF_NOISY else Verdict.UNCLEAR, ratio, _DOUBT_IF_NOISY


def _measured_conclusion(pair: Pair, experiment: Experiment) -> Conclusion:
    timing = experiment.timing
    (ratio, interval), verdict = timing.estimate, timing.estimate.verdict(pair.smallest_change)
    doubts = caveats.differences(pair)
    if timing.was_busy:
        doubts.insert(0, caveats.busy(timing))
    if about_outputs := caveats.wrong_outputs(experiment):
        doubts.insert(0, about_outputs)
    advice = None
    if verdict is Verdict.UNCLEAR:
        advice = f"A larger `{option('--budget')}` would narrow the interval."
    return Conclusion(verdict, ratio, interval, ratio, doubts, advice)


def own_tail_change(tail: TailChange | None, ratio: float) -> TailChange | None:
    """Drop a change in the tail that only follows the change in the median."""
    follows = tail and (tail.ratio > 1) == (ratio > 1) and 2 / 3 < tail.ratio / ratio < 1.5
    return None if follows else tail


def is_beyond_the_machine(tail: TailChange) -> bool:
    is_long = abs(tail.b_us - tail.a_us) > _LONGEST_INTERRUPTION_US
    return is_long and max(tail.ratio, 1 / tail.ratio) > caveats.MACHINE_LIMIT


def _with_tail(found: Conclusion, tail: TailChange | None, is_noisy: bool) -> Conclusion:
    """Add the tail to a verdict. Equal medians are not equally fast if the slowest runs differ."""
    tail = own_tail_change(tail, found.ratio)
    if tail is None or found.has_failed_runs:
        return found
    is_certain = not is_noisy and is_beyond_the_machine(tail)
    found = replace(found, tail=tail, is_tail_certain=is_certain)
    if is_certain and found.verdict in (Verdict.SAME, Verdict.UNCLEAR):
        verdict = Verdict.SLOWER if tail.ratio > 1 else Verdict.FASTER
        return replace(found, verdict=verdict, advice=None)
    if found.verdict is Verdict.SAME:
        return replace(found, verdict=Verdict.UNCLEAR, advice="Measure again on a quiet machine.")
    return found


def _is_huge(pair: Pair) -> bool:
    """Say whether every run of one side is so much slower that a few runs prove it."""
    low, high = sorted((scope.runs["dur_us"].to_numpy() for scope in pair.scopes), key=np.median)
    has_enough = min(len(low), len(high)) >= _FEWEST_RUNS_FOR_A_HUGE_CHANGE
    return has_enough and bool(high.min() > caveats.MACHINE_LIMIT * low.max())


@cached
def conclusion(pair: Pair) -> Conclusion:
    if pair.experiment:
        found = _measured_conclusion(pair, pair.experiment)
        return _with_tail(found, pair.experiment.timing.tail, is_noisy=False)
    tail = statistics.tail_change(*(scope.runs["dur_us"].to_numpy() for scope in pair.scopes))
    return _with_tail(_profiled_conclusion(pair), tail, any(map(noise.is_noisy, pair.scopes)))


def _profiled_conclusion(pair: Pair) -> Conclusion:
    a, b = pair.latencies
    interval = None
    if min(a.runs, b.runs) > 1:
        interval = statistics.ratio_interval(*(s.runs["dur_us"].to_numpy() for s in pair.scopes))
    verdict, typical_ratio, doubt = _judge_times(pair)
    failure = caveats.failed_runs(pair) or caveats.stopped_early(pair)
    doubts = list(filter(None, [failure, None if _is_huge(pair) else caveats.few_runs(pair)]))
    if doubts:
        verdict = Verdict.UNCLEAR
    doubts += caveats.noisy(pair)
    has_moved = max(typical_ratio, 1 / typical_ratio) > 1 + pair.smallest_change
    if has_moved and caveats.could_be_the_machine(pair, typical_ratio, doubt):
        verdict = Verdict.UNCLEAR
        doubts.append(caveats.like_shift(pair, typical_ratio))
    ratio = max(b.median_us, 1) / max(a.median_us, 1)
    every = doubts + caveats.differences(pair)
    found = Conclusion(verdict, ratio, interval, typical_ratio, every, None, _judged_times_us(pair))
    if any(map(noise.is_noisy, pair.scopes)):
        found = replace(found, judged_label="as estimated for a quiet machine")
    if verdict is not Verdict.UNCLEAR:
        return found
    advice = " ".join(dict.fromkeys(_ADVICE[caveat.id] for caveat in doubts))
    return replace(found, advice=advice or _MORE_RUNS)


def _is_comparable(pair: Pair, rule: Rule) -> bool:
    """Say whether it says anything about a change that one side has a finding and the other has
    not.
    """
    if any(isinstance(outcomes(scope)[rule.id], NotEvaluated) for scope in pair.scopes):
        return False
    # The caveats tell of a busy machine, and the table of changes tells where the time is.
    if rule.kind in (RuleKind.NEXT_STEP, RuleKind.DISTURBANCE) or rule.answers_a_question:
        return False
    # The verdict of an experiment does not rest on how its profiles happened to go.
    return not (pair.experiment and rule.depends_on_the_moment)


def changed_findings(pair: Pair) -> tuple[list[Finding], list[Finding]]:
    """List the findings that only B has, and those that only A has."""
    a, b = (
        {
            (one.rule.id, one.severity): one.finding()
            for one in diagnoses(scope).values()
            if _is_comparable(pair, one.rule)
        }
        for scope in pair.scopes
    )
    return [b[key] for key in b if key not in a], [a[key] for key in a if key not in b]
