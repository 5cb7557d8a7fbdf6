"""`compare` on models: from its arguments to a measured pair."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ortview.api.job import make_job
from ortview.capture.inputs import explaining_failure
from ortview.capture.job import Job
from ortview.comparison.pair import SMALLEST_CHANGE, Pair, require_smallest_change
from ortview.comparison.sides import blamed_on
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.progress import progress_line
from ortview.experiments.models import compare_models
from ortview.experiments.stopping import StoppingRule
from ortview.ort.settings import ProviderChoice

BUDGET_S = 60.0


def _on_the_inputs_of(a: Job, b: Job) -> Job:
    """By name; or in order, where the two models name their inputs differently."""
    names = [value.name for value in b.graph.inputs]
    feeds = a.inputs.feeds
    if unknown := [name for name in names if name not in feeds]:
        if len(names) != len(a.graph.inputs):
            raise OrtviewError(f"It takes {units.listing(unknown)}, which A does not.")
        feeds = {name: feeds[own.name] for name, own in zip(names, a.graph.inputs, strict=True)}
    # A model converted to fp16 may have had its inputs converted too.
    dtypes = {value.name: value.dtype for value in b.graph.inputs if not value.is_sequence}
    feeds = {
        name: array.astype(dtypes[name], copy=False) if dtypes.get(name) else array
        for name, array in feeds.items()
    }
    return replace(b, inputs=replace(a.inputs, feeds=feeds))


def measured_pair(
    a: Any,
    b: Any = None,
    *,
    min_change: float = SMALLEST_CHANGE,
    limit: float | None = None,
    budget_s: float = BUDGET_S,
    b_providers: Sequence[ProviderChoice] | None = None,
    b_threads: int | None = None,
    b_config: Mapping[str, str] | None = None,
    b_python: StrPath | None = None,
    **shared: Any,
) -> Pair:
    """`shared` are arguments of `make_job`."""
    require_smallest_change(min_change)
    if b is None and not (b_providers or b_config or b_python) and b_threads is None:
        raise OrtviewError(
            "Name a second model, or say how B differs: --b-provider, --b-threads, --b-config or "
            "--b-python."
        )
    with blamed_on("A"):
        a_job = make_job(a, **shared)
    own: dict[str, Any] = dict(shared, config={**(shared.get("config") or {}), **(b_config or {})})
    if b_providers:
        own["providers"] = b_providers
    if b_threads is not None:
        own["threads"] = b_threads
    with blamed_on("B"):
        b_job = _on_the_inputs_of(a_job, make_job(a if b is None else b, made=a_job.inputs, **own))
    python = os.fspath(user_path(b_python)) if b_python else None
    rule = StoppingRule(budget_s, min_change, limit)
    with progress_line() as line, explaining_failure(a_job.inputs):
        return compare_models(a_job, b_job, python, rule, line.say)
