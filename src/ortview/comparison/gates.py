"""The conditions of `ortview compare`."""

from ortview.comparison.measured import Metric, OutputCheck
from ortview.comparison.pair import Pair
from ortview.comparison.verdict import conclusion
from ortview.core import units
from ortview.core.statistics import Verdict
from ortview.findings.gates import Gate, Limits

_ERROR_PHRASES: dict[str, str] = {
    Metric.MAX: "an output differs by",
    Metric.COSINE: "the cosine error is",
    Metric.TOP1: "the share of top-1 predictions that changed is",
}


def _speed(pair: Pair, fail_above: float | None, fail_unclear: bool) -> Gate | None:
    found = conclusion(pair)
    if found.has_failed_runs:
        return Gate("fail-above", False, "some runs failed or stopped early, so the gate fails.")
    if found.verdict is Verdict.UNCLEAR:
        outcome = "fails" if fail_unclear else "passes"
        message = f"the verdict is unclear, so the gate {outcome}. {found.advice}"
        return Gate("fail-unclear", not fail_unclear, message)
    if (
        found.verdict is Verdict.SLOWER
        and fail_above is not None
        and found.typical_ratio > 1 + fail_above
    ):
        slower, limit = units.share(found.typical_ratio - 1), units.share(fail_above)
        aside = "" if slower == units.share(found.ratio - 1) else f" {found.judged_label}"
        return Gate(
            "fail-above",
            False,
            f"B is {slower} slower{aside}, which is above {limit}, so the gate fails.",
        )
    return None


def _outputs(outputs: OutputCheck, max_error: float) -> Gate | None:
    worst, error = outputs.worst(outputs.metric), outputs.error
    if worst and worst.mismatch and outputs.custom_error is None:
        reason = f"the output {worst.name} {worst.mismatch}"
    elif error is not None and error > max_error:
        what = _ERROR_PHRASES.get(outputs.metric, f"the error by {outputs.metric} is")
        reason = f"{what} {error * 100:.3g}%, which is above {max_error * 100:g}%"
    elif not outputs.is_complete:
        unchecked = outputs.unchecked[0]
        reason = f"the output {unchecked.name} was not checked ({unchecked.why_unchecked})"
    else:
        return None
    return Gate("max-error", False, f"{reason}, so the gate fails.")


def comparison_gates(pair: Pair, limits: Limits) -> list[Gate]:
    """Only those that have something to say."""
    gates = []
    if limits.fail_unclear or limits.fail_above is not None:
        gates.append(_speed(pair, limits.fail_above, limits.fail_unclear))
    if limits.max_error is not None and pair.experiment:
        gates.append(_outputs(pair.experiment.outputs, limits.max_error))
    return [gate for gate in gates if gate]
