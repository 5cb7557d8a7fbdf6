"""Measure the machine's limits through ORT itself, with a recording's provider and threads."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ortview.core.errors import OrtviewError
from ortview.core.metadata import Peaks
from ortview.core.ort import providers
from ortview.core.ort.settings import Settings
from ortview.core.processes import usable_cores
from ortview.recording.model.session_process import SessionProcess, TimeLimit, Workload

if TYPE_CHECKING:
    from ortview.recording.machine.probe_models import Probe

# They usually take a second. An emulated device would take minutes.
_MOST_S = 20
_PROBING_S = 0.1
_CACHED_ELEMENTS = 1 << 16
# Weights of 8 and 134 MB: within a large cache, and beyond it.
_SIDES_AND_LENGTHS = ((1448, 4), (5792, 1))


def _compute_probes(settings: Settings) -> dict[str, "Probe"]:
    from ortview.recording.machine import probe_models

    if settings.first_provider == providers.CPU:
        side = 512 if (settings.threads or usable_cores()) <= 8 else 1024
        return {
            "float": probe_models.products(side, 1, np.float32),
            "int8": probe_models.integer_product(side),
        }
    # A long chain, so that copying its ends counts for little.
    return {"float": probe_models.products(1024, 16, np.float32)}


def _best_times_us(workloads: list[Workload], deadline_s: float) -> list[float]:
    with SessionProcess(workloads[0], TimeLimit(deadline_s=deadline_s)) as process:
        best_us = []
        for number, workload in enumerate(workloads):
            process.add_session(workload)
            best_us.append(process.block(_PROBING_S, passes=2, runs=[(number, 0)]).wall_us.min())
        return list(map(float, best_us))


def measure_peaks(settings: Settings) -> Peaks | None:
    """Measure a provider's peak rates, or return None if it cannot run the probes in time."""
    from ortview.recording.machine import probe_models

    plain = Settings(settings.providers, settings.plugins, threads=settings.threads)
    compute = _compute_probes(plain)
    memory = {3 * 4 * _CACHED_ELEMENTS: probe_models.sums(_CACHED_ELEMENTS, 64)}
    memory |= {
        4 * side * side: probe_models.one_row(side, count) for side, count in _SIDES_AND_LENGTHS
    }
    every = [*compute.values(), *memory.values()]
    workloads = [Workload(probe.model, plain, [probe.feeds]) for probe in every]
    deadline_s = time.monotonic() + _MOST_S
    with suppress(OrtviewError):
        # A process can register a plugin only once, and each session's code does.
        batches = [[one] for one in workloads] if plain.plugins else [workloads]
        times_us = [us for batch in batches for us in _best_times_us(batch, deadline_s)]
        rates = [round(p.amount / us / 1e3, 2) for p, us in zip(every, times_us, strict=True)]
        return Peaks(
            plain.first_provider,
            dict(zip(compute, rates, strict=False)),
            list(zip(memory, rates[len(compute) :], strict=True)),
        )
    return None
