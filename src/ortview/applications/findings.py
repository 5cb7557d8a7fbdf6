"""Rules about a program as a whole."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ortview.applications.application import App, Session
from ortview.applications.wall_time import host, wall_time
from ortview.core import units
from ortview.core.cache import cached
from ortview.findings import rules
from ortview.findings.finding import Diagnosis, Finding
from ortview.findings.pool import NO_SPINNING
from ortview.findings.remedy import Remedy
from ortview.ort.settings import Settings

_MOST = 0.5
_FEWEST_LOADS = 3
_NOTICEABLE = 0.1
_LEAST_US = 20_000
# About how long a pool's workers spin after a run.
_SPINNING_US = 30_000
_FEWEST_SWITCHES = 3
_FEWEST_DIAGNOSED, _MOST_DIAGNOSED, _MOST_NODES = 3, 12, 8_000


def _functions(app: App, most: int) -> str:
    rows = host(app).head(most).iter_rows()
    return units.listing([f"{name} ({file}, {units.duration(us)})" for name, file, _, us in rows])


def outside_sessions(app: App) -> Diagnosis | None:
    spent = wall_time(app)
    working_us = spent.outside_us + spent.in_runs_us
    if app.has_unseen_sessions or gil_wait(app):  # either would be counted as the program's work
        return None
    if spent.outside_us < max(_MOST * working_us, _LEAST_US) or not spent.in_runs_us:
        return None
    share = units.share(spent.outside_us / working_us)
    detail = "The files do not say what the program did. For Python, `ortview run` does."
    if len(host(app)):
        detail = f"It is mostly in {_functions(app, 3)}. That includes any waiting."
    return Diagnosis(
        "warning" if len(host(app)) else "note",
        f"{share} of the time after start-up is outside ONNX Runtime: "
        f"{units.duration(spent.outside_us)}",
        Remedy(
            "Work on the program: no change to a model can gain over "
            f"{units.duration(spent.in_runs_us)}."
        ),
        detail,
        spent.outside_us,
    )


def gil_wait(app: App) -> Diagnosis | None:
    session = max(app.sessions, key=lambda session: session.gil_wait_us, default=None)
    if session is None or session.gil_wait_us < max(_MOST * session.total_us, _LEAST_US):
        return None
    wait, run = (us / len(session.runs) for us in (session.gil_wait_us, session.total_us))
    return Diagnosis(
        "warning",
        f"{session.name} waits {units.duration(wait)} per run for Python's GIL, on average",
        Remedy("Move the busy Python threads into another process, or use fewer, larger runs."),
        f"ONNX Runtime itself needs {units.duration(run)} per run, on average. Before run() can "
        "return, it must get the GIL back from the program's other threads. The session's times "
        "do not include this wait.",
        session.gil_wait_us,
    )


def session_churn(app: App) -> Diagnosis | None:
    loads: dict[tuple[int | None, str], list[Session]] = defaultdict(list)
    for session in app.sessions:
        if session.created:
            loads[session.pid, session.model_key].append(session)

    def wasted_us(sessions: list[Session]) -> int:
        return sum(length_us for _, length_us in sorted(s.created or (0, 0) for s in sessions)[1:])

    repeated = [own for own in loads.values() if len(own) >= _FEWEST_LOADS and _in_turn(own)]
    if not repeated:
        return None
    worst = max(repeated, key=wasted_us)
    cost_us = sum(map(wasted_us, repeated))
    name = min((session.name for session in worst), key=len)
    return Diagnosis(
        "warning" if cost_us >= _NOTICEABLE * app.wall_us else "note",
        f"{name} is loaded {len(worst)} times: {units.duration(cost_us)} beyond the first",
        Remedy("Make the session once, and keep it."),
        "Each new session also starts with a cold run.",
        cost_us,
    )


def _in_turn(sessions: list[Session]) -> bool:
    """Whether most were done with before the next was made. Others are a pool, kept on purpose."""
    ordered = sorted(sessions, key=lambda session: session.created or (0, 0))
    done = [
        len(one.runs) > 0 and one.runs["start_us"][-1] < (following.created or (0, 0))[0]
        for one, following in pairwise(ordered)
    ]
    return sum(done) > _MOST * len(done)


def _switches(sessions: list[Session]) -> int:
    """How often a run began while another session's workers were still spinning."""
    starts_us = np.concatenate([one.runs["start_us"] for one in sessions])
    ends_us = starts_us + np.concatenate([one.runs["dur_us"] for one in sessions])
    owner = np.repeat(np.arange(len(sessions)), [len(one.runs) for one in sessions])
    order = np.argsort(starts_us)
    is_soon = starts_us[order][1:] - ends_us[order][:-1] < _SPINNING_US
    return int((is_soon & (np.diff(owner[order]) != 0)).sum())


