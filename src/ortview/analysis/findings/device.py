"""Rules about time on, and around, an accelerator."""

from dataclasses import replace

import numpy as np
import polars as pl

from ortview.analysis.findings.finding import (
    NO_NODES,
    Diagnosis,
    NotEvaluated,
    Outcome,
    Remedy,
    on_provider,
    op_names,
    per_run,
    tune_command,
)
from ortview.analysis.profile import budget, placement, rankings
from ortview.analysis.profile.budget import breakdown, share_of_run
from ortview.analysis.profile.latency import latency
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.core.ort import providers
from ortview.core.ort.settings import Binding, Settings
from ortview.core.trace import Part

_LEAST_OUTSIDE_US = 1_000
_MUCH_BETWEEN, _LONG_GAP_US = 0.5, 1_000
# A launch costs the host 5 to 10 µs, so a kernel this short barely pays for it.
_TINY_KERNEL_US = 20
_MOSTLY_IDLE = 0.5
_FEWEST_LAUNCHES = 10
# Even pageable memory over an old bus moves a gigabyte a second.
_SLOWEST_BYTES_A_US, _COPY_SET_UP_US, _MUCH_LONGER = 1_000, 50, 5
_MUCH_WAITING = 0.1


def launch_time(scope: Scope) -> Outcome:
    untimed = budget.untimed(scope)
    if not untimed:
        return None
    return Diagnosis(
        "note",
        f"{units.listing([providers.short(name) for name in untimed])} node times show only how "
        "long it took to launch the work, because the file has no device events",
        Remedy(f"For device times, use {providers.about(untimed[0]).device_profiler}."),
        detail="The device continues to work after a launch. The host waits for it at the next "
        "copy, or at the end of the run.",
    )


def _bound(scope: Scope, provider: str, binding: Binding) -> Settings:
    """Give the settings that bind tensors on the device that the session uses."""
    recorded = on_provider(scope, provider, {}).providers.get(provider, {})
    return Settings({provider: recorded if "device_id" in recorded else {}}, binding=binding)


def _binding_remedy(scope: Scope) -> Remedy:
    provider = next(iter(placement.accelerators(scope)), providers.CPU)
    return Remedy(
        "Bind inputs and outputs, and fetch only the outputs that you need on the host:",
        _bound(scope, provider, Binding.OUTPUTS),
        command=tune_command(scope, "io-binding") if provider != providers.CPU else "",
    )


def copy_wait(scope: Scope) -> Outcome:
    timing = latency(scope)
    if timing is None or not budget.launching(scope):
        return None
    needed_us = pl.col("copied_bytes") / _SLOWEST_BYTES_A_US + _COPY_SET_UP_US * pl.col(
        "calls_per_run"
    )
    waits = placement.copies(scope).filter(pl.col("run_host_us") > _MUCH_LONGER * needed_us)
    cost_us, copied_bytes = waits.select("run_host_us", "copied_bytes").sum().row(0)
    if cost_us < max(_LEAST_OUTSIDE_US, _MUCH_WAITING * timing.median_us):
        return None
    return Diagnosis(
        "note",
        f"Copying only {units.size(copied_bytes)} takes {per_run(cost_us)}, because the copy waits "
        "for the device",
        Remedy(
            "Read this as the device's time. Removing the copy saves only the time in which the "
            "device is idle."
        ),
        "A copy cannot begin until the device has finished the work before it.",
        cost_us,
        waits.sort("run_host_us", descending=True, maintain_order=True),
    )


def _slow_inputs(scope: Scope, before_us: float, run_us: float) -> Diagnosis:
    """No work of this run can be on the device yet."""
    input_bytes = scope.trace.shapes["input_bytes"][scope.calls["shape"][0]]
    share, detail = units.share(before_us / run_us), "It is probably spent copying the inputs"
    if input_bytes:
        detail += f". The first node alone reads {units.size(input_bytes)}"
    after_us = breakdown(scope).get(Part.INPUT_OUTPUT, 0) - before_us
    if after_us > budget.MOSTLY_OUTSIDE * run_us:
        detail += (
            f". After the last node, the device and the outputs take {units.duration(after_us)}"
        )
    provider = next(iter(placement.accelerators(scope)), None)
    remedy = Remedy("Pass contiguous arrays of the right type, so that nothing is converted.")
    if provider:
        remedy = Remedy(
            "Make the inputs smaller, or create them on the device and bind them:",
            _bound(scope, provider, Binding.FIXED),
        )
    return Diagnosis(
        "warning",
        f"{per_run(before_us)} ({share}) passes before the first node starts",
        remedy,
        f"{detail}.",
        before_us,
    )


