"""Rules about first runs, and about the session as a whole."""

import numpy as np
import polars as pl

from ortview.analysis.findings.finding import (
    NO_SHAPES,
    Diagnosis,
    NotEvaluated,
    Outcome,
    Remedy,
    on_provider,
    op_names,
    per_run,
    sentences,
)
from ortview.analysis.profile import placement, rankings
from ortview.analysis.profile.latency import generation, has_start, startup_us
from ortview.analysis.profile.phases import WARM_UP_RATIO, Phase, in_phase
from ortview.analysis.profile.scope import Scope
from ortview.analysis.profile.slow_runs import extra_time_by_node, first_runs_of_shapes, repeats_of
from ortview.core import units
from ortview.core.ort import providers
from ortview.core.ort.names import display_name
from ortview.core.ort.settings import Settings

_NEW_SHAPE_RATIO = 3
# Any run can lose a scheduler's slice; a search or a rebuild takes far longer.
_LEAST_NEW_SHAPE_US = 1_000
_FEWEST_NEW_SHAPES, _MOSTLY_NEW = 4, 0.8
# A launch takes tens of microseconds.
_LONGEST_LAUNCH_US = 2_000
_SLOW_STARTUP_US = 2e6
_CONTEXT_MODEL = {
    "ep.context_enable": "1",
    "ep.context_file_path": "compiled.onnx",
    "ep.context_embed_mode": "1",
}
_FEWEST_SAMPLES = 2
_LONG_SEARCH_US = 100_000
_SEARCH = "probably cuDNN searching for convolution algorithms"


def _where_it_went(nodes: pl.DataFrame) -> str:
    if nodes.is_empty():
        return ""
    by_op = nodes.group_by("op", maintain_order=True).agg(pl.col("extra_us").sum())
    by_op = by_op.sort("extra_us", descending=True, maintain_order=True)
    costs = [f"{display_name(op)} ({units.duration(time_us)})" for op, time_us in by_op.iter_rows()]
    return f"Most of the extra time went to {units.listing(costs)}."


def _warm_up_cause(scope: Scope, nodes: pl.DataFrame, extra_us: float) -> tuple[str, Remedy]:
    warming = Remedy("Run each input shape a few times at start-up, before you time or serve it.")
    provider = nodes["provider"][0] if len(nodes) else next(iter(placement.accelerators(scope)), "")
    record = providers.about(provider or providers.CPU)
    if record.compiles and extra_us >= _SLOW_STARTUP_US:
        name = providers.short(provider)
        return f"That is probably {name} building its engine.", _startup_remedy(scope)
    if _is_search(nodes, extra_us):
        advice = "Warm each shape at start-up. A quicker search may choose slower algorithms:"
        remedy = Remedy(advice, on_provider(scope, provider, record.quick_new_shapes))
        return "", remedy
    return f"A first run also {record.first_run}.", warming


def _is_search(nodes: pl.DataFrame, extra_us: float) -> bool:
    if nodes.is_empty() or not providers.about(nodes["provider"][0]).quick_new_shapes:
        return False
    return "Conv" in nodes["op"][0] and extra_us >= _LONG_SEARCH_US


def _only_a_cold_run(scope: Scope) -> Diagnosis:
    slow = rankings.by_node(scope).filter(pl.col("median_us") > _LONGEST_LAUNCH_US)
    slow = slow.sort("run_host_us", descending=True, maintain_order=True)
    slow = slow.filter(pl.col("op").str.contains("Conv"))
    slow_us = float(slow["run_host_us"].sum())
    title = "The file has only a first run, so its times are probably too high"
    if not _is_search(slow, slow_us):
        cause, remedy = _warm_up_cause(scope, slow.clear(), 0)
        return Diagnosis("note", title, remedy, cause)
    _, remedy = _warm_up_cause(scope, slow, slow_us)
    title = f"The file has only a first run, and {units.duration(slow_us)} of it is {_SEARCH}"
    detail = (
        f"{op_names(slow)} took far longer on the host than a launch. Later runs do not search."
    )
    return Diagnosis("note", title, remedy, detail, slow_us, slow)


