"""The conditions of `ortview compare`."""

from typing import NamedTuple

from ortview.comparison.measured import OutputCheck
from ortview.comparison.pair import Pair
from ortview.comparison.verdict import conclusion
from ortview.core import units
from ortview.core.statistics import Verdict


class GateResult(NamedTuple):
    has_failed: bool
    message: str


def _speed(pair: Pair, fail_above: float | None, fail_unclear: bool) -> GateResult | None:
    found = conclusion(pair)
    if found.has_failed_runs:
        return GateResult(True, "some runs failed or stopped early, so the gate fails.")
    if found.verdict is Verdict.UNCLEAR:
        outcome = "fails" if fail_unclear else "passes"
        message = f"the verdict is unclear, so the gate {outcome}. {found.advice}"
        return GateResult(fail_unclear, message)
    if (
        found.verdict is Verdict.SLOWER
        and fail_above is not None
        and found.typical_ratio > 1 + fail_above
    ):
        slower, limit = units.share(found.typical_ratio - 1), units.share(fail_above)
        return GateResult(True, f"B is {slower} slower, which is above {limit}, so the gate fails.")
    return None


def _outputs(outputs: OutputCheck, max_error: float) -> GateResult | None:
    worst, error = outputs.worst(outputs.metric), outputs.error
    if worst and worst.mismatch and outputs.custom_error is None:
        reason = f"the output {worst.name} {worst.mismatch}"
    elif error is not None and error > max_error:
        reason = f"an output differs by {error * 100:.3g}%, which is above {max_error * 100:g}%"
    elif not outputs.is_complete:
        unchecked = outputs.unchecked[0]
        reason = f"the output {unchecked.name} was not checked ({unchecked.why_unchecked})"
    else:
        return None
    return GateResult(True, f"{reason}, so the gate fails.")


def gate_results(
    pair: Pair, fail_above: float | None, fail_unclear: bool, max_error: float | None
) -> list[GateResult]:
    """Of the gates that have something to say."""
    results = []
    if fail_unclear or fail_above is not None:
        results.append(_speed(pair, fail_above, fail_unclear))
    if max_error is not None and pair.experiment:
        results.append(_outputs(pair.experiment.outputs, max_error))
    return [result for result in results if result]
