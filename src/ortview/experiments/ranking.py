"""Rank the providers and thread counts of this machine on a model: `tune` with nothing to try."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from ortview.capture import availability
from ortview.capture.job import Job
from ortview.capture.timed_process import TimedProcess
from ortview.capture.trial import Trial, try_provider
from ortview.capture.workload import Workload
from ortview.comparison.measured import OutputCheck
from ortview.core import processes, units
from ortview.core.errors import OrtviewError
from ortview.core.statistics import Estimate, Word, ratio_interval
from ortview.experiments.outputs import Outputs, differences
from ortview.ort import providers
from ortview.ort.settings import Settings, provider_chain

ROUNDS = 3
_WARM_UP_RUNS = 3
_ROUND_S = 0.7
_TIE = 0.05
# Of the largest value in an output. TF32 and fp16 arithmetic stay well within it.
_TOLERANCE = 0.01
_MOSTLY_CPU = 0.5


@dataclass
class Setting:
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


def output_error(expected: Outputs, found: Outputs) -> float:
    return OutputCheck(differences(expected, found)).max_error or 0


def judge(setting: Setting, trial: Trial, reference: Trial) -> None:
    """Set the status of an accelerator from its trial."""
    ops = units.listing(trial.cpu_ops)
    is_repeatable = output_error(*reference.outputs) <= _TOLERANCE
    if trial.load_error:
        setting.status, setting.detail = "not-loaded", trial.load_error
    elif not trial.took_nodes:
        setting.status, setting.detail = "fell-to-cpu", "Every node ran on the CPU"
    elif trial.cpu_share > _MOSTLY_CPU:
        setting.status = "fell-to-cpu"
        setting.detail = f"{units.share(trial.cpu_share)} of a run was on the CPU ({ops})"
    elif not is_repeatable:
        setting.detail = "Outputs not checked: they vary between runs on the CPU too"
    elif (error := output_error(reference.outputs[0], trial.outputs[0])) > _TOLERANCE:
        amount = f"by {units.share(error)}" if np.isfinite(error) else "in shape or finiteness"
        setting.status, setting.detail = (
            "wrong-output",
            f"Outputs differ from the CPU's {amount}",
        )
    elif trial.cpu_ops:
        setting.detail = f"{ops} ran on the CPU"


def _is_slower(setting: Setting, leader: Setting) -> bool:
    own_us, leader_us = np.array(setting.rounds_us), np.array(leader.rounds_us)
    ratio = float(np.median(own_us) / np.median(leader_us))
    return Estimate(ratio, ratio_interval(leader_us, own_us)).word(_TIE) is Word.SLOWER


def ranked(tried: list[Setting]) -> list[Setting]:
    """Fastest first. Within a tie, the CPU and fewer threads come first: they ask for less."""
    timed = [setting for setting in tried if setting.status == "ok"]
    timed.sort(key=lambda setting: setting.median_us or 0)
    leader = None
    for place, setting in enumerate(timed, 1):
        is_tie = leader is not None and not _is_slower(setting, leader)
        leader = leader if is_tie else setting
        setting.rank = leader.rank if leader and is_tie else place
    timed.sort(key=lambda c: (c.rank, c.provider != providers.CPU, c.threads or 0))
    return timed + [setting for setting in tried if setting.status != "ok"]


def rank(
    job: Job,
    threads: list[int] | None,
    rounds: int,
    timeout_s: float,
    progress: Callable[[str], None],
) -> list[Setting]:
    if rounds < 2 or timeout_s <= 0 or min(threads or [1]) < 1:
        raise OrtviewError("Use at least 2 rounds, a positive time limit and at least 1 thread.")

    base, feeds = job.settings, job.inputs.feeds
    on_cpu = replace(base, providers={}, plugins={})
    progress("running on the CPU, for reference")
    reference = try_provider(Workload(job.model, on_cpu, feeds), timeout_s)
    build = availability.this_build()
    listed = list(base.providers) or [*build.available, *build.plugins, *base.plugins]
    counts = sorted(set(threads or thread_counts(processes.usable_cores())))
    tried = [Setting(providers.CPU, n, settings=replace(on_cpu, threads=n)) for n in counts]
    for name in filter(providers.is_accelerator, dict.fromkeys(listed)):
        chain = provider_chain(name, base.providers.get(name))
        resolved = availability.resolve(replace(base, providers=chain), build)
        tried.append(Setting(name, None, settings=resolved.settings))
        if name in resolved.missing:
            tried[-1].status, tried[-1].detail = (
                "not-loaded",
                resolved.missing[name].detail,
            )
    for number in range(rounds + 1):
        # The order alternates, so that a machine that warms or cools favours no one.
        waiting = [setting for setting in tried if setting.status == "ok"]
        if number % 2:
            waiting.reverse()
        for setting in waiting:
            workload = Workload(job.model, setting.settings, feeds)
            try:
                if number:
                    progress(f"round {number}/{rounds}: {setting.title}")
                    setting.rounds_us.append(_one_round(workload, timeout_s))
                elif setting.provider != providers.CPU:
                    progress(f"trying {setting.title}")
                    judge(setting, try_provider(workload, timeout_s), reference)
            except OrtviewError as error:
                setting.status, setting.detail = "failed", str(error).rstrip(".")
    found = ranked(tried)
    if found[0].status != "ok":
        raise OrtviewError(f"No setting could be timed. {found[0].detail}.")
    return found


def _one_round(workload: Workload, timeout_s: float) -> float:
    with TimedProcess(workload, timeout_s) as process:
        process.wait_until_loaded()
        return float(np.median(process.block(_ROUND_S, _WARM_UP_RUNS).wall_us))
