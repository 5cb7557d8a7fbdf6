"""Rules about whole runs and the session."""

import numpy as np
import polars as pl

from ortview.analysis import hotspots, memory, outliers
from ortview.analysis.budget import budget, providers_seen
from ortview.analysis.latency import is_noisy, latency, noise, startup_us
from ortview.analysis.parts import GAPS
from ortview.analysis.phases import WARM_UP, WARM_UP_RATIO
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, a_run, op_names, severity_of
from ortview.ort import providers

_NEW_SHAPE_RATIO = 3
# Any run can lose a scheduler's slice; a search or a rebuild takes far longer.
_LEAST_NEW_SHAPE_US = 1_000
_TINY_NODE_US = 10
_MANY_GAPS = 0.2
_SLOW_STARTUP_US = 2e6
_FEWEST_GROWING_RUNS = 3


def _uses(scope: Scope, provider: str) -> bool:
    return provider in map(providers.key, providers_seen(scope))


def _paid_by(nodes: pl.DataFrame) -> str:
    return f"Most of the extra time went to {op_names(nodes)}." if len(nodes) else ""


def warm_up(scope: Scope) -> Diagnosis | None:
    runs, advice = scope.all_runs, "Run each input shape a few times before you time it."
    if runs["complete"].sum() == 1 and runs["calls"][0]:
        title = "The only run is a cold one, so its times are probably too high"
        return Diagnosis("note", title, advice, detail="A first run also allocates and compiles.")
    warm = runs.filter(pl.col("phase") == WARM_UP)
    later = outliers.repeats_of(scope, warm["run"].to_numpy())
    if (
        warm.is_empty()
        or later.is_empty()
        or _slow_sights(scope)["run"].is_in(warm["run"].implode()).any()
    ):
        return None
    warm_us, steady_us = warm["dur_us"].to_numpy(), float(np.median(later["dur_us"]))
    # A recording calls its first runs warm-up whether or not they were slow.
    slow = np.flatnonzero(warm_us > WARM_UP_RATIO * steady_us)
    if not len(slow):
        return None
    warm, warm_us = warm.head(slow[-1] + 1), warm_us[: slow[-1] + 1]
    nodes = outliers.who_paid(scope, warm["run"].to_numpy(), later["run"].to_numpy())
    took = f"The first run took {units.duration(warm_us[0])}"
    if len(warm) > 1:
        took = f"The first {len(warm)} runs took up to {units.duration(warm_us.max())}"
    return Diagnosis(
        "note",
        f"{took}, against {units.duration(steady_us)} once warm",
        advice,
        detail=_paid_by(nodes),
        cost_us=max(float(warm_us.mean()) - steady_us, 0),
        nodes=nodes,
        run=int(warm_us.argmax()),
    )


def _slow_sights(scope: Scope) -> pl.DataFrame:
    first_us, repeat_us = pl.col("dur_us"), pl.col("repeat_us")
    return outliers.first_sights(scope).filter(
        first_us > _NEW_SHAPE_RATIO * repeat_us, first_us - repeat_us >= _LEAST_NEW_SHAPE_US
    )


def new_shape(scope: Scope) -> Diagnosis | None:
    slow = _slow_sights(scope)
    if slow.is_empty():
        return None
    extra_us = (slow["dur_us"] - slow["repeat_us"]).to_numpy()
    worst = slow.row(int(extra_us.argmax()), named=True)
    run = np.array([worst["run"]])
    nodes = outliers.who_paid(scope, run, outliers.repeats_of(scope, run)["run"].to_numpy())
    advice, code = "Pad or bucket inputs to a few shapes, and warm each one.", ""
    if _uses(scope, "tensorrt"):
        advice += " Give TensorRT their range with trt_profile_min_shapes, _opt_ and _max_."
    elif _uses(scope, "cuda"):
        code = 'providers = [("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"})]'
    return Diagnosis(
        "warning",
        f"The first run of a new input shape takes {units.duration(extra_us.mean())} longer than "
        f"its repeats ({units.count(len(slow), 'shape')})",
        advice,
        code=(code,) if code else (),
        detail=f"Run {worst['run']} took {units.duration(worst['dur_us'])}, and its repeats "
        f"{units.duration(worst['repeat_us'])}. {_paid_by(nodes)}".strip(),
        cost_us=float(extra_us.mean()),
        nodes=nodes,
        run=worst["run"],
    )


