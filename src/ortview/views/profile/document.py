"""A profile as data: the tables of Python and of `ortview export`, and JSON."""

import math
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import msgspec
import polars as pl

from ortview.analysis.comparison.changes import GROUP_COLUMNS, NODE_COLUMNS, changes, other_delta_us
from ortview.analysis.comparison.measured import Experiment
from ortview.analysis.comparison.pair import Pair
from ortview.analysis.comparison.verdict import changed_findings, conclusion
from ortview.analysis.findings.gates import Gate
from ortview.analysis.findings.hotspot import hot_spot
from ortview.analysis.findings.rules import findings
from ortview.analysis.profile import (
    budget,
    failures,
    join,
    latency,
    memory,
    noise,
    placement,
    rankings,
    roofline,
    sources,
    work,
)
from ortview.analysis.profile import modules as module_tree
from ortview.analysis.profile import threads as pool_use
from ortview.analysis.profile.budget import breakdown, timed_on_device, typical_run
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.latency import generation
from ortview.analysis.profile.layers import layers as all_layers
from ortview.analysis.profile.scope import Scope
from ortview.core.ort import providers as provider_names
from ortview.core.trace import NONE, Notice

# A table has those of these columns that apply to it.
_FIGURES = (
    *("run_time_us", "run_share", "run_host_us", "run_device_us", "nodes", "calls", "self_us"),
    *("device_us", "median_us", "p95_us", "inputs", "outputs", "output_bytes", "harmless"),
    *("cpu_cause", "cpu_reason", "model_node", "opset", "flops", "bytes", "gflops_per_s"),
    *("bound", "of_peak", "run_headroom_us", "source"),
)
SCHEMA = 2
_CONTEXT_BANDS = 8
Document = dict[str, Any]


def _ranking(rows: pl.DataFrame, *identity: str) -> pl.DataFrame:
    figures = [key for key in _FIGURES if key in rows.columns]
    return rows.select(*dict.fromkeys([*identity, *figures]))


def runs(scope: Scope) -> pl.DataFrame:
    return scope.all_runs.select(
        "run",
        "phase",
        pl.col("run").is_in(scope.selected).alias("selected"),
        "start_us",
        "dur_us",
        "calls",
        "shape_group",
        "context",
    )


def calls(scope: Scope) -> pl.DataFrame:
    own = scope.calls
    nodes = catalogue(scope.trace).select("name", "op", "provider", "module")[own["node"]]
    shapes = scope.trace.shapes.select("inputs", "outputs", "output_bytes")[own["shape"]]
    timing = own.select("thread", "depth", "start_us", "dur_us", "self_us", "device_us")
    table = pl.concat([own.select("run", "node"), nodes, timing, shapes], how="horizontal")
    return table.with_columns(
        pl.col("depth").cast(pl.Int32),
        device_us=pl.when(pl.col("provider").is_in(timed_on_device(scope))).then("device_us"),
        used_pool=pl.when(own["pool_state"] != NONE).then(own["pooled"]),
        stalled_us=own["outlier_us"],
    )


def nodes(scope: Scope) -> pl.DataFrame:
    rows = roofline.by_node(scope)
    reasons = [
        placement.cpu_reason(scope, name) if provider == provider_names.CPU else None
        for name, provider in rows.select("name", "provider").iter_rows()
    ]
    rows = rows.with_columns(
        pl.Series("cpu_cause", [reason and reason.cause for reason in reasons], pl.String),
        pl.Series("cpu_reason", [reason and reason.detail for reason in reasons], pl.String),
        *work.model_names(scope, rows["node"]),
        sources.places(scope).gather(rows["node"]).alias("source"),
    )
    return _ranking(rows, "node", "name", "op", "provider", "module", "module_inferred")


def ops(scope: Scope, by_shape: bool = False) -> pl.DataFrame:
    if by_shape:
        return _ranking(rankings.by_shape(scope), "op", "provider", "inputs")
    return _ranking(rankings.by_op(scope), "op", "provider")


