"""Rules about a program as a whole."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ortview.analysis.application import call_rules, usage
from ortview.analysis.application.application import App, Session, shortest_name
from ortview.analysis.application.call_rules import in_any_session
from ortview.analysis.application.wall_time import host, profiling_us, session_wall_us, wall_time
from ortview.analysis.findings import rules
from ortview.analysis.findings.finding import (
    Diagnosis,
    Finding,
    Outcome,
    Remedy,
    Rule,
    RuleKind,
    evaluate,
    unexplained,
)
from ortview.core import units
from ortview.core.cache import cached

_MOST = 0.5
_FEWEST_LOADS = 3
_NOTICEABLE = 0.1
_LEAST_US = 20_000
_MOSTLY_WAITING = 0.25
_FEWEST_DIAGNOSED, _MOST_DIAGNOSED, _MOST_NODES = 3, 12, 8_000


def _functions(app: App, most: int) -> str:
    rows = host(app).head(most).iter_rows()
    return units.listing([f"{name} ({file}, {units.duration(us)})" for name, file, _, us in rows])


def _is_mostly_waiting(app: App) -> bool:
    """Say whether the process's CPU time leaves little for the time outside the sessions."""
    if app.cpu_us is None:
        return False
    spent = wall_time(app)
    in_sessions_us = sum(
        session.total_us * session.pool_size + session.usage.cpu_between_runs_us
        for session in app.sessions
    )
    return app.cpu_us - in_sessions_us - spent.startup_us < _MOSTLY_WAITING * spent.outside_us


def _between_runs(app: App) -> Diagnosis | None:
    """Count only a service's sampled work, since the rest of its time is waiting for requests."""
    in_runs_us, working_us = (
        wall_time(app).in_runs_us,
        float(host(app)["us"].sum()) - profiling_us(app),
    )
    if not in_runs_us or working_us < max(in_runs_us, _LEAST_US) or _is_mostly_waiting(app):
        return None
    return Diagnosis(
        "note",
        f"The program's own code takes {units.times(working_us / in_runs_us)} as long as the runs",
        Remedy("Speed up the program's own code first."),
        f"It is mostly in {_functions(app, 3)}.",
        working_us,
    )


def outside_sessions(app: App) -> Diagnosis | None:
    spent = wall_time(app)
    outside_us = spent.outside_us - profiling_us(app)
    working_us = outside_us + spent.in_runs_us
    if app.has_unseen_sessions or gil_wait(app):  # either would be counted as the program's work
        return None
    if app.is_service:
        return _between_runs(app)
    if outside_us < max(_MOST * working_us, _LEAST_US) or not spent.in_runs_us:
        return None
    share = units.share(spent.outside_us / max(app.wall_us, 1))
    detail = "The files do not say what the program did. For Python, `ortview run` does."
    is_waiting = _is_mostly_waiting(app)
    if len(host(app)):
        detail = f"It is mostly in {_functions(app, 3)}. "
        detail += "The program is mostly waiting there." if is_waiting else "That includes waiting."
    return Diagnosis(
        "warning" if len(host(app)) and not is_waiting else "note",
        f"The program spends {units.duration(spent.outside_us)} ({share}) outside the sessions",
        Remedy(
            "Speed up the program's own code first. All the runs together take only "
            f"{units.duration(spent.in_runs_us)}."
        ),
        detail,
        spent.outside_us,
    )


def gil_wait(app: App) -> Diagnosis | None:
    session = max(app.sessions, key=lambda session: session.gil_wait_us, default=None)
    if session is None or session.gil_wait_us < max(_MOST * session.total_us, _LEAST_US):
        return None
    wait, run = (us / session.run_count for us in (session.gil_wait_us, session.total_us))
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

    repeated = [
        own for own in loads.values() if len(own) >= _FEWEST_LOADS and _are_consecutive(own)
    ]
    if not repeated:
        return None
    repeated.sort(key=wasted_us, reverse=True)
    cost_us = sum(map(wasted_us, repeated))
    names = list(dict.fromkeys(map(shortest_name, repeated)))
    count = sum(map(len, repeated))
    loading = f"{names[0]} is loaded {count:,} times"
    if len(names) > 1:
        loading = f"{units.listing(names)} are loaded {count:,} times in all"
    return Diagnosis(
        "warning" if cost_us >= _NOTICEABLE * app.wall_us else "note",
        f"{loading}, which wastes {units.duration(cost_us)}",
        Remedy("Create each session once, and reuse it."),
        "Each new session also has a slow first run.",
        cost_us,
    )


def _are_consecutive(sessions: list[Session]) -> bool:
    """Say whether most sessions ended before the next was made, unlike those of a pool."""
    ordered = sorted(sessions, key=lambda session: session.created or (0, 0))
    done = [
        len(earlier.runs) > 0 and earlier.runs["start_us"][-1] < (following.created or (0, 0))[0]
        for earlier, following in pairwise(ordered)
    ]
    return sum(done) > _MOST * len(done)


