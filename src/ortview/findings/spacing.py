"""Rules about how runs lie in time."""

from ortview.analysis import placement, spacing, threads
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, Outcome
from ortview.findings.remedy import Remedy
from ortview.ort.settings import Settings

_CLEARLY_SLOWER = 1.5
# Overlap that gets so many more runs done is a trade, and no fault.
_WORTH_THE_WAIT = 1.5
_LEAST_IDLE_COST_US = 1_000


def overlapping_runs(scope: Scope) -> Outcome:
    found = spacing.overlap(scope)
    if found is None or found.median_us < _CLEARLY_SLOWER * found.alone_us or not found.alone_us:
        return None
    alone_per_s = 1e6 / found.alone_us
    alone = units.duration(found.alone_us)
    detail = (
        f"Up to {found.most_at_once} runs executed at once, and completed "
        f"{units.number(found.runs_per_s)} runs per second. One at a time would complete "
        f"{units.number(alone_per_s)}."
    )
    if not found.is_alone_measured:
        alone = f"about {alone}"
        detail += " Too few runs were alone, so that is estimated from each node's faster calls."
    remedy = Remedy("Queue the runs, or batch their inputs.")
    if (threads.pool_size(scope) or 1) > 1:
        remedy = Remedy("Queue or batch the runs, or give each fewer threads:", Settings(threads=1))
    return Diagnosis(
        "note" if found.runs_per_s >= _WORTH_THE_WAIT * alone_per_s else "warning",
        f"Runs that overlap take {units.duration(found.median_us)}, but a run alone takes {alone}",
        remedy,
        detail,
        cost_us=found.median_us - found.alone_us,
        run=int(found.runs[len(found.runs) // 2]),
    )


def slow_after_idle(scope: Scope) -> Outcome:
    found = spacing.pauses(scope)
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
