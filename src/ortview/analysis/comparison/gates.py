"""The conditions of `ortview compare`."""

from ortview.analysis.comparison.measured import Metric, OutputCheck
from ortview.analysis.comparison.pair import Pair
from ortview.analysis.comparison.verdict import conclusion
from ortview.analysis.findings.gates import Gate, Limits
from ortview.core import units
from ortview.core.statistics import TailChange, Verdict

_ERROR_PHRASES: dict[str, str] = {
    Metric.MAX: "An output differs by",
    Metric.COSINE: "The cosine error is",
    Metric.TOP1: "The share of top-1 predictions that changed is",
}

_DOUBTS = {
    "few-runs": "there are too few runs",
    "noisy": "the machine was busy",
    "busy": "the machine was busy",
    "like-shift": "the machine could have caused that",
}


def undecided(name: str, message: str) -> Gate:
    return Gate(name, False, message, was_evaluated=False)


def speed_gate(ratio: float, limit: float, doubt: str | None, what: str = "B") -> Gate:
    """Judge a measured ratio. `doubt` says why it is not certain, if it is not."""
    allowed, measured = f"{limit * 100:g}%", f"{what} measured {units.change(ratio)}"
    if ratio <= 1 + limit:
        return Gate("fail-above", True, f"{measured}, which is within the limit of {allowed}")
    if doubt:
        return undecided("fail-above", f"Speed could not be decided. {measured}, but {doubt}")
    return Gate("fail-above", False, f"{measured}, which is beyond the limit of {allowed}")


def tail_gates(tail: TailChange | None, limit: float, is_certain: bool) -> list[Gate]:
    if tail is None or tail.ratio <= 1 + limit:
        return []
    doubt = None if is_certain else "other work on the machine could have caused that"
    return [speed_gate(tail.ratio, limit, doubt, f"B's p{tail.percentile}")]


def _speed(pair: Pair, limit: float) -> list[Gate]:
    found = conclusion(pair)
    if found.has_failed_runs:
        return [Gate("fail-above", False, "Some runs failed or stopped early")]
    doubts = [_DOUBTS[caveat.id] for caveat in found.caveats if caveat.id in _DOUBTS]
    doubt: str | None = doubts[0] if doubts else "the times vary too much"
    ratio = found.ratio if found.ratio > 1 + limit else max(found.ratio, found.typical_ratio)
    if found.verdict is Verdict.SLOWER and found.typical_ratio > 1 + limit:
        doubt = None
    median, tail = (
        speed_gate(ratio, limit, doubt),
        tail_gates(found.tail, limit, found.is_tail_certain),
    )
    return tail if tail and median.passed else [median, *tail]


def _outputs(outputs: OutputCheck, max_error: float) -> Gate:
    worst, error, limit = outputs.worst(outputs.metric), outputs.error, f"{max_error * 100:g}%"
    if outputs.interface_changes:
        return Gate(
            "max-error", False, f"B would break its callers: {outputs.interface_changes[0]}"
        )
    if worst and worst.mismatch and outputs.custom_error is None:
        return Gate("max-error", False, f"The output {worst.name} {worst.mismatch}")
    if error is not None and error > max_error:
        what = _ERROR_PHRASES.get(outputs.metric, f"The error by {outputs.metric} is")
        return Gate("max-error", False, f"{what} {error * 100:.3g}%, beyond the limit of {limit}")
    if not outputs.is_complete:
        name, why = outputs.unchecked[0].name, outputs.unchecked[0].why_unchecked
        return undecided("max-error", f"The output {name} could not be checked, because {why}")
    return Gate("max-error", True, f"The outputs are within the limit of {limit}")


def clarity_gate(verdict: Verdict) -> Gate:
    is_clear = verdict is not Verdict.UNCLEAR
    return Gate("fail-unclear", is_clear, f"The verdict is {'clear' if is_clear else 'unclear'}")


def comparison_gates(pair: Pair, limits: Limits) -> list[Gate]:
    gates = [] if limits.fail_above is None else _speed(pair, limits.fail_above)
    if limits.fail_unclear:
        gates.append(clarity_gate(conclusion(pair).verdict))
    if limits.max_error is not None and pair.experiment:
        gates.append(_outputs(pair.experiment.outputs, limits.max_error))
    return gates


def exit_status(gates: list[Gate]) -> int:
    """Return 1 if a gate failed, and otherwise 3 if one could not be decided."""
    if any(gate.was_evaluated and not gate.passed for gate in gates):
        return 1
    return 0 if all(gate.passed for gate in gates) else 3
