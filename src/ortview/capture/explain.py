"""Find out what a profile does not say, and store it in the profile."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl
from msgspec.structs import replace

from ortview.analysis.catalogue import ADDED_PREFIX, FUSION_SUFFIX, catalogue
from ortview.analysis.join import exported_modules, join
from ortview.analysis.scope import Scope
from ortview.capture import child, jobs, reasons
from ortview.capture.jobs import Build, Placement
from ortview.capture.settings import Settings
from ortview.core.errors import OrtviewError
from ortview.core.facts import Facts, Reason, as_event
from ortview.core.files import StrPath, whole_file
from ortview.core.trace import Trace
from ortview.model.graph import Graph
from ortview.ort import providers

_PROBE_TIMEOUT_S = 900
_REGISTRY_TIMEOUT_S = 60


def session_facts(
    settings: Settings, build: Build, loaded: list[str], graph: Graph | None
) -> Facts:
    def public(options: dict[str, str]) -> dict[str, str]:
        return {key: reasons.scrubbed(value) for key, value in options.items()}

    return Facts(
        ort_version=build.version,
        requested_providers=list(settings.providers),
        loaded_providers=loaded,
        provider_options={name: public(own) for name, own in settings.providers.items() if own},
        options=public(settings.options),
        model_name=settings.model.name if isinstance(settings.model, Path) else None,
        opsets=graph.opsets if graph else {},
    )


def explained(
    facts: Facts, settings: Settings, build: Build, trace: Trace, graph: Graph | None
) -> Facts:
    """The facts with load errors, reasons and partitions. Only then is a second session made."""
    missing = [name for name in facts.requested_providers if name not in facts.loaded_providers]
    accelerators = list(filter(providers.is_accelerator, facts.loaded_providers))
    nodes = catalogue(trace)
    has_questions = (nodes["provider"] == providers.CPU).any() or nodes["partition"].any()
    probe, log = None, ""
    if set(missing) & set(build.available) or (accelerators and has_questions):
        # If the probe fails, the reasons stay unknown and say so.
        with suppress(OrtviewError):
            probe, log = child.run(jobs.placement, settings, timeout_s=_PROBE_TIMEOUT_S)
    facts = replace(
        facts, load_errors={name: reasons.load_error(name, build, log) for name in missing}
    )
    facts = replace(facts, modules=exported_modules(Scope.of(trace, None, graph)))
    if probe is None or not set(accelerators) & set(probe.loaded):
        return facts
    return replace(
        facts,
        cpu_reasons=_cpu_reasons(trace, graph, accelerators[-1], log),
        partitions=_partitions(nodes.filter("partition"), probe),
    )


def _cpu_nodes(trace: Trace, graph: Graph | None) -> Iterator[tuple[str, reasons.CpuNode]]:
    joined = join(Scope.of(trace, None, graph))
    shape = dict(trace.calls.group_by("node").agg(pl.col("shape").first()).rows())
    on_cpu = trace.nodes.filter(pl.col("provider") == providers.CPU)
    for node, name, op, index in on_cpu.select("node", "name", "op", "index").iter_rows():
        inputs = trace.shapes["inputs"][shape[node]]
        if joined and node in joined.origin:
            origin = joined.graph.nodes[joined.origin[node]]
            domain, opset = origin.domain or "ai.onnx", joined.graph.opset(origin)
            yield name, reasons.CpuNode((origin.name,), origin.op, domain, opset, inputs)
        else:
            bare = re.sub(FUSION_SUFFIX, "", re.sub(ADDED_PREFIX, "", name))
            known_as = ("",) if name == f"{op}_{index}" else (name, bare)
            yield name, reasons.CpuNode(known_as, op, "ai.onnx", None, inputs)


def _cpu_reasons(trace: Trace, graph: Graph | None, provider: str, log: str) -> dict[str, Reason]:
    nodes = dict(_cpu_nodes(trace, graph))
    own = catalogue(trace).filter(pl.col("provider") == provider)
    compiles = providers.compiles(provider) or bool(len(own) and own["partition"].all())
    registry: list[jobs.Kernel] = []
    if nodes and not compiles:
        with suppress(OrtviewError):
            registry = child.run(jobs.registry, timeout_s=_REGISTRY_TIMEOUT_S)[0]
    evidence = reasons.Evidence(provider, log, registry, compiles)
    return {name: evidence.reason(node) for name, node in nodes.items()}


def _partitions(fused: pl.DataFrame, probe: Placement) -> dict[str, list[tuple[str, str]]]:
    """ORT lists a provider's partitions in the order of the counter that ends their names."""
    listed = defaultdict(list)
    for provider, contents in probe.partitions:
        listed[provider].append(contents)
    found = {}
    for name, provider in fused.select("name", "provider").iter_rows():
        counter = re.search(r"_(\d+)$", name)
        if counter and name.startswith(provider) and int(counter[1]) < len(listed[provider]):
            found[name] = listed[provider][int(counter[1])]
    return found


def save_with_facts(profile: Path, facts: Facts, target: StrPath, inputs: list[StrPath]) -> None:
    """The facts go first, where they survive a file that is later cut off."""
    with (
        whole_file(target, inputs) as scratch,
        profile.open("rb") as old,
        scratch.open("wb") as new,
    ):
        opening = old.readline()
        new.write(opening + as_event(facts) + b"," + opening.removeprefix(b"["))
        shutil.copyfileobj(old, new)