def warm_up(scope: Scope) -> Outcome:
    runs = scope.all_runs
    if runs["complete"].sum() == 1 and runs["calls"][0] and has_start(scope.trace):
        return _only_a_cold_run(scope)
    first_runs = runs.filter(in_phase(Phase.WARM_UP))
    if generation(scope):  # a prompt is no slow step
        first_runs = first_runs.filter(shape_group=runs["shape_group"][0])
    later = repeats_of(scope, first_runs["run"].to_numpy())
    if generation(scope):
        later = later.filter(shape_group=runs["shape_group"][0])
    is_new_shape = _slow_new_shapes(scope)["run"].is_in(first_runs["run"].implode()).any()
    if first_runs.is_empty() or later.is_empty() or is_new_shape:
        return None
    steady_us = float(np.median(later["dur_us"]))
    # A recording calls its first runs warm-up whether or not they were slow.
    slow = np.flatnonzero(first_runs["dur_us"].to_numpy() > WARM_UP_RATIO * steady_us)
    if not len(slow):
        return None
    first_runs = first_runs.head(slow[-1] + 1)
    first_us = first_runs["dur_us"].to_numpy()
    nodes = extra_time_by_node(scope, first_runs["run"].to_numpy(), later["run"].to_numpy())
    took = f"The first run took {units.duration(first_us[0])}"
    if len(first_runs) > 1:
        took = f"The first {len(first_runs)} runs took up to {units.duration(first_us.max())}"
    once_us = float((first_us - steady_us).sum())
    cause, remedy = _warm_up_cause(scope, nodes, once_us)
    title = f"{took}, and later runs take {units.duration(steady_us)}"
    if _is_search(nodes, once_us):
        title += f". The difference is {_SEARCH}"
    return Diagnosis(
        "note",
        title,
        remedy,
        detail=sentences(_where_it_went(nodes), cause),
        once_us=once_us,
        cost_us=max(float(first_us.mean()) - steady_us, 0),
        nodes=nodes,
        run=int(first_us.argmax()),
    )


def _slow_new_shapes(scope: Scope) -> pl.DataFrame:
    first_us, repeat_us = pl.col("dur_us"), pl.col("repeat_us")
    return first_runs_of_shapes(scope).filter(
        first_us > _NEW_SHAPE_RATIO * repeat_us, first_us - repeat_us >= _LEAST_NEW_SHAPE_US
    )


def _new_shape_remedy(scope: Scope) -> Remedy:
    if not placement.accelerators(scope):  # padding would cost a CPU more than it saves
        return Remedy("Run your largest input once at start-up, so that its memory is allocated.")
    advice = "Round the input sizes up to a few shapes, and run each once at start-up."
    for provider in rankings.by_provider(scope)["provider"]:
        record = providers.about(provider)
        if record.keeps_one_shape:
            return Remedy(
                f"Pad every input to one shape. {providers.short(provider)} compiles again at "
                "each change of shape, so warming several shapes does not help."
            )
        if record.new_shape_advice:
            return Remedy(sentences(advice, record.new_shape_advice))
        if record.quick_new_shapes:
            return Remedy(advice, on_provider(scope, provider, record.quick_new_shapes))
    return Remedy(advice)


def _searching_in_every_run(scope: Scope) -> Diagnosis | None:
    """Recognise a search in every run by launches or partitions that take far too long."""
    shapes, runs = scope.runs["shape_group"].n_unique(), len(scope.runs)
    if runs < _FEWEST_NEW_SHAPES or shapes < _MOSTLY_NEW * runs:
        return None
    seen = rankings.by_provider(scope)["provider"]
    searching = [name for name in seen if providers.about(name).quick_new_shapes]
    rebuilding = [name for name in seen if providers.about(name).new_shape_advice]
    is_search = pl.col("op").str.contains("Conv") & (pl.col("median_us") > _LONGEST_LAUNCH_US)
    is_build = pl.col("partition") & (pl.col("median_us") > _SLOW_STARTUP_US)
    provider = pl.col("provider")
    nodes = rankings.by_node(scope).filter(
        (provider.is_in(searching) & is_search) | (provider.is_in(rebuilding) & is_build)
    )
    if nodes.is_empty():
        return None
    cost_us, call_us = float(nodes["run_host_us"].sum()), float(np.median(nodes["median_us"]))
    work = "rebuilds the engine" if nodes["partition"].any() else "searches for Conv algorithms"
    return Diagnosis(
        "warning",
        f"Nearly every run has a new input shape and probably {work}, which costs "
        f"{per_run(cost_us)}",
        _new_shape_remedy(scope),
        f"{runs} runs have {shapes} shapes. {op_names(nodes)} takes {units.duration(call_us)} on "
        "the host, far longer than a launch.",
        cost_us,
        nodes,
    )


