"""The rule about thread pools that compete for a machine's cores."""

import numpy as np

from ortview.applications.application import App, Session
from ortview.applications.usage import SPINNING_US
from ortview.core import units
from ortview.core.trace import Array
from ortview.findings.finding import Diagnosis
from ortview.findings.pool import NO_SPINNING
from ortview.findings.remedy import Remedy
from ortview.ort.settings import Settings

_FEWEST_SWITCHES = 3
_OFTEN = 0.5


def _in_order(sessions: list[Session]) -> tuple[Array, Array, Array]:
    """The start, the end and the session's position for every run, in order of start."""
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
