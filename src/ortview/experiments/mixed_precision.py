"""Find the matrix products that cause int8's error, and keep only those in float."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from ortview.candidates import mixing, reach
from ortview.candidates.candidate import Candidate, Family
from ortview.core import units
from ortview.core.worker import Progress

# The nodes are chosen on a few input sets, and the error on others is often somewhat larger.
_MARGINS = (0.85, 0.6, 0.35)

ErrorWith = Callable[[Collection[str]], float]  # given the products that are in int8


class Mixture(NamedTuple):
    in_float: dict[str, float]  # by name: the error when only that product is in int8
    products: int


def mixtures(
    sizes: Mapping[str, int], error_with: ErrorWith, max_error: float, progress: Progress
) -> list[Mixture]:
    """Those that should meet the limit, with ever more margin and so ever fewer int8 products."""
    errors = {}
    for number, name in enumerate(sizes, 1):
        progress(f"measuring each product's int8 error ({number} of {len(sizes)})")
        errors[name] = error_with([name])
    # Keeping a product in float costs time in proportion to its size.
    order = sorted(sizes, key=lambda name: errors[name] / sizes[name], reverse=True)
    progress("choosing the products to keep in float")

    def is_within(limit: float, kept: int) -> bool:
        return error_with(order[kept:]) <= limit

    counts = {
        bisect_left(range(len(order)), True, lo=1, key=partial(is_within, margin * max_error))
        for margin in _MARGINS
    }
    return [
        Mixture({name: errors[name] for name in order[:kept]}, len(order))
        for kept in sorted(counts)
        if kept < len(order)
    ]


def candidate(mixture: Mixture) -> Candidate:
    kept = len(mixture.in_float)
    return Candidate(
        f"int8-mixed-{kept}",
        Family.LOSSY,
        f"dynamic int8 with {kept} of {units.count(mixture.products, 'MatMul')} kept in float",
        reach.weights,
        rewrite=partial(mixing.int8_except, in_float=list(mixture.in_float)),
        group="int8",
        slot="precision",
        is_calibrated=True,
        sensitive_nodes=mixture.in_float,
    )