def providers(scope: Scope) -> pl.DataFrame:
    return _ranking(rankings.by_provider(scope), "provider")


def modules(scope: Scope, fold: bool = True) -> pl.DataFrame:
    return _ranking(module_tree.by_module(scope, fold), "module", "parent", "depth", "repeats")


def by_source(scope: Scope) -> pl.DataFrame:
    return _ranking(sources.by_source(scope), "source", "function")


def threads(scope: Scope) -> pl.DataFrame:
    found = pool_use.pool(scope)
    return found.threads if found else pl.DataFrame(schema=pool_use.THREAD_COLUMNS)


def memory_by_node(scope: Scope) -> pl.DataFrame:
    sizes = ("in_use_bytes", "held_bytes", "grown_bytes", "output_bytes")
    return memory.by_node(scope).select("node", "name", "op", "provider", *sizes, "run")


def layers(scope: Scope) -> pl.DataFrame:
    return all_layers(scope).drop("node")


EXPORTS: dict[str, Callable[[Scope], pl.DataFrame]] = {
    "calls": calls,
    "nodes": nodes,
    "ops": ops,
    "runs": runs,
    "layers": layers,
    "sources": by_source,
}


def _notices(notices: list[Notice]) -> list[dict[str, str]]:
    return [notice._asdict() for notice in notices]


def _runs(scope: Scope) -> Document:
    timing = latency.latency(scope)
    return {
        "count": int(scope.all_runs["complete"].sum()),
        "selected": scope.selected.tolist(),
        "phases": latency.runs_by_phase(scope),
        "total_us": timing.total_us if timing else 0,
        "median_us": timing.median_us if timing else None,
        "mean_us": timing.mean_us if timing else None,
        "p95_us": timing.p95_us if timing else None,
        "stopped_early": failures.failed_runs(scope)["run"].to_list(),
        "p99_us": timing.p99_us if timing else None,
    }


def _typical_run(scope: Scope) -> Document:
    typical = typical_run(scope)
    return {
        "latency_us": typical.latency_us,
        "runs": typical.runs.tolist(),
        "parts_us": breakdown(scope),
    }


def _threads(scope: Scope) -> Document | None:
    pool = pool_use.pool(scope)
    if pool is None:
        return None
    return {
        "pool_size": pool.size,
        "distribution_us": pool.distribution_us,
        "run_us": pool.own_us,
        "wait_us": pool.wait_us,
        "serial_us": pool.serial_us,
        "tasks": pool.threads["tasks"][1:].to_list(),
        "cores": pool.cores,
    }


def _decoding(scope: Scope) -> Document | None:
    found = generation(scope)
    if found is None:
        return None
    return {
        "prompts": len(found.prompts),
        "prefill_median_us": found.prefill_median_us,
        "steps": len(found.steps),
        "steps_per_second": found.steps_per_second,
        "by_prompt_length": found.by_prompt_length().to_dicts(),
        "by_context": found.by_context(_CONTEXT_BANDS).to_dicts(),
    }


def _limit(scope: Scope) -> Document | None:
    whole = roofline.whole(scope)
    return whole and whole._asdict() | {"of_peak": whole.of_peak}


def _hotspot(scope: Scope) -> Document | None:
    found = hot_spot(scope)
    return found and {
        "op": found.main.op,
        "nodes": found.nodes["name"].to_list(),
        "run_time_us": found.time_us,
        "run_share": found.share,
        "inputs": found.main.inputs,
        "outputs": found.main.outputs,
        "situation": found.explanation.situation.value,
        "source": sources.places(scope)[found.main.node],
        "explanation": found.explanation.sentences,
    }