def _compiling_at_each_change(scope: Scope) -> Diagnosis | None:
    compiling = [
        name for name in placement.accelerators(scope) if providers.about(name).keeps_one_shape
    ]
    runs = scope.all_runs.filter("complete")
    runs = runs.with_columns(is_change=pl.col("shape_group").diff() != 0)
    changed, same = runs.filter("is_change"), runs.filter(~pl.col("is_change"))
    if not compiling or len(changed) < _FEWEST_SAMPLES:
        return None
    changed_us = float(np.median(changed["dur_us"]))
    same_us = float(np.median(same["dur_us"])) if len(same) else 0
    if changed_us < (_NEW_SHAPE_RATIO * same_us or _SLOW_STARTUP_US):
        return None
    detail = f"The shape changed before {len(changed)} of {len(runs)} runs."
    if len(same):
        detail += f" A run with the same shape as the one before takes {units.duration(same_us)}."
    return Diagnosis(
        "warning",
        f"{providers.short(compiling[0])} compiles the model again whenever the input shape "
        f"changes, and such a run takes {units.duration(changed_us)}",
        _new_shape_remedy(scope),
        detail,
        changed_us - same_us,
        run=changed["run"][0],
    )


def new_shape(scope: Scope) -> Outcome:
    if not scope.trace.has_shapes:
        return NO_SHAPES
    if compiling := _compiling_at_each_change(scope):
        return compiling
    slow = _slow_new_shapes(scope)
    if slow.is_empty():
        return _searching_in_every_run(scope)
    extra_us = (slow["dur_us"] - slow["repeat_us"]).to_numpy()
    run, first_us, repeat_us = slow.select("run", "dur_us", "repeat_us").row(int(extra_us.argmax()))
    worst = np.array([run])
    nodes = extra_time_by_node(scope, worst, repeats_of(scope, worst)["run"].to_numpy())
    example = (
        f"Run {run} took {units.duration(first_us)}, and later runs of its shape took "
        f"{units.duration(repeat_us)}."
    )
    # Among many shapes, a few first runs are slow by chance.
    repeated = len(first_runs_of_shapes(scope))
    is_pattern = len(slow) >= max(_FEWEST_SAMPLES, repeated / 2)
    if not is_pattern and repeated > 1 and not placement.accelerators(scope):
        return None
    return Diagnosis(
        "warning" if is_pattern else "note",
        f"The first run of a new input shape took {units.duration(extra_us.mean())} longer than "
        f"later runs, for {len(slow)} of {units.count(repeated, 'shape')}",
        _new_shape_remedy(scope),
        detail=sentences(example, _where_it_went(nodes)),
        cost_us=float(extra_us.mean()),
        nodes=nodes,
        run=run,
    )


def _startup_remedy(scope: Scope) -> Remedy:
    partitions = rankings.by_node(scope).filter("partition")
    if partitions.is_empty():
        advice = "Save the optimised model once, and load the saved model afterwards:"
        return Remedy(advice, Settings(optimized_model_path="optimised.onnx"))
    provider = partitions["provider"][0]
    cache, metadata = providers.about(provider).compile_cache, scope.trace.metadata
    if cache and not (metadata and provider in metadata.plugins):
        advice = f"Cache what {providers.short(provider)} builds, so that the next start reuses it:"
        return Remedy(advice, on_provider(scope, provider, cache))
    return Remedy(
        "If the provider can, save its compiled model once, and load the saved model afterwards:",
        Settings(config=_CONTEXT_MODEL),
    )


def slow_startup(scope: Scope) -> Outcome:
    if scope.trace.startup.is_empty():
        return NotEvaluated("the file does not cover the session's start")
    time_us = startup_us(scope.trace)
    if time_us < _SLOW_STARTUP_US:
        return None
    return Diagnosis(
        "note",
        f"Loading and initialising the session took {units.duration(time_us)}",
        _startup_remedy(scope),
        detail="This happens once per session, and is not part of any run.",
        once_us=time_us,
    )
