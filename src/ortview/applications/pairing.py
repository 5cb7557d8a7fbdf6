"""Two applications, with their sessions paired."""

from dataclasses import dataclass
from typing import NamedTuple

from ortview.applications.application import App, Session
from ortview.comparison.pair import Pair
from ortview.core.cache import HasCache


class SessionPair(NamedTuple):
    name: str
    a: Session | None
    b: Session | None
    pair: Pair | None  # if both have a profile with runs


@dataclass(frozen=True, eq=False)
class AppPair(HasCache):
    a: App
    b: App
    sessions: list[SessionPair]  # the largest change first
    smallest_change: float

    @property
    def apps(self) -> tuple[App, App]:
        return self.a, self.b

    @property
    def names(self) -> list[str]:
        """Two recordings of one program differ only in their folders."""
        return [f"{app.paths[0].absolute().parent.name} ({app.name})" for app in self.apps]


def _total_us(session: Session | None) -> int:
    return session.total_us if session else 0


def _in_order_of_creation(sessions: dict[str, Session], names: set[str]) -> list[str]:
    return sorted(names, key=lambda name: (sessions[name].created or (0, 0), name))


def pair_applications(a: App, b: App, smallest_change: float) -> AppPair:
    """By name. If as many are left on both sides, models were swapped for others, in order."""
    in_a, in_b = ({session.name: session for session in app.sessions} for app in (a, b))
    only_in_a = _in_order_of_creation(in_a, in_a.keys() - in_b.keys())
    only_in_b = _in_order_of_creation(in_b, in_b.keys() - in_a.keys())
    if len(only_in_a) == len(only_in_b):
        for was, now in zip(only_in_a, only_in_b, strict=True):
            in_a[f"{was} → {now}"], in_b[f"{was} → {now}"] = in_a.pop(was), in_b.pop(now)
    pairs = []
    for name in in_a | in_b:
        sides = in_a.get(name), in_b.get(name)
        scopes = [one.scope for one in sides if one and one.scope and len(one.scope.selected)]
        pair = Pair(scopes[0], scopes[1], smallest_change) if len(scopes) == 2 else None
        pairs.append(SessionPair(name, *sides, pair))
    pairs.sort(key=lambda one: -abs(_total_us(one.b) - _total_us(one.a)))
    return AppPair(a, b, pairs, smallest_change)
