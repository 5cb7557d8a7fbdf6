"""What `tune` found, as JSON. Its three kinds of result have the same keys."""

import math

from ortview.experiments.attempt import Attempt, Status
from ortview.experiments.ranking import Setting
from ortview.experiments.search import Found
from ortview.experiments.sweep import Size, best_size
from ortview.render.documents import Document

_UNMEASURED = dict.fromkeys(("ratio", "ratio_interval", "verdict", "max_error", "cosine"))
_SETTING_KEYS = ("provider", "threads", "status", "detail", "rounds_us", "rank", "median_us")


def ranking(settings: list[Setting]) -> Document:
    rows: list[Document] = [
        {key: getattr(one, key) for key in _SETTING_KEYS} | {"changes": []} | _UNMEASURED
        for one in settings
    ]
    return {"best": rows[0], "candidates": rows, "sweep": None}


def _attempt(attempt: Attempt, rank: int | None) -> Document:
    row = {
        "provider": attempt.settings.first_provider,
        "threads": attempt.settings.threads,
        "status": attempt.status.value,
        "detail": attempt.detail,
        "rounds_us": [],
        "rank": rank,
        "median_us": None,
        "changes": attempt.names,
        **_UNMEASURED,
    }
    if not attempt.changes:
        return row | {"ratio": 1.0, "ratio_interval": [1.0, 1.0], "max_error": 0.0, "cosine": 1.0}
    if attempt.timing and attempt.estimate and attempt.outputs:
        error = attempt.max_error
        row |= {
            "median_us": attempt.timing.b.wall_us,
            "ratio": attempt.estimate.ratio,
            "ratio_interval": list(attempt.estimate.interval),
            "verdict": str(attempt.word),
            "max_error": None if error is None or math.isinf(error) else error,
            "cosine": attempt.outputs.cosine,
        }
    return row


def search(found: Found) -> Document:
    allowed = [one for one in found.timed if one.status is Status.OK and one is not found.best]
    ranks = {id(one): rank for rank, one in enumerate([found.best, *allowed], 1)}
    untimed = [one for one in found.attempts if one.timing is None]
    best = _attempt(found.best, 1)
    if not found.best.changes and found.timed and found.timed[0].timing:
        best["median_us"] = found.timed[0].timing.a.wall_us
    rows = [_attempt(one, ranks.get(id(one))) for one in [*found.timed, *untimed]]
    return {"best": best, "candidates": rows, "sweep": None}


def _size(size: Size) -> Document:
    return {
        "dims": {size.dim: size.size},
        "median_us": size.percentile_us(50),
        "p95_us": size.percentile_us(95),
        "items_per_s": size.items_per_s,
        "runs": size.runs,
        "detail": size.error,
    }


def sweep(sizes: list[Size], max_latency_us: float | None) -> Document:
    best = best_size(sizes, max_latency_us)
    return {"best": best and _size(best), "candidates": [], "sweep": list(map(_size, sizes))}