def pool_contention(app: App) -> Diagnosis | None:
    pools = {
        session: session.trace.pool.tasks.shape[1] + 1
        for session in app.sessions
        if session.trace and session.is_spinning and len(session.runs) > 1
    }
    pools = {session: size for session, size in pools.items() if size > 1}
    if len(pools) < 2 or _switches(list(pools)) < _FEWEST_SWITCHES:
        return None
    cores = app.cores or max(pools.values())
    # Each process has one caller at work, and the workers of all its pools.
    count = sum(size - 1 for size in pools.values()) + len({session.pid for session in pools})
    if count <= cores:
        return None
    return Diagnosis(
        "warning",
        f"{len(pools)} sessions take turns, and their idle pools spin: {count} threads on "
        f"{units.count(cores, 'core')}",
        Remedy("Stop the spinning in every session, and compare:", Settings(config=NO_SPINNING)),
        "After a run, a session's workers keep their cores busy while the next session needs them. "
        "One recording cannot show the cost.",
    )


def mostly_startup(app: App) -> Diagnosis | None:
    spent = wall_time(app)
    if spent.startup_us < _MOST * app.wall_us or session_churn(app):
        return None
    return Diagnosis(
        "note",
        f"Start-up is {units.share(spent.startup_us / max(app.wall_us, 1))} of the time: "
        f"{units.duration(spent.startup_us)}",
        Remedy("If the program is run again and again, keep it running instead."),
        f"Making the sessions takes {units.duration(spent.creating_us)}; the rest is the imports "
        "and whatever else comes before them.",
        spent.startup_us,
    )


RULES: dict[str, Callable[[App], Diagnosis | None]] = {
    "outside-sessions": outside_sessions,
    "session-churn": session_churn,
    "pool-contention": pool_contention,
    "mostly-startup": mostly_startup,
    "gil-wait": gil_wait,
}


@cached
def diagnoses(app: App) -> dict[str, Diagnosis]:
    """Their costs are of the whole program, and not of a run."""
    found = {rule_id: one for rule_id, rule in RULES.items() if (one := rule(app))}
    return dict(sorted(found.items(), key=lambda item: item[1].severity != "warning"))


def diagnosed(app: App) -> list[Session]:
    """The sessions whose own findings are shown. Those take time, so only the costliest."""
    nodes = np.cumsum([len(one.trace.nodes) if one.trace else 0 for one in app.sessions])
    count = max(int(np.count_nonzero(nodes <= _MOST_NODES)), _FEWEST_DIAGNOSED)
    return app.sessions[: min(count, _MOST_DIAGNOSED)]


def of_session(app: App, session: Session) -> list[Finding]:
    """Without its guesses at who took its cores, where the application knows better."""
    unsaid = {"pool-contention"}
    if "pool-contention" in diagnoses(app):
        unsaid |= {"noisy", "stalls"}
    found = rules.findings(session.scope) if session.scope else []
    return [finding for finding in found if finding.id not in unsaid]


def all_findings(app: App) -> list[Finding]:
    """The program's own, and the warnings of its sessions."""
    every = [diagnosis.finding(rule_id) for rule_id, diagnosis in diagnoses(app).items()]
    for session in app.sessions:
        warnings = [
            finding for finding in of_session(app, session) if finding.severity == "warning"
        ]
        every += [replace(finding, session=session.name) for finding in warnings]
    return every
