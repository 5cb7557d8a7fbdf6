"""Profile a model from start to end."""

import dataclasses
import statistics
import tempfile
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ortview.capture import child, explain, jobs
from ortview.capture.inputs import Given, make_inputs
from ortview.capture.settings import Settings
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, check_target
from ortview.core.trace import Notice, Trace
from ortview.model.graph import Graph
from ortview.reader.damage import ORT_EVENT_LIMIT
from ortview.reader.read import read

# Fence events and inlined functions can make this many events of one node.
_MOST_EVENTS_A_NODE = 30
_HEADROOM = 0.95


def _fitting_runs(
    settings: Settings, graph: Graph, feeds: jobs.Feeds, wanted: int, limit: int
) -> int:
    """How many runs stay under the event limit. Where in doubt, profile one and count."""
    has_subgraphs = any("(graph)" in node.attributes.values() for node in graph.nodes)
    if not has_subgraphs and (len(graph.nodes) + 1) * _MOST_EVENTS_A_NODE * wanted < limit:
        return wanted
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        trial = read([child.run(jobs.profiled, settings, feeds, 1, Path(folder))[0].path])
    events = max(trial.events - len(trial.startup) - len(trial.device), 1)
    return max(min(wanted, int(limit * _HEADROOM) // events), 1)


def record(
    settings: Settings,
    graph: Graph,
    given: Given,
    dims: Mapping[str, int] | None,
    *,
    warmup: int,
    repeat: int,
    output: StrPath | None,
    progress: child.Progress | None = None,
    event_limit: int = ORT_EVENT_LIMIT,
) -> Trace:
    if repeat < 1 or warmup < 0:
        raise OrtviewError("Record at least one run, after zero or more warm-up runs.")
    sources = [source for source in (settings.model, given) if isinstance(source, str | Path)]
    if output is not None:
        check_target(output, sources)
    feeds, assumed_dims = make_inputs(graph, given, dims)
    runs = _fitting_runs(settings, graph, feeds, warmup + repeat, event_limit)
    notices = []
    if runs < warmup + repeat:
        warmup = min(warmup, runs // 2)
        message = f"Recorded {units.count(runs - warmup, 'run')}, not {repeat:,}"
        notices.append(
            Notice("fewer-runs", f"{message}, to stay under ONNX Runtime's event limit.")
        )
    (_, unprofiled_us), _ = child.run(
        jobs.timed, settings, feeds, warmup, runs - warmup, progress=progress
    )
    with tempfile.TemporaryDirectory(prefix="ortview-") as folder:
        raw, _ = child.run(jobs.profiled, settings, feeds, runs, Path(folder), progress=progress)
        trace = read([raw.path])
        if progress:
            progress("finding out why nodes ran where they did")
        facts = replace(
            explain.session_facts(settings, raw.build, raw.loaded, graph),
            inputs={
                name: f"{a.dtype.name}{list(a.shape)}".replace(" ", "") for name, a in feeds.items()
            },
            assumed_dims=assumed_dims,
            warmup_runs=warmup,
            unprofiled_median_us=round(statistics.median(unprofiled_us), 1),
        )
        facts = explain.explained(facts, settings, raw.build, trace, graph)
        target = Path(folder, "with-facts.json") if output is None else Path(output).expanduser()
        explain.save_with_facts(raw.path, facts, target, list(sources))
        trace = read([target])
    trace = dataclasses.replace(trace, warnings=(*trace.warnings, *notices))
    return trace if output else dataclasses.replace(trace, name=graph.name, paths=())
