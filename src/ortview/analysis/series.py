"""Shorten a long series for drawing, without losing its spikes."""

from itertools import pairwise

import numpy as np

from ortview.core.trace import Array


def peaks(values: Array, most: int) -> tuple[Array, Array]:
    """At most `most` equal stretches of a series: where each begins, and its largest value."""
    begins = np.unique(
        np.arange(min(most, len(values))) * len(values) // min(most, max(len(values), 1))
    )
    return begins, np.maximum.reduceat(values, begins) if len(values) else values


def peak_rows(values: Array, most: int) -> Array:
    """The position of the largest value in each of those stretches."""
    edges = [*peaks(values, most)[0], len(values)]
    return np.array(
        [first + values[first:end].argmax() for first, end in pairwise(edges)], np.int64
    )
