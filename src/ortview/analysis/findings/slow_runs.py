"""Rules about runs that are slower than the others."""

from ortview.analysis.findings.finding import TRIVIAL_US, Diagnosis, NotEvaluated, Outcome, Remedy
from ortview.analysis.profile import placement, slow_runs, threads
from ortview.analysis.profile.latency import FEWEST_RUNS_FOR_P99, latency
from ortview.analysis.profile.run_inputs import described_inputs
from ortview.analysis.profile.scope import Scope
from ortview.analysis.profile.slow_runs import Tail, Trait, tail
from ortview.core import units
from ortview.core.ort.names import display_name, shortened
from ortview.core.ort.settings import Settings

_CLEARLY_SLOWER = 1.5
_LEAST_IDLE_COST_US = 1_000
LONG_TAIL_RATIO, SEVERE_TAIL_RATIO = 3, 5
TAIL_ADVICE = {
    Trait.LARGER_INPUTS: "Limit the size of one run: truncate or split large inputs, and batch "
    "inputs of similar size together.",
    Trait.OVERLAP: "Limit how many runs execute at once, or give each run fewer threads.",
    Trait.PAUSE: "Use a high-performance power mode, or keep the session warm with a small run.",
    Trait.ONE_NODE: "Look at what that node receives in the slow runs. Its time probably depends "
    "on the values of its inputs.",
    None: "Check what else runs on the machine, and record again when it is quiet.",
}


def overlapping_runs(scope: Scope) -> Outcome:
    found = slow_runs.overlap(scope)
    if found is None or found.median_us < _CLEARLY_SLOWER * found.alone_us or not found.alone_us:
        return None
    alone = units.duration(found.alone_us)
    detail = (
        f"Up to {found.most_at_once} runs executed at once, and completed "
        f"{units.number(found.runs_per_s)} runs per second."
    )
    if not found.is_alone_measured:
        alone = f"about {alone}"
        detail += " Too few runs were alone, so that is estimated from each node's faster calls."
    advice = "The runs share the cores. A queue would only move the wait, so batch their inputs"
    remedy = Remedy(f"{advice}.")
    if (threads.pool_size(scope) or 1) > 1:
        remedy = Remedy(f"{advice}, or try one thread for each:", Settings(threads=1))
    return Diagnosis(
        "note",
        f"Runs that overlap take {units.duration(found.median_us)}, but a run alone takes {alone}",
        remedy,
        detail,
        cost_us=found.median_us - found.alone_us,
        run=int(found.runs[len(found.runs) // 2]),
    )


def slow_after_idle(scope: Scope) -> Outcome:
    found = slow_runs.pauses(scope)
    if found is None or found.after_pause_us < _CLEARLY_SLOWER * found.back_to_back_us:
        return None
    cost_us = found.after_pause_us - found.back_to_back_us
    if cost_us < _LEAST_IDLE_COST_US:
        return None
    is_on_device = bool(placement.accelerators(scope))
    cause = "The device" if is_on_device else "The processor"
    return Diagnosis(
        "warning" if is_on_device else "note",
        f"A run takes {units.duration(found.after_pause_us)} after a pause, but "
        f"{units.duration(found.back_to_back_us)} without one",
        Remedy("Choose a high-performance power mode, or keep it warm with a small run."),
        f"{units.count(len(found.runs), 'run')} followed pauses of about "
        f"{units.duration(found.pause_us)}. {cause} probably lowers its clock when idle.",
        cost_us,
        run=int(found.runs[0]),
    )


def _in_common(slow: Tail) -> str:
    if slow.trait is Trait.LARGER_INPUTS:
        return "have larger inputs"
    if slow.trait is Trait.OVERLAP:
        return "overlap other runs"
    if slow.trait is Trait.PAUSE:
        return f"follow a pause of {units.duration(slow_runs.PAUSE_US)} or more"
    name, op = slow.nodes.select("name", "op").row(0)
    return f"lose their time in {shortened(display_name(name or op), 40)}"


def tail_latency(scope: Scope) -> Outcome:
    timing = latency(scope)
    if timing is None or timing.runs < FEWEST_RUNS_FOR_P99:
        return NotEvaluated(f"p99 needs at least {FEWEST_RUNS_FOR_P99} runs")
    if timing.p99_us < max(LONG_TAIL_RATIO * timing.median_us, timing.median_us + TRIVIAL_US):
        return None
    slow = tail(scope)
    if slow is None or (slow.trait is Trait.OVERLAP and overlapping_runs(scope)):
        return None
    slowest = int(slow.runs[scope.trace.runs["dur_us"].to_numpy()[slow.runs].argmax()])
    ratio = units.times(timing.p99_us / max(timing.median_us, 1))
    title = f"p99 is {units.duration(timing.p99_us)}, which is {ratio} the median"
    detail = "The slow runs do not share larger inputs, overlap, a pause before them, or one node."
    if slow.trait:
        title += f". The slow runs {_in_common(slow)}"
        detail = f"That holds for {slow.with_trait} of the {len(slow.runs)} slowest runs."
    if slow.trait is Trait.LARGER_INPUTS:
        largest, usual = described_inputs(scope.trace, [slowest, timing.typical_run])
        detail += f" The slowest has {largest}, and a typical run has {usual}."
    is_severe = slow.trait is not None and timing.p99_us >= SEVERE_TAIL_RATIO * timing.median_us
    return Diagnosis(
        "warning" if is_severe or slow.trait is Trait.ONE_NODE else "note",
        title,
        Remedy(TAIL_ADVICE[slow.trait]),
        detail,
        cost_us=max(timing.mean_us - timing.median_us, 0),
        nodes=slow.nodes if slow.trait is Trait.ONE_NODE else None,
        run=slowest,
    )
