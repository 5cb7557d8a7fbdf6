"""Rules about how a program uses its sessions. Their costs are totals for the whole program."""

import numpy as np
import polars as pl

from ortview.analysis.application.application import App, Session
from ortview.analysis.application.call_rules import mean_padding
from ortview.analysis.application.wall_time import session_wall_us
from ortview.analysis.findings.finding import Diagnosis, Remedy, sentences
from ortview.analysis.findings.pool import NO_SPINNING
from ortview.analysis.profile.latency import generation
from ortview.core import units
from ortview.core.ort import providers
from ortview.core.ort.settings import Settings
from ortview.core.processes import shell_command
from ortview.core.trace import Array

_MUCH_PADDING = 0.4
_FEWEST_RUNS = 2
_MANY_RUNS, _NEARLY_ALL, _SHORT_RUN_US, _SHORT_GAP_US = 200, 0.9, 2_000, 1_000
_LEAST_US, _LEAST_SPINNING_US = 20_000, 100_000
# About how long a pool's workers spin after a run.
SPINNING_US = 30_000
_FEWEST_SWITCHES = 3
_OFTEN = 0.5


def _gaps_us(session: Session) -> Array:
    """Give the pauses between the runs that have not been thinned."""
    runs = session.runs.filter(pl.col("wall_us").is_nan())
    starts_us, lengths_us = runs["start_us"].to_numpy(), runs["dur_us"].to_numpy()
    gaps_us: Array = (starts_us[1:] - starts_us[:-1] - lengths_us[:-1]).clip(min=0)
    return gaps_us


def _padding_advice(session: Session) -> str:
    usage = session.usage
    advice = (
        "Sort the inputs by length before you batch them, so that each batch needs less padding."
    )
    if usage.mask_beyond_longest > usage.mask_zeros / 2:
        advice = (
            "Pad each batch only to its longest item, and sort the inputs by length. With a "
            'Hugging Face tokenizer, use padding="longest".'
        )
        if usage.has_fixed_length:
            advice = f"Export the model with a dynamic sequence length. {advice}"
    if any(map(providers.is_accelerator, session.providers)):
        advice += " On an accelerator, round the length up to one of a few sizes."
    return advice


def padding(app: App, session: Session) -> Diagnosis | None:
    usage, share = session.usage, mean_padding(session.runs)
    if share < _MUCH_PADDING or session.run_count < _FEWEST_RUNS:
        return None
    cost_us = share * session_wall_us(app, session)
    if cost_us < _LEAST_US:
        return None
    return Diagnosis(
        "warning",
        f"Padding takes up to {units.share(share)} of the time of {session.name}, which is "
        f"{units.duration(cost_us)}",
        Remedy(_padding_advice(session)),
        f"{usage.mask_zeros:,} of the {usage.mask_values:,} values in its attention mask are zero. "
        "The estimate assumes that each run's time is proportional to its number of tokens.",
        cost_us,
    )


def small_batches(app: App, session: Session) -> Diagnosis | None:
    runs, usage = session.run_count, session.usage
    if runs < _MANY_RUNS or usage.batches_of_one < _NEARLY_ALL * runs:
        return None
    run_us, gap_us = float(np.median(session.steady_us)), float(np.median(_gaps_us(session)))
    # With longer gaps, the inputs probably arrive one by one.
    if run_us > _SHORT_RUN_US or gap_us > _SHORT_GAP_US or session.total_us < _LEAST_US:
        return None
    if session.scope and generation(session.scope):
        return None
    command = ""
    if usage.batch_dimension:
        metadata = session.trace.metadata if session.trace else None
        model = (
            f"PATH/TO/{metadata.model_name}" if metadata and metadata.model_name else "MODEL.onnx"
        )
        sweep = f"{usage.batch_dimension}=1,8,64,512"
        command = shell_command(["ortview", "tune", model, "--sweep", sweep])
    cost_us = session_wall_us(app, session)
    return Diagnosis(
        "warning",
        f"{session.name} runs {runs:,} times with a batch of 1, which takes "
        f"{units.duration(cost_us)}",
        Remedy(
            "If the inputs do not depend on earlier outputs, run many of them in one batch.",
            command=command,
        ),
        f"The model accepts any batch size. Each run takes only {units.duration(run_us)}, so much "
        "of that is probably the fixed cost of a run. The profiler adds to that cost.",
        cost_us,
    )


