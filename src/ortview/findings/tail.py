"""The rule about a service's slowest runs."""

from ortview.analysis import spacing
from ortview.analysis.latency import FEWEST_RUNS_FOR_P99, latency
from ortview.analysis.run_inputs import described_inputs
from ortview.analysis.scope import Scope
from ortview.analysis.tail import Tail, Trait, tail
from ortview.core import units
from ortview.findings.finding import TRIVIAL_US, Diagnosis, NotEvaluated, Outcome
from ortview.findings.remedy import Remedy
from ortview.ort.labels import display_name, shortened

_LONG_TAIL_RATIO = 3
_ADVICE = {
    Trait.LARGER_INPUTS: "Limit the size of one run: truncate or split large inputs, and batch "
    "inputs of similar size together.",
    Trait.OVERLAP: "Limit how many runs execute at once, or give each run fewer threads.",
    Trait.PAUSE: "Use a high-performance power mode, or keep the session warm with a small run.",
    Trait.ONE_NODE: "Look at what that node receives in the slow runs. Its time probably depends "
    "on the values of its inputs.",
    None: "Check what else runs on the machine, and record again when it is quiet.",
}


def _in_common(slow: Tail) -> str:
    if slow.trait is Trait.LARGER_INPUTS:
        return "have larger inputs"
    if slow.trait is Trait.OVERLAP:
        return "overlap other runs"
    if slow.trait is Trait.PAUSE:
        return f"follow a pause of {units.duration(spacing.PAUSE_US)} or more"
    name, op = slow.nodes.select("name", "op").row(0)
    return f"lose their time in {shortened(display_name(name or op), 40)}"


def tail_latency(scope: Scope) -> Outcome:
    timing = latency(scope)
    if timing is None or timing.runs < FEWEST_RUNS_FOR_P99:
        return NotEvaluated(f"p99 needs at least {FEWEST_RUNS_FOR_P99} runs")
    if timing.p99_us < max(_LONG_TAIL_RATIO * timing.median_us, timing.median_us + TRIVIAL_US):
        return None
    slow = tail(scope)
    if slow is None:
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
    return Diagnosis(
        "warning" if slow.trait is Trait.ONE_NODE else "note",
        title,
        Remedy(_ADVICE[slow.trait]),
        detail,
        cost_us=max(timing.mean_us - timing.median_us, 0),
        nodes=slow.nodes if slow.trait is Trait.ONE_NODE else None,
        run=slowest,
    )
