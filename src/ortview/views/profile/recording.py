"""How a profile was recorded."""

from collections import defaultdict

from ortview.analysis.profile import join, latency, threads
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.metadata import Metadata
from ortview.core.ort import providers
from ortview.render.blocks import Block, Heading, Phrases, figure

_MOST_INPUTS = 8
_LARGEST_CHANCE_SHARE = 0.25


def _pairs(values: dict[str, str] | dict[str, int]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def _overhead(share: float) -> str:
    if share < -_LARGEST_CHANCE_SHARE:
        return (
            "an unknown amount: the unprofiled runs were slower, so the machine was probably busy"
        )
    return units.share(share) if share > 0 else "nothing measurable"


def assumptions(dims: dict[str, int], values: dict[str, str]) -> str:
    """List the synthetic inputs, as in `batch=1; ids and mask: 1; image: random 0.05 to 1`."""
    inputs_by_value = defaultdict(list)
    for name, value in values.items():
        inputs_by_value[value].append(name)
    listed = [f"{units.listing(names, 4)}: {value}" for value, names in inputs_by_value.items()]
    return "; ".join(filter(None, [_pairs(dims), *listed]))


def _inputs(metadata: Metadata) -> str:
    text = _pairs(dict(list(metadata.inputs.items())[:_MOST_INPUTS]))
    return f"{text}, …" if len(metadata.inputs) > _MOST_INPUTS else text


def _further_metadata(metadata: Metadata) -> dict[str, str | None]:
    stated = {
        "recorded": metadata.recorded_at,
        "model hash": (metadata.model_sha256 or "")[:12],
        "opsets": _pairs(metadata.opsets),
        "options": _pairs(metadata.options),
        "plugins": ", ".join(metadata.plugins.values()),
        "processor": metadata.processor.description if metadata.processor else None,
    }
    if metadata.run_times:
        wall, cpu = map(units.duration, (metadata.run_times.wall_us, metadata.run_times.cpu_us))
        stated["CPU time"] = f"{cpu} in a run of {wall}"
    return stated | {
        providers.short(name): _pairs(own) for name, own in metadata.provider_options.items()
    }


def setting(scope: Scope) -> list[Block]:
    """Say in one paragraph what the figures depend on."""
    metadata, pool = scope.trace.metadata, threads.pool(scope)
    said = []
    if metadata and metadata.ort_version:
        said.append(f"ONNX Runtime {metadata.ort_version}")
    if pool and pool.cpu_us:
        said.append(units.count(pool.size, "thread"))
    elif threads.has_one_thread(scope):
        said.append("1 thread")
    if metadata and (metadata.assumed_dims or metadata.assumed_values):
        assumed = assumptions(metadata.dims or metadata.assumed_dims, metadata.assumed_values)
        said.append(f"synthetic inputs ({assumed})")
    return [Heading("Recorded with", f"{units.listing(said)}")] if said else []


def recording(scope: Scope) -> list[Block]:
    """Show what `record` or `session` stored, and how well a model fits."""
    metadata = scope.trace.metadata
    stated: dict[str, str | None] = {}
    if metadata:
        overhead = latency.profiler_overhead(scope)
        stated = {
            "model": metadata.model_name,
            "ONNX Runtime": metadata.ort_version,
            "requested providers": ", ".join(map(providers.short, metadata.requested_providers)),
            "loaded providers": ", ".join(map(providers.short, metadata.loaded_providers)),
            "profiling adds": None if overhead is None else _overhead(overhead),
            "synthetic inputs": assumptions(metadata.assumed_dims, metadata.assumed_values),
            **_further_metadata(metadata),
            "input shapes": _inputs(metadata),
        }
    if scope.graph and (share := join.joined_share(scope)) is not None:
        stated[f"{scope.graph.name} matches"] = f"{units.share(share)} of node time"
    items = [figure(label, value) for label, value in stated.items() if value]
    return [Heading("Recording"), Phrases(items)] if items else []
