"""Rules about time on, and around, an accelerator."""

import numpy as np
import polars as pl

from ortview.analysis import budget, hotspots
from ortview.analysis.latency import latency
from ortview.analysis.scope import Scope
from ortview.core import units
from ortview.findings.finding import Diagnosis, a_run
from ortview.ort import providers

_LEAST_OUTSIDE_US = 1_000
# A launch costs the host 5 to 10 µs, so a kernel this short barely pays for it.
_TINY_KERNEL_US = 20
_MOSTLY_IDLE = 0.5
_FEWEST_LAUNCHES = 10


def launch_time(scope: Scope) -> Diagnosis | None:
    untimed = budget.untimed(scope)
    if not untimed:
        return None
    return Diagnosis(
        "note",
        f"{units.listing([providers.short(name) for name in untimed])} node times are launch "
        "times: the file has no device events",
        detail="The device works on after a launch. The wait lands on the next copy to the host, "
        "or on the end of the run.",
        advice="For device times, use Nsight Systems or a build with `--enable_cuda_profiling`."
        if "cuda" in map(providers.key, untimed)
        else "For device times, use the device vendor's profiler.",
    )


def outside_nodes(scope: Scope) -> Diagnosis | None:
    runs = scope.runs.filter(pl.col("calls") > 0)
    if runs.is_empty():
        return None
    device = budget.device_time(scope)
    device_us = device.tied_us / len(runs) if device else 0
    dur_us = runs["dur_us"].to_numpy()
    unexplained_us = dur_us - runs["executor_us"].to_numpy() - device_us
    # Medians, so that one stalled run raises no alarm.
    least_us = max(_LEAST_OUTSIDE_US, budget.MOSTLY_OUTSIDE * float(np.median(dur_us)))
    cost_us = float(unexplained_us.mean())
    if min(cost_us, float(np.median(unexplained_us))) < least_us:
        return None
    may_be_work = bool(budget.untimed(scope) or (not device and budget.maybe_launching(scope)))
    return Diagnosis(
        "note" if may_be_work else "warning",
        f"{units.share(cost_us / dur_us.mean())} of a run lies outside the nodes"
        f"{' and device events' if device_us else ''}: {a_run(cost_us)}",
        detail="That is waiting for the device, and copies of inputs and outputs; the file cannot "
        "tell them apart."
        if may_be_work
        else "It is probably spent copying or allocating inputs and outputs.",
        advice="Bind inputs and outputs once, on the provider's device, and reuse the binding:",
        code=(
            "binding = session.io_binding()",
            "for name, array in feeds.items():",
            "    binding.bind_cpu_input(name, array)",
            "for output in session.get_outputs():",
            f'    binding.bind_output(output.name, "{_device_type(scope)}")',
            "session.run_with_iobinding(binding)",
        ),
        cost_us=cost_us,
    )


def _device_type(scope: Scope) -> str:
    used = set(map(providers.key, budget.providers_seen(scope)))
    if used & {"cuda", "tensorrt"}:
        return "cuda"
    return next(iter(sorted(used & {"dml", "webgpu"})), "cpu")


def launch_bound(scope: Scope) -> Diagnosis | None:
    timing, kernel_us = latency(scope), budget.device_event_us(scope)
    if timing is None or timing.is_cold or scope.is_replay:
        return None
    launches = len(kernel_us) / scope.node_run_count
    if launches < _FEWEST_LAUNCHES or np.median(kernel_us) >= _TINY_KERNEL_US:
        return None
    busy_us = float(kernel_us.sum()) / scope.node_run_count
    nodes = hotspots.by_node(scope).filter(
        pl.col("device_us") > 0, pl.col("part") == pl.col("provider")
    )
    launch_us = float(nodes["per_run_us"].sum())
    # An idle device is the launches' fault only if they take longer than the work.
    if busy_us >= _MOSTLY_IDLE * timing.mean_us or launch_us <= busy_us:
        return None
    key = providers.key(nodes["provider"][0])
    option = "enableGraphCapture" if key == "webgpu" else "enable_cuda_graph"
    return Diagnosis(
        "warning",
        f"The device is idle for {units.share(1 - busy_us / timing.mean_us)} of a run, waiting "
        f"for launches: {a_run(launch_us - busy_us)}",
        detail=f"A run has {units.number(launches)} device events, with a median of "
        f"{units.duration(float(np.median(kernel_us)))}.",
        advice="Replay a captured graph, with bound inputs and outputs. Copy nodes block capture."
        if key in ("cuda", "webgpu")
        else "Give each launch more work, with a larger batch.",
        code=(f'providers = [("{providers.full(key)}", {{"{option}": "1"}})]',)
        if key in ("cuda", "webgpu")
        else (),
        cost_us=launch_us - busy_us,
        nodes=nodes.sort("self_us", descending=True, maintain_order=True),
    )