def outside_nodes(scope: Scope) -> Outcome:
    runs, timing = scope.runs.filter(pl.col("calls") > 0), latency(scope)
    if runs.is_empty() or timing is None:
        return NO_NODES
    if timing.is_cold and not placement.accelerators(scope):
        return NotEvaluated("the only run had no warm-up before it")
    device, spent = budget.device_time(scope), budget.budget(scope)
    device_us = float(rankings.by_node(scope)["run_device_us"].sum())
    # Medians, so that one slow run raises no alarm; and the total, which the header shows.
    if spent.outside_us < budget.MOSTLY_OUTSIDE * spent.total_us:
        return None
    run_us, before_us = (
        float(np.median(runs["dur_us"])),
        float(np.median(budget.before_nodes_us(scope, runs))),
    )
    least_us = max(_LEAST_OUTSIDE_US, budget.MOSTLY_OUTSIDE * run_us)
    if before_us >= least_us and timing.is_cold:  # it also sets the device up
        return NotEvaluated("the only run had no warm-up before it")
    if before_us >= least_us:
        return _slow_inputs(scope, before_us, run_us)
    cost_us = breakdown(scope).get(Part.INPUT_OUTPUT, 0) - device_us
    if cost_us < least_us:
        return None
    where = "the nodes and their device work" if device_us else "the nodes"
    share = units.share(share_of_run(scope, cost_us))
    title = f"{per_run(cost_us)} ({share}) is spent outside {where}"
    if budget.untimed(scope) or (not device and budget.maybe_launching(scope)):
        detail = (
            "The host waits for the device and copies the outputs. The file does not show how "
            "long each takes. If the outputs are small, this is the device's own work, and "
            "binding will not shorten it."
        )
        return Diagnosis("note", title, _binding_remedy(scope), detail, cost_us)
    detail = "It is probably spent copying or allocating inputs and outputs."
    return Diagnosis("warning", title, _binding_remedy(scope), detail, cost_us)


def long_gaps(scope: Scope) -> Outcome:
    """Find time that no node has, after a few particular nodes of a model on an accelerator."""
    between_us = breakdown(scope).get(Part.BETWEEN_NODES, 0)
    if not placement.accelerators(scope) or share_of_run(scope, between_us) < _MUCH_BETWEEN:
        return None
    end_us = pl.col("start_us") + pl.col("dur_us")
    calls = scope.calls.filter(depth=0).select(
        "node", gap_us=pl.col("start_us").shift(-1).over("run") - end_us
    )
    gaps = calls.group_by("node").agg(pl.col("gap_us").median()).drop_nulls()
    gaps = gaps.filter(pl.col("gap_us") >= _LONG_GAP_US)
    cost_us = min(float(gaps["gap_us"].sum()), between_us)
    if cost_us < between_us / 2:
        return None
    nodes = gaps.join(rankings.by_node(scope), on="node").sort("gap_us", "node", descending=True)
    return Diagnosis(
        "note",
        f"{per_run(cost_us)} ({units.share(share_of_run(scope, cost_us))}) passes between nodes, "
        f"just after {op_names(nodes)}",
        Remedy("Keep the nodes that follow on the device, and record several warm runs."),
        "The host probably waits for the device there, and no node's time includes that wait.",
        cost_us,
        nodes,
    )


def _capture_remedy(scope: Scope, provider: str) -> Remedy:
    options = providers.about(provider).graph_capture
    if not options:
        return Remedy("Give each launch more work, with a larger batch.")
    return Remedy(
        "Replay a captured graph. That needs fixed shapes, and no node on the CPU:",
        replace(on_provider(scope, provider, options), binding=Binding.FIXED),
        command=tune_command(scope, "graph-capture"),
    )


def launch_bound(scope: Scope) -> Outcome:
    timing, kernel_us = latency(scope), budget.device_event_us(scope)
    if timing is None or scope.is_replay or not budget.launching(scope):
        return None
    if not len(kernel_us):
        return NotEvaluated("the file has no device events")
    if timing.is_cold:
        return NotEvaluated("the only run had no warm-up before it")
    launches = len(kernel_us) / scope.node_run_count
    if launches < _FEWEST_LAUNCHES or np.median(kernel_us) >= _TINY_KERNEL_US:
        return None
    timed = rankings.by_node(scope).filter(pl.col("device_us") > 0)
    nodes = timed.filter(pl.col("part") == pl.col("provider"))
    busy_us, launch_us = float(timed["run_time_us"].sum()), float(nodes["run_host_us"].sum())
    # An idle device is the launches' fault only if they take longer than the work.
    if busy_us >= _MOSTLY_IDLE * timing.median_us or launch_us <= busy_us:
        return None
    return Diagnosis(
        "warning",
        f"The host launches work more slowly than the device does it, which costs "
        f"{per_run(launch_us - busy_us)}",
        _capture_remedy(scope, nodes["provider"][0]),
        detail=f"The device is idle for {units.share(1 - busy_us / timing.median_us)} of a run. "
        f"It runs {units.number(launches)} kernels, with a median time of only "
        f"{units.duration(float(np.median(kernel_us)))}.",
        cost_us=launch_us - busy_us,
        nodes=nodes.sort("run_host_us", descending=True, maintain_order=True),
    )