def summary(scope: Scope, top: int | None = None) -> Document:
    trace, spent, device = scope.trace, budget.budget(scope), budget.device_time(scope)
    return {
        "schema": SCHEMA,
        "file": trace.name,
        "events": trace.events,
        "device_events": len(trace.device),
        "warnings": _notices(join.warnings(scope)),
        "startup_us": latency.startup_us(trace),
        "runs": _runs(scope),
        "budget": {
            key: getattr(spent, key) for key in ("nodes_us", "copies_us", "gaps_us", "outside_us")
        },
        "device": device
        and {key: getattr(device, key) for key in ("tied_us", "startup_us", "unattributed_us")},
        "providers": providers(scope).to_dicts(),
        "ops": ops(scope)[:top].to_dicts(),
        "nodes": nodes(scope)[:top].to_dicts(),
        "slowest": rankings.by_node(scope)["name"][:top].to_list(),
        "layers": layers(scope)[:top].to_dicts(),
        "stalls": noise.outlier_calls(scope).drop("call")[:top].to_dicts(),
        "limit": _limit(scope),
        "threads": _threads(scope),
        "memory": memory.by_provider(scope).to_dicts(),
        "shapes": latency.shape_groups(scope)[:top].to_dicts(),
        "decoding": _decoding(scope),
        "findings": [asdict(finding) for finding in findings(scope)],
        "facts": msgspec.to_builtins(trace.metadata),
        "joined_share": join.joined_share(scope),
        "typical_run": _typical_run(scope),
        "hotspot": _hotspot(scope),
    }


def _experiment(experiment: Experiment | None) -> Document:
    if experiment is None:
        return {"paired": None, "outputs": None}
    timing, outputs = experiment.timing, experiment.outputs
    return {
        "paired": {
            "pairs": timing.pairs,
            "processes": timing.rounds,
            "a": timing.a._asdict(),
            "b": timing.b._asdict(),
            "busy": timing.was_busy,
            "random": outputs.is_seeded,
            "made_up_inputs": experiment.synthetic_inputs,
            "error_metric": outputs.metric,
            "error": outputs.error if outputs.error != math.inf else None,
        },
        "outputs": [output._asdict() for output in outputs.differences],
    }


def comparison(pair: Pair) -> Document:
    found, (came, went) = conclusion(pair), changed_findings(pair)
    return {
        "schema": SCHEMA,
        "verdict": found.verdict.value,
        "a_us": typical_run(pair.a).latency_us,
        "b_us": typical_run(pair.b).latency_us,
        "tail": found.tail and found.tail._asdict(),
        "ratio": found.ratio,
        "ratio_interval": found.interval,
        "typical_ratio": found.typical_ratio,
        "caveats": _notices(found.caveats),
        "advice": found.advice,
        "judged_us": None if pair.experiment else found.judged_us,
        **_experiment(pair.experiment),
        "matched_share": dict(zip("ab", pair.matched_share, strict=True)),
        "rows": changes(pair).select(NODE_COLUMNS).to_dicts(),
        "other_delta_us": other_delta_us(pair),
        **{
            f"by_{by}": changes(pair, by).select(GROUP_COLUMNS).to_dicts()
            for by in ("op", "module", "provider")
        },
        "findings": {"came": list(map(asdict, came)), "went": list(map(asdict, went))},
        **{
            side: {
                "file": name,
                "runs": _runs(scope),
                "warnings": _notices(join.warnings(scope)),
                "typical_run": _typical_run(scope),
            }
            for side, name, scope in zip("ab", pair.names, pair.scopes, strict=True)
        },
    }


def gates(results: list[Gate]) -> Document:
    checks = [
        {
            "id": gate.name,
            "passed": gate.passed,
            "message": gate.message,
            "nodes": [] if gate.nodes is None else gate.nodes["name"].to_list(),
            "evaluated": gate.was_evaluated,
            "session": gate.session,
        }
        for gate in results
    ]
    return {"schema": SCHEMA, "passed": all(gate.passed for gate in results), "checks": checks}