def idle_spinning(_: App, session: Session) -> Diagnosis | None:
    workers = session.pool_size - 1
    if not session.is_spinning or not workers or len(session.runs) < _FEWEST_RUNS:
        return None
    # The program's own threads may have used some of the measured time, so only count what fits.
    possible_us = workers * float(_gaps_us(session).clip(max=SPINNING_US).sum())
    cpu_us = min(session.usage.cpu_between_runs_us, possible_us)
    if cpu_us < max(session.total_us * session.pool_size, _LEAST_SPINNING_US):
        return None
    return Diagnosis(
        "warning",
        f"The idle threads of {session.name} spin between runs, which uses about "
        f"{units.duration(cpu_us)} of CPU time",
        Remedy("Let idle threads sleep, and compare:", Settings(config=NO_SPINNING)),
        sentences(
            f"The runs themselves take {units.duration(session.total_us)}.",
            "Spinning wastes power, and takes cores from the program's other work, such as numpy.",
        ),
        cpu_us / workers,
    )


def _in_order(sessions: list[Session]) -> tuple[Array, Array, Array]:
    """Return the start, the end and the session's position for every run, in order of start."""
    starts_us = np.concatenate([session.runs["start_us"] for session in sessions])
    ends_us = starts_us + np.concatenate([session.runs["dur_us"] for session in sessions])
    owners = np.repeat(np.arange(len(sessions)), [len(session.runs) for session in sessions])
    order = np.argsort(starts_us)
    return starts_us[order], ends_us[order], owners[order]


def _competing_processes(sessions: list[Session], cores: int) -> Diagnosis | None:
    if len({session.pid for session in sessions}) < 2:
        return None
    starts_us, ends_us, _ = _in_order(sessions)
    in_progress = np.arange(1, len(starts_us) + 1) - np.searchsorted(
        np.sort(ends_us), starts_us, "right"
    )
    processes = min(int(np.quantile(in_progress, 0.9)), len({session.pid for session in sessions}))
    pool_size = max(session.pool_size for session in sessions)
    if (in_progress > 1).mean() < _OFTEN or processes < 2 or processes * pool_size <= cores:
        return None
    return Diagnosis(
        "warning",
        f"{processes} processes run at once with {pool_size} threads each, on only "
        f"{units.count(cores, 'core')}",
        Remedy(
            "Share the cores between the processes. In each one, set:",
            Settings(threads=max(cores // processes, 1)),
        ),
        "By default, each session starts a thread for every core, as if it were alone. One "
        "recording cannot show what this costs.",
    )


def _spinning_pools(sessions: list[Session], cores: int) -> Diagnosis | None:
    if len(sessions) < 2:
        return None
    starts_us, ends_us, owners = _in_order(sessions)
    is_soon = starts_us[1:] - ends_us[:-1] < SPINNING_US
    switches = (is_soon & (np.diff(owners) != 0)).sum()
    # Each process has one calling thread at work, and the workers of all its pools.
    threads = sum(session.pool_size - 1 for session in sessions)
    threads += len({session.pid for session in sessions})
    if switches < _FEWEST_SWITCHES or threads <= cores:
        return None
    return Diagnosis(
        "warning",
        f"The idle threads of {len(sessions)} sessions spin while another session runs, so "
        f"{threads} threads compete for {units.count(cores, 'core')}",
        Remedy("Turn spinning off in every session, and compare:", Settings(config=NO_SPINNING)),
        "After a run, a session's workers keep their cores busy while the next session needs them. "
        "One recording cannot show what this costs.",
    )


def pool_contention(app: App) -> Diagnosis | None:
    pooled = [
        session for session in app.sessions if session.pool_size > 1 and len(session.runs) > 1
    ]
    if not pooled:
        return None
    cores = app.cores or max(session.pool_size for session in pooled)
    spinning = [session for session in pooled if session.is_spinning]
    return _competing_processes(pooled, cores) or _spinning_pools(spinning, cores)
