"""Open the two sides of a comparison, and say which one is at fault if one is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ortview.analysis.scope import Scope
from ortview.analysis.selection import Selection
from ortview.comparison.pair import SMALLEST_CHANGE, Pair
from ortview.core.errors import OrtviewError
from ortview.core.files import is_model


@contextmanager
def blamed_on(side: str) -> Iterator[None]:
    try:
        yield
    except OrtviewError as error:
        raise type(error)(f"{side}: {error}") from error


def are_models(a: object, b: object | None) -> bool:
    if b is not None and is_model(a) != is_model(b):
        raise OrtviewError("Compare two models or two profiles, not one of each.")
    return is_model(a)


def open_pair(
    open_a: Callable[[], Scope],
    open_b: Callable[[], Scope] | None,
    a_runs: Selection = None,
    b_runs: Selection = None,
    smallest_change: float = SMALLEST_CHANGE,
) -> Pair:
    """With no B, two selections of one profile: by default, its first run and the rest."""
    with blamed_on("A"):
        whole = open_a()
        if open_b is None and a_runs is None and b_runs is None:
            if len(whole.all_runs) < 2:
                raise OrtviewError(
                    f"{whole.trace.name} has only one run, so there is nothing to compare. Name a "
                    "second profile."
                )
            a_runs, b_runs = 0, "1:" if 0 in whole.selected else None
        a = whole if a_runs is None else whole.select(a_runs)
    with blamed_on("B"):
        b = open_b() if open_b else whole
        b = b if b_runs is None else b.select(b_runs)
    return Pair(a, b, smallest_change)
