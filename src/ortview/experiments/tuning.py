"""Find the fastest provider and thread count for a model on this machine."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ortview.capture import availability, child, in_child
from ortview.capture.job import Job
from ortview.capture.trial import Trial, try_provider
from ortview.capture.workload import Workload
from ortview.core import processes, units
from ortview.core.errors import OrtviewError
from ortview.ort import providers
from ortview.ort.settings import Settings, provider_chain

ROUNDS = 3
_WARM_UP_RUNS = 3
_ROUND_S = 1.0
_MOST_RUNS_A_ROUND = 2_000
_TIE = 0.05
# Of the largest value in an output. TF32 and fp16 arithmetic stay well within it.
_TOLERANCE = 0.01
_MOSTLY_CPU = 0.5


@dataclass
class Candidate:
    provider: str
    threads: int | None  # None leaves it to ONNX Runtime
    status: str = "ok"  # or not-loaded, fell-to-cpu, wrong-output, failed
    detail: str | None = None
    rounds_us: list[float] = field(default_factory=list)  # the median of each round
    rank: int | None = None  # equal for ties; None unless the status is ok
    settings: Settings = field(default_factory=Settings)

    @property
    def median_us(self) -> float | None:
        return statistics.median(self.rounds_us) if self.rounds_us else None

    @property
    def title(self) -> str:
        threads = f", {units.count(self.threads, 'thread')}" if self.threads else ""
        return providers.short(self.provider) + threads


def thread_counts(cores: int) -> list[int]:
    """Half the cores is often the number of physical ones."""
    powers = [count for count in (1, 2, 4, 8, 16, 32) if count < cores]
    return sorted({*powers, max(cores // 2, 1), cores})


def output_error(expected: list[Any], found: list[Any]) -> float:
    """The largest difference in any output, relative to that output's largest value."""
    worst = 0.0
    for want, got in zip(expected, found, strict=False):
        if want.shape != got.shape:
            return np.inf
        if want.dtype.kind != "f":
            worst = max(worst, float(np.mean(want != got)) if want.size else 0)
            continue
        finite = np.isfinite(want)
        if not np.array_equal(finite, np.isfinite(got)):
            return np.inf
        want, got = want[finite].astype(float), got[finite].astype(float)
        scale = max(np.abs(want).max(initial=0), 1e-6)
        worst = max(worst, np.abs(want - got).max(initial=0) / scale)
    return worst if len(expected) == len(found) else np.inf


def judge(candidate: Candidate, trial: Trial, reference: Trial) -> None:
    """Set the status of an accelerator from its trial."""
    ops = units.listing(trial.cpu_ops)
    is_repeatable = output_error(*reference.outputs) <= _TOLERANCE
    if trial.load_error:
        candidate.status, candidate.detail = "not-loaded", trial.load_error
    elif not trial.took_nodes:
        candidate.status, candidate.detail = "fell-to-cpu", "Every node ran on the CPU"
    elif trial.cpu_share > _MOSTLY_CPU:
        candidate.status = "fell-to-cpu"
        candidate.detail = f"{units.share(trial.cpu_share)} of a run was on the CPU ({ops})"
    elif not is_repeatable:
        candidate.detail = "Outputs not checked: they vary between runs on the CPU too"
    elif (error := output_error(reference.outputs[0], trial.outputs[0])) > _TOLERANCE:
        amount = f"by {units.share(error)}" if np.isfinite(error) else "in shape or finiteness"
        candidate.status, candidate.detail = (
            "wrong-output",
            f"Outputs differ from the CPU's {amount}",
        )
    elif trial.cpu_ops:
        candidate.detail = f"{ops} ran on the CPU"


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Fastest first. Within a tie, the CPU and fewer threads come first: they ask for less."""
    timed = [candidate for candidate in candidates if candidate.status == "ok"]
    timed.sort(key=lambda candidate: candidate.median_us or 0)
    leader = None
    for place, candidate in enumerate(timed, 1):
        is_tie = leader is not None and (
            min(candidate.rounds_us) <= max(leader.rounds_us)
            or (candidate.median_us or 0) <= (leader.median_us or 0) * (1 + _TIE)
        )
        leader = leader if is_tie else candidate
        candidate.rank = leader.rank if leader and is_tie else place
    timed.sort(key=lambda c: (c.rank, c.provider != providers.CPU, c.threads or 0))
    return timed + [candidate for candidate in candidates if candidate.status != "ok"]


def tune(
    job: Job,
    threads: list[int] | None,
    rounds: int,
    timeout_s: float,
    progress: Callable[[str], None],
) -> list[Candidate]:
    if rounds < 2 or timeout_s <= 0 or min(threads or [1]) < 1:
        raise OrtviewError("Use at least 2 rounds, a positive time limit and at least 1 thread.")

    base, feeds = job.settings, job.inputs.feeds
    on_cpu = replace(base, providers={}, plugins={})
    progress("running on the CPU, for reference")
    reference = try_provider(Workload(job.model, on_cpu, feeds), timeout_s)
    build = availability.this_build()
    listed = list(base.providers) or [*build.available, *build.plugins, *base.plugins]
    counts = sorted(set(threads or thread_counts(processes.usable_cores())))
    candidates = [Candidate(providers.CPU, n, settings=replace(on_cpu, threads=n)) for n in counts]
    for name in filter(providers.is_accelerator, dict.fromkeys(listed)):
        chain = provider_chain(name, base.providers.get(name))
        resolved = availability.resolve(replace(base, providers=chain), build)
        candidates.append(Candidate(name, None, settings=resolved.settings))
        if name in resolved.missing:
            candidates[-1].status, candidates[-1].detail = (
                "not-loaded",
                resolved.missing[name].detail,
            )
    for number in range(rounds + 1):
        # The order alternates, so that a machine that warms or cools favours no one.
        for candidate in [c for c in candidates if c.status == "ok"][:: -1 if number % 2 else 1]:
            workload = Workload(job.model, candidate.settings, feeds)
            try:
                if number:
                    progress(f"round {number}/{rounds}: {candidate.title}")
                    candidate.rounds_us.append(_one_round(workload, timeout_s))
                elif candidate.provider != providers.CPU:
                    progress(f"trying {candidate.title}")
                    judge(candidate, try_provider(workload, timeout_s), reference)
            except OrtviewError as error:
                candidate.status, candidate.detail = "failed", str(error).rstrip(".")
    found = ranked(candidates)
    if found[0].status != "ok":
        raise OrtviewError(f"No setting could be timed. {found[0].detail}.")
    return found


def _one_round(workload: Workload, timeout_s: float) -> float:
    arguments = workload, _WARM_UP_RUNS, _MOST_RUNS_A_ROUND, _ROUND_S
    (loaded, times_us), _ = child.run(in_child.timed, *arguments, timeout_s=timeout_s)
    if workload.settings.first_provider not in loaded:
        raise OrtviewError("The provider loaded once, and then did not.")
    return statistics.median(times_us)
