"""What `tune` found, as JSON. A search and a sweep have the same keys."""

import math

from ortview.comparison.measured import Metric
from ortview.experiments.attempt import Attempt, SearchResult
from ortview.experiments.program import ProgramResult
from ortview.experiments.sweep import Size, best_size
from ortview.render.documents import Document


def _finite(error: float | None) -> float | None:
    return None if error is None or math.isinf(error) else error


def _attempt(attempt: Attempt, rank: int | None, result: SearchResult) -> Document:
    rounds_us = attempt.first_timing.rounds_us if attempt.first_timing else []
    row = {
        "provider": attempt.settings.first_provider,
        "threads": attempt.settings.threads,
        "status": attempt.status.value,
        "detail": attempt.detail,
        "rounds_us": [b_us if attempt.changes else a_us for a_us, b_us in rounds_us],
        "rank": rank,
        "median_us": result.run_us(attempt),
        "changes": [] if result.is_ranking else attempt.names,
        **dict.fromkeys(("ratio", "ratio_interval", "verdict", "max_error", "cosine", "error")),
        "outputs": None,
        "removed_inputs": list(attempt.removed_inputs),
        "sensitive_nodes": {
            node: _finite(error)
            for change in attempt.changes
            for node, error in change.sensitive_nodes.items()
        },
    }
    if not attempt.changes:
        row |= {"ratio": 1.0, "ratio_interval": [1.0, 1.0]}
        return row | {"max_error": 0.0, "cosine": 1.0, "error": 0.0}
    if attempt.estimate:
        row["ratio"], row["ratio_interval"] = attempt.ratio, list(attempt.estimate.interval)
        row["verdict"] = str(attempt.verdict)
    if check := attempt.outputs:
        row["outputs"] = [output._asdict() for output in check.differences]
        if check.is_complete or check.exceeds(result.max_error):
            row["max_error"] = _finite(check.error_by(Metric.MAX))
            row["cosine"], row["error"] = check.cosine, _finite(check.error)
    return row


def search(result: SearchResult) -> Document:
    ranks = {attempt.title: rank for rank, attempt in result.ranked}
    listed = [attempt for _, attempt in result.ranked] if result.is_ranking else result.timed
    titles = {attempt.title for attempt in listed}
    listed += [attempt for attempt in result.attempts if attempt.title not in titles]
    return {
        "best": _attempt(result.best, 1, result),
        "candidates": [_attempt(attempt, ranks.get(attempt.title), result) for attempt in listed],
        "sweep": None,
        "saved": result.saved.as_posix() if result.saved else None,
        "model_changed": result.best.changes_model,
        "interrupted": result.was_interrupted,
    }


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


def program(result: ProgramResult) -> Document:
    sessions = []
    for model in result.models:
        found = search(model.result) if model.result else {"best": None, "candidates": []}
        best = found["best"] if model.result and model.result.best.changes else None
        sessions.append(
            {
                "name": model.name,
                "best": best,
                "candidates": found["candidates"],
                "detail": model.why_not,
            }
        )
    proof, whole = result.proof, None
    if proof and proof.estimate:
        ratio, interval = proof.estimate
        whole = {"ratio": ratio, "ratio_interval": list(interval), "rounds": proof.rounds}
        whole |= {"baseline_us": proof.baseline_us, "same_output": proof.has_same_output}
    return {
        "sessions": sessions,
        "program": whole,
        "together": {title: estimate.ratio for title, estimate in result.together.items()},
        "failure": proof.failure if proof else None,
        "saved": result.saved.as_posix() if result.saved else None,
        "interrupted": result.was_interrupted,
    }
