"""How times, sizes, shares and counts are written, in every view."""

import re
from collections.abc import Callable, Sequence

from ortview.core.errors import OrtviewError

MISSING = "–"
_US_PER_UNIT = {"us": 1, "µs": 1, "μs": 1, "ms": 1e3, "s": 1e6, "m": 60e6, "min": 60e6, "h": 3600e6}


def _three_digits(value: float) -> str:
    if abs(value) < 9.995:
        return f"{value:.2f}"
    if abs(value) < 99.95:
        return f"{value:.1f}"
    return f"{value:,.0f}"


def time_unit(span_us: float) -> tuple[str, float]:
    """Return the unit that suits a span, and the microseconds in it."""
    if abs(span_us) < 999.5:
        return "µs", 1
    if abs(span_us) < 999_500:
        return "ms", 1e3
    return "s", 1e6


def duration(time_us: float | None) -> str:
    if time_us is None:
        return MISSING
    unit, scale = time_unit(time_us)
    if scale > 1:
        return f"{_three_digits(time_us / scale)} {unit}"
    return f"{round(time_us, 1):g} µs" if abs(time_us) < 10 else f"{time_us:.0f} µs"


def duration_change(delta_us: float | None) -> str:
    return ("+" if delta_us and delta_us > 0 else "") + duration(delta_us)


def size_unit(size_bytes: float) -> tuple[str, float]:
    """Return the unit that suits a size, and the bytes in it."""
    fitting = [("B", 1.0), ("kB", 1e3), ("MB", 1e6)]
    return next((pair for pair in fitting if abs(size_bytes) < 999.5 * pair[1]), ("GB", 1e9))


def size(size_bytes: float | None) -> str:
    if size_bytes is None:
        return MISSING
    unit, scale = size_unit(size_bytes)
    return f"{_three_digits(size_bytes / scale)} {unit}" if scale > 1 else f"{size_bytes:.0f} B"


def share(fraction: float | None) -> str:
    if fraction is None:
        return MISSING
    if 0 < fraction < 0.001:
        return "<0.1%"
    if 0.9995 <= fraction <= 1:
        return "100%"
    return (
        f"{fraction:.1%}" if 0 < fraction < 0.0995 or 0.995 <= fraction < 1 else f"{fraction:.0%}"
    )


def number(value: float | None) -> str:
    if value is None:
        return MISSING
    return f"{value:,.0f}" if value == round(value) or value >= 100 else f"{value:,.1f}"


def times(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{_three_digits(ratio)}×"


def change(ratio: float) -> str:
    """Write a ratio of times, new over old, as `2.03× faster` or `143× slower`."""
    return f"{times(ratio)} slower" if ratio > 1 else f"{times(1 / ratio)} faster"


def count(amount: int, noun: str, plural: str | None = None) -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def span(written: Callable[[float], str], low: float, high: float) -> str:
    """Write a range, as in `2 ms to 5 ms`, or just `2 ms` if both ends are equal."""
    return " to ".join(dict.fromkeys([written(low), written(high)]))


def listing(items: Sequence[str], most: int = 3) -> str:
    """Write a list, as in `a, b and c`, or `a, b, c and 4 more`."""
    shown = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else list(items)
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def parse_duration_us(text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([a-zµμ]+)", text.strip().lower())
    if not found or found[2] not in _US_PER_UNIT:
        raise OrtviewError(f"{text!r} is not a time. Give a unit, as in 800us, 5ms or 1.5s.")
    return float(found[1]) * _US_PER_UNIT[found[2]]


def parse_share(text: str) -> float:
    # A bare 0.05 could mean 5% or 0.05%, and a gate must not guess.
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*%|0", text.strip())
    if not found:
        raise OrtviewError(f"{text!r} is not a percentage. Write it with its sign, as in 5%.")
    return float(found[1] or 0) / 100
