"""Two applications, with their sessions paired by name."""

from typing import NamedTuple

from ortview.applications.application import App, Session
from ortview.comparison.pair import Pair


class SessionPair(NamedTuple):
    name: str
    a: Session | None
    b: Session | None
    pair: Pair | None  # if both have a profile with runs


class AppPair(NamedTuple):
    a: App
    b: App
    sessions: list[SessionPair]  # the largest change first


def _total_us(session: Session | None) -> int:
    return session.total_us if session else 0


def pair_applications(a: App, b: App, smallest_change: float) -> AppPair:
    in_a, in_b = ({session.name: session for session in app.sessions} for app in (a, b))
    only_in_a, only_in_b = in_a.keys() - in_b.keys(), in_b.keys() - in_a.keys()
    if len(only_in_a) == len(only_in_b) == 1:  # one model was swapped for another
        was, now = only_in_a.pop(), only_in_b.pop()
        in_a[f"{was} → {now}"], in_b[f"{was} → {now}"] = in_a.pop(was), in_b.pop(now)
    pairs = []
    for name in in_a | in_b:
        sides = in_a.get(name), in_b.get(name)
        scopes = [one.scope for one in sides if one and one.scope and len(one.scope.selected)]
        pair = Pair(scopes[0], scopes[1], smallest_change) if len(scopes) == 2 else None
        pairs.append(SessionPair(name, *sides, pair))
    pairs.sort(key=lambda one: -abs(_total_us(one.b) - _total_us(one.a)))
    return AppPair(a, b, pairs)