def mostly_startup(app: App) -> Diagnosis | None:
    spent = wall_time(app)
    if app.is_service or spent.startup_us < _MOST * app.wall_us or session_churn(app):
        return None
    return Diagnosis(
        "note",
        f"Start-up takes {units.duration(spent.startup_us)} "
        f"({units.share(spent.startup_us / max(app.wall_us, 1))})",
        Remedy("If the program is run again and again, keep it running instead."),
        f"Creating the sessions takes {units.duration(spent.creating_us)}. The rest is imports "
        "and whatever else comes before them.",
        spent.startup_us,
    )


RULES = [
    Rule("outside-sessions", outside_sessions),
    # Loading a model again and again is always a mistake, even where it costs little.
    Rule("session-churn", session_churn, is_notable=True),
    Rule("pool-contention", usage.pool_contention),
    Rule("tail-latency", call_rules.tail_latency, RuleKind.SYMPTOM, is_notable=True),
    Rule("long-pauses", call_rules.long_pauses),
    Rule("padding", in_any_session(usage.padding)),
    Rule("small-batches", in_any_session(usage.small_batches), explained_by=("cache-copied",)),
    Rule("idle-spinning", in_any_session(usage.idle_spinning), explained_by=("pool-contention",)),
    Rule("input-conversion", in_any_session(call_rules.input_conversion)),
    Rule("unused-outputs", in_any_session(call_rules.unused_outputs)),
    Rule("blocked-event-loop", in_any_session(call_rules.blocked_event_loop)),
    Rule("forked-session", in_any_session(call_rules.forked_session)),
    Rule("cache-copied", in_any_session(call_rules.cache_copied)),
    Rule("mostly-startup", mostly_startup),
    Rule("gil-wait", gil_wait),
]


@cached
def diagnoses(app: App) -> dict[str, Diagnosis]:
    """Give the program's own findings by their ids. Their costs are totals, and not per run."""
    stated = sorted(
        unexplained(evaluate(RULES, app)), key=lambda one: _rank(app, Ranked(one, None))
    )
    return {diagnosis.rule.id: diagnosis for diagnosis in stated}


class Ranked(NamedTuple):
    diagnosis: Diagnosis
    session: Session | None  # None if it is about the program
    repeats: int = 0  # in so many more sessions of the same model


def _rank(app: App, ranked: Ranked) -> tuple[bool, bool, bool, bool, float]:
    diagnosis, session, _ = ranked
    cost_us, kind = diagnosis.cost_us or 0, diagnosis.rule.kind
    if session:
        cost_us = diagnosis.once_us or min(cost_us * session.run_count, session.total_us)
    if diagnosis.cost_us is None:  # it may affect every run
        cost_us = session.total_us if session else wall_time(app).in_runs_us
    if session and session.total_us and not diagnosis.once_us:  # overlapping runs count once
        cost_us *= session_wall_us(app, session) / session.total_us
    is_note = not diagnosis.is_warning and session is None
    # A service is judged by its tail.
    is_tail = app.is_service and diagnosis.is_warning and diagnosis.rule.id == "tail-latency"
    is_disturbance = kind is RuleKind.DISTURBANCE
    return kind is not RuleKind.FAILURE, not is_tail, is_note, is_disturbance, -cost_us


def diagnosed(app: App) -> list[Session]:
    """List the sessions whose own findings are shown. Those take time, so only the slowest."""
    nodes = np.cumsum([len(s.trace.nodes) if s.trace else 0 for s in app.sessions])
    count = max(int(np.count_nonzero(nodes <= _MOST_NODES)), _FEWEST_DIAGNOSED)
    return [one for one in app.sessions[: min(count, _MOST_DIAGNOSED)] if one not in app.repeats]


def of_session(app: App, session: Session) -> list[Diagnosis]:
    """List a session's findings, apart from those about which the application knows better."""
    stated = rules.diagnoses(session.scope) if session.scope else {}
    own_ids = {rule.id for rule in RULES}
    kept: dict[str, Outcome] = {key: one for key, one in stated.items() if key not in own_ids}
    return unexplained(kept, diagnoses(app))


@cached
def ranked(app: App) -> list[Ranked]:
    """List the program's findings and the important ones of its sessions, by their cost."""
    every = [Ranked(diagnosis, None) for diagnosis in diagnoses(app).values()]
    for session in diagnosed(app):
        every += [Ranked(one, session) for one in of_session(app, session) if one.needs_action]
    alike: dict[tuple[str, str | None], list[Ranked]] = defaultdict(list)
    for item in sorted(every, key=lambda item: _rank(app, item)):
        alike[item.diagnosis.rule.id, item.session.model_key if item.session else None].append(item)
    return [items[0]._replace(repeats=len(items) - 1) for items in alike.values()]


def all_findings(app: App, with_repeats: bool = True) -> list[Finding]:
    """List the program's own findings, and then the warnings of its sessions."""
    every = [diagnosis.finding() for diagnosis in diagnoses(app).values()]
    for session in (one for one in app.sessions if with_repeats or one not in app.repeats):
        warnings = [one for one in of_session(app, session) if one.is_warning]
        every += [replace(one.finding(), session=session.name) for one in warnings]
    return every