def noisy(scope: Scope) -> Diagnosis | None:
    ratio = noise(scope)
    if ratio is None or not is_noisy(scope):
        return None
    cost_us = float(hotspots.by_node(scope)["per_run_us"].sum()) * (1 - 1 / ratio)
    return Diagnosis(
        severity_of(cost_us),
        f"Node times vary widely between equal runs, probably from other work: {a_run(cost_us)}",
        "Record again on a quiet machine.",
        detail=f"Nodes take {units.times(ratio)} their lower-quartile time on average. On a quiet "
        "machine that stays well under 1.5×.",
        cost_us=cost_us,
        run=int(scope.selected[scope.runs["dur_us"].to_numpy().argmax()]),
    )


def profiler_overhead(scope: Scope) -> Diagnosis | None:
    nodes, spent = hotspots.by_node(scope), budget(scope)
    if nodes.is_empty() or spent.gaps_us <= _MANY_GAPS * spent.total_us:
        return None
    node_us, gaps_us = float(np.median(nodes["median_us"])), spent.gaps_us / len(scope.runs)
    if node_us >= _TINY_NODE_US:
        return None
    facts, timing = scope.trace.facts, latency(scope)
    advice = "Time it with profiling off, as `ortview record` does."
    if facts and facts.unprofiled_median_us and timing:
        advice = f"Quote the unprofiled latency, {units.duration(facts.unprofiled_median_us)}."
    return Diagnosis(
        "note",
        f"The profiler itself probably makes up much of the {GAPS} between nodes: {a_run(gaps_us)}",
        advice,
        detail=f"The median node takes {units.duration(node_us)}, about as long as recording it. "
        "That cannot be subtracted exactly.",
        cost_us=gaps_us,
    )


def slow_startup(scope: Scope) -> Diagnosis | None:
    time_us = startup_us(scope.trace)
    if time_us < _SLOW_STARTUP_US:
        return None
    advice = "Save the optimised model once, and load that one from then on:"
    code = 'options.optimized_model_filepath = "optimised.onnx"'
    if _uses(scope, "tensorrt"):
        advice = "Keep TensorRT's engines between sessions:"
        code = 'providers = [("TensorrtExecutionProvider", {"trt_engine_cache_enable": "1"})]'
    elif hotspots.by_node(scope)["partition"].any():
        advice = "If the provider can, save its compiled model, and load that one from then on:"
        code = 'options.add_session_config_entry("ep.context_enable", "1")'
    return Diagnosis(
        "note",
        f"Loading and initialising the session took {units.duration(time_us)}",
        advice,
        code=(code,),
        detail="It is paid once a session, and is in no run's time.",
    )


def arena_growth(scope: Scope) -> Diagnosis | None:
    if memory.most_growths(scope.trace) < _FEWEST_GROWING_RUNS:
        return None
    growing = memory.late_growth(scope.trace)
    if growing["run"].n_unique() < _FEWEST_GROWING_RUNS:
        return None
    calls = memory.arena_growth(scope.trace).filter(pl.col("run").is_in(growing["run"].implode()))
    arena = "cpu:0" if growing["provider"][0] == providers.CPU else "gpu:0"
    risen_bytes = int(growing["risen_bytes"].sum())
    return Diagnosis(
        "warning",
        f"The memory arena keeps growing on unchanged shapes: {units.size(risen_bytes)} "
        f"over {growing['run'].n_unique()} runs",
        "Check whether you keep earlier outputs, which pin it. To return memory after each run:",
        code=(
            "run_options = onnxruntime.RunOptions()",
            f'run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "{arena}")',
            "session.run(None, feeds, run_options)",
        ),
        detail=f"It reached {units.size(growing['held_bytes'].to_numpy().max())}.",
        nodes=calls.unique("node", keep="first", maintain_order=True),
        run=int(calls["run"][0] if len(calls) else growing["run"][-1]),
    )
