"""Find out what a profile does not say, and store it in the profile."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import NamedTuple

import polars as pl
from msgspec.structs import replace

from ortview.analysis.profile import sources
from ortview.analysis.profile.catalogue import catalogue
from ortview.analysis.profile.join import exported_modules, join
from ortview.analysis.profile.scope import Scope
from ortview.analysis.profile.work import known_work
from ortview.core.errors import OrtviewError
from ortview.core.metadata import Metadata, Reason, SourceLine, as_event
from ortview.core.ort import names, providers
from ortview.core.ort.settings import Settings
from ortview.core.trace import Trace
from ortview.reader.model.graph import Graph
from ortview.recording import child
from ortview.recording.child import as_stored, without_secrets
from ortview.recording.machine import availability
from ortview.recording.machine.availability import Resolved, this_processor
from ortview.recording.model import reasons
from ortview.recording.model.session_process import Model, Partitions, Profiled


class Placement(NamedTuple):
    """What a second session, made with ORT's log on, revealed."""

    loaded: list[str]
    partitions: Partitions
    log: str


def session_metadata(
    model: Model, resolved: Resolved, raw: Profiled, graph: Graph | None
) -> Metadata:
    settings = resolved.settings
    return Metadata(
        ort_version=raw.ort_version,
        requested_providers=resolved.requested,
        loaded_providers=raw.loaded,
        load_errors=without_secrets(resolved.missing, settings),
        provider_options={name: as_stored(own) for name, own in settings.providers.items() if own},
        plugins={
            name: plugin.module or PurePath(plugin.library or "").name
            for name, plugin in settings.plugins.items()
        },
        options=settings.described() | as_stored(settings.config),
        model_name=model.name if isinstance(model, Path) else None,
        model_sha256=graph.sha256 if graph else None,
        opsets=graph.opsets if graph else {},
        weights_as_inputs=graph.weights_as_inputs if graph else 0,
        recorded_at=datetime.now(UTC).isoformat(timespec="seconds"),
        origin_unix_ns=raw.origin_unix_ns,
        processor=this_processor(),
    )


def with_model(metadata: Metadata, trace: Trace, graph: Graph | None) -> Metadata:
    """Store what the model adds to the profile's nodes, so that the file no longer needs it."""
    scope, name_of = Scope.of(trace, None, graph), trace.nodes["name"].to_list()
    lines = {name_of[node]: stack[-1] for node, stack in sources.stacks(scope).items()}
    return replace(
        metadata,
        modules=exported_modules(scope),
        work={name_of[node]: own for node, own in known_work(scope).items()},
        sources={name: SourceLine(one.file, one.line, one.function) for name, one in lines.items()},
        producers={
            name_of[node]: [name_of[other] for other in others]
            for node, others in (sources.producers(scope) or {}).items()
            if others
        },
    )


def explained(
    metadata: Metadata,
    trace: Trace,
    graph: Graph | None,
    settings: Settings,
    ask_ort: Callable[[], Placement],
) -> Metadata:
    """Add load errors, reasons and partitions. Only for those is `ask_ort` called."""
    metadata = with_model(metadata, trace, graph)
    dropped = [
        name
        for name in metadata.requested_providers
        if name not in metadata.loaded_providers and name not in metadata.load_errors
    ]
    accelerators = list(filter(providers.is_accelerator, metadata.loaded_providers))
    nodes = catalogue(trace)
    has_questions = (nodes["provider"] == providers.CPU).any() or nodes["partition"].any()
    if not dropped and not (accelerators and has_questions):
        return metadata

    placement = Placement([], [], "")
    with suppress(OrtviewError):  # the reasons then stay unknown, and the views say so
        placement = ask_ort()
    errors = {name: reasons.load_error(name, placement.log) for name in dropped}
    metadata = replace(
        metadata, load_errors=metadata.load_errors | without_secrets(errors, settings)
    )
    if not set(accelerators) & set(placement.loaded):
        return metadata
    return replace(
        metadata,
        cpu_reasons=_cpu_reasons(trace, graph, accelerators[-1], placement.log),
        partitions=partition_contents(nodes.filter("partition"), placement.partitions),
    )


def _cpu_nodes(trace: Trace, graph: Graph | None) -> Iterator[tuple[str, reasons.CpuNode]]:
    joined = join(Scope.of(trace, None, graph))
    shape = dict(trace.calls.group_by("node").agg(pl.col("shape").first()).rows())
    on_cpu = trace.nodes.filter(pl.col("provider") == providers.CPU)
    for node, name, op, index in on_cpu.select("node", "name", "op", "index").iter_rows():
        inputs = trace.shapes["inputs"][shape[node]]
        if joined and (origin := joined.main_node(node)):
            domain, opset = origin.domain or "ai.onnx", joined.graph.opset(origin)
            yield name, reasons.CpuNode((origin.name,), origin.op, domain, opset, inputs)
        elif name == names.for_unnamed(op, index):
            yield name, reasons.CpuNode(("",), op, "ai.onnx", None, inputs)
        else:
            known_as = name, names.without_optimiser_marks(name)
            yield name, reasons.CpuNode(known_as, op, "ai.onnx", None, inputs)


def _cpu_reasons(trace: Trace, graph: Graph | None, provider: str, log: str) -> dict[str, Reason]:
    nodes = dict(_cpu_nodes(trace, graph))
    own = catalogue(trace).filter(pl.col("provider") == provider)
    compiles = providers.about(provider).compiles or (len(own) > 0 and own["partition"].all())
    registry: list[availability.Kernel] = []
    if nodes and not compiles:
        with suppress(OrtviewError):
            registry = child.ask(availability.registry)
    evidence = reasons.Evidence(provider, log, registry, compiles)
    return {name: evidence.reason(node) for name, node in nodes.items()}


def partition_contents(fused: pl.DataFrame, listed: Partitions) -> dict[str, list[tuple[str, str]]]:
    """ORT lists partitions in the order of the counter that ends their names. It lists the single
    nodes of the other providers among them, and those do not count."""
    fusing = set(fused["provider"])
    counted = [(provider, contents) for provider, contents in listed if provider in fusing]
    found = {}
    for name, provider in fused.select("name", "provider").iter_rows():
        number = names.partition_counter(name, provider)
        if number is not None and number < len(counted) and counted[number][0] == provider:
            found[name] = counted[number][1]
    return found


def copy_with_metadata(profile: Path, metadata: Metadata, copy: Path) -> None:
    """Copy a profile with its metadata first, where that survives a file that is later cut off."""
    with profile.open("rb") as old, copy.open("wb") as new:
        opening = old.readline()
        new.write(opening + as_event(metadata) + b"," + opening.removeprefix(b"["))
        shutil.copyfileobj(old, new)
