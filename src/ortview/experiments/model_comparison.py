"""`compare` on models: from its arguments to a measured pair."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from ortview.capture.feeds.inputs import explaining_failure
from ortview.capture.job import make_job
from ortview.comparison.measured import DEFAULT_MAX_ERROR, Metric
from ortview.comparison.pair import SMALLEST_CHANGE, Pair, require_smallest_change
from ortview.comparison.sides import blamed_on
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.core.interface import option
from ortview.core.progress import progress_line
from ortview.experiments import error_metric as metrics
from ortview.experiments.models import ComparisonOptions, compare_models
from ortview.experiments.stopping import StoppingRule
from ortview.ort.settings import ProviderChoice

BUDGET_S = 60.0


def measured_pair(
    a: Any,
    b: Any = None,
    *,
    min_change: float = SMALLEST_CHANGE,
    limit: float | None = None,
    budget_s: float = BUDGET_S,
    max_error: float | None = None,
    error_metric: str | metrics.MetricFunction = Metric.MAX,
    b_providers: Sequence[ProviderChoice] | None = None,
    b_threads: int | None = None,
    b_config: Mapping[str, str] | None = None,
    b_python: StrPath | None = None,
    **shared: Any,
) -> Pair:
    """`shared` are arguments of `make_job`."""
    require_smallest_change(min_change)
    if b is None and not (b_providers or b_config or b_python) and b_threads is None:
        ways = ", ".join(map(option, ("--b-provider", "--b-threads", "--b-config", "--b-python")))
        raise OrtviewError(f"Name a second model, or say how B differs with one of {ways}.")
    with blamed_on("A"):
        a_job = make_job(a, **shared)
    for_b: dict[str, Any] = dict(
        shared, config={**(shared.get("config") or {}), **(b_config or {})}
    )
    if b_providers:
        for_b["providers"] = b_providers
    if b_threads is not None:
        for_b["threads"] = b_threads
    with blamed_on("B"):
        b_job = make_job(a if b is None else b, made=a_job.inputs, **for_b)
    options = ComparisonOptions(
        StoppingRule(budget_s, min_change, limit),
        metrics.error_metric(error_metric),
        DEFAULT_MAX_ERROR if max_error is None else max_error,
        os.fspath(user_path(b_python)) if b_python else None,
    )
    with progress_line() as line, explaining_failure(a_job.inputs):
        return compare_models(a_job, b_job, options, line.say)
