"""Rules about the inside of compiled partitions."""

import polars as pl

from ortview.analysis import hotspots
from ortview.analysis.layers import typical_layers
from ortview.analysis.scope import Scope
from ortview.analysis.typical_run import share_of_run
from ortview.core import units
from ortview.findings.finding import Diagnosis, Outcome, op_names, per_run, severity_of
from ortview.findings.remedy import Remedy, on_provider
from ortview.ort import providers

_NOTICEABLE = 0.1
_MOST = 0.5


def _costly(scope: Scope, which: pl.Expr, subject: str, remedy: Remedy, detail: str) -> Outcome:
    if scope.trace.layers.is_empty():
        return None
    every = typical_layers(scope)
    found = every.filter(which)
    cost_us, all_us = float(found["run_time_us"].sum()), float(every["run_time_us"].sum())
    if not cost_us or cost_us < _NOTICEABLE * all_us:
        return None
    title = f"{subject} take {per_run(cost_us)} ({units.share(share_of_run(scope, cost_us))})"
    evidence = f"The time is in {op_names(found)}. {detail}"
    return Diagnosis(severity_of(cost_us), title, remedy, evidence, cost_us, found)


def layer_copies(scope: Scope) -> Outcome:
    advice = "Keep neighbouring ops in one precision, and give the input in the first op's layout."
    detail = "They only change a tensor's layout or precision."
    return _costly(scope, pl.col("is_copy"), "Copies inside partitions", Remedy(advice), detail)


def fp32_layers(scope: Scope) -> Outcome:
    precision, is_work = pl.col("precision"), ~pl.col("is_copy")
    is_known = is_work & (precision != "")
    mostly_smaller = (precision.filter(is_known) != "fp32").mean() > _MOST
    return _costly(
        scope,
        is_work & (precision == "fp32") & mostly_smaller,
        "Layers left in fp32",
        Remedy("Quantise or convert those nodes too, where accuracy allows."),
        "Most other layers are in a smaller type.",
    )


def reference_kernels(scope: Scope) -> Outcome:
    return _costly(
        scope,
        pl.col("kernel").str.starts_with("ref"),
        "OpenVINO's unoptimised kernels",
        Remedy("Try fixed shapes, floats for integer tensors, or a newer OpenVINO."),
        "It has no fast kernel for their types or shapes.",
    )


def _way_inside(scope: Scope, provider: str) -> Remedy | None:
    record = providers.about(provider)
    if record.layers_advice is None:
        return None
    options = {**record.layer_switch, **(record.compile_cache if record.layers_steps else {})}
    change = on_provider(scope, provider, options) if options else None
    return Remedy(record.layers_advice, change, command=" && ".join(record.layers_steps))


def opaque_partition(scope: Scope) -> Outcome:
    has_layers = pl.col("node").is_in(scope.trace.layers["node"].implode())
    opaque = hotspots.by_node(scope).filter("partition", ~has_layers)
    share = float(opaque["run_share"].sum())
    if share < _MOST or not (remedy := _way_inside(scope, opaque["provider"][0])):
        return None
    title = (
        f"{units.share(share)} of the run is inside "
        f"{units.count(len(opaque), providers.short(opaque['provider'][0]) + ' partition')}, "
        "whose layers the file does not show"
    )
    return Diagnosis("note", title, remedy, nodes=opaque)
