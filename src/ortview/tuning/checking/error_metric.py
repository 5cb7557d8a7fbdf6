"""The measure of error that the user chose: a built-in one, or a function of their own."""

import math
import runpy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ortview.comparison.measured import Metric
from ortview.core.errors import OrtviewError
from ortview.core.files import user_path

Tensors = Mapping[str, Any]
MetricFunction = Callable[[dict[str, Any], dict[str, Any], dict[str, Any]], float]
_SIGNATURE = (
    "It is called as function(baseline, candidate, inputs), with three dictionaries of arrays by "
    "name, and must return a number. 0 means equal."
)


class ErrorMetric(NamedTuple):
    name: str = Metric.MAX
    function: MetricFunction | None = None
    file: str | None = None

    def measure(self, baseline: Tensors, candidate: Tensors, inputs: Tensors) -> float:
        """The user's function gets copies, since it may change its arguments."""
        from copy import deepcopy

        assert self.function
        try:
            error = float(
                self.function(*(deepcopy(dict(t)) for t in (baseline, candidate, inputs)))
            )
        except Exception as cause:
            message = f"The error metric {self.name} raised {type(cause).__name__}: {cause}"
            raise MetricFailed(f"{message}. {_SIGNATURE}") from cause
        if error < 0:
            raise MetricFailed(
                f"The error metric {self.name} returned {error:g}, but an error cannot be "
                "negative. If a negative value means an improvement, return max(value, 0)."
            )
        return math.inf if math.isnan(error) else error


class MetricFailed(OrtviewError):
    """The user's function is at fault, and not the candidate that it was given."""


def error_metric(choice: str | MetricFunction) -> ErrorMetric:
    if callable(choice):
        return ErrorMetric(f"{getattr(choice, '__name__', 'function')}()", choice)
    if choice in list(Metric):
        return ErrorMetric(choice)
    file, _, name = choice.rpartition(":")
    if not file.endswith(".py"):
        raise OrtviewError(
            f"{choice!r} is not an error metric. Use {', '.join(Metric)} or FILE.py:FUNCTION."
        )
    try:
        function = runpy.run_path(str(user_path(file))).get(name)
    except Exception as error:
        raise OrtviewError(f"Cannot load the error metric from {file}: {error}") from error
    if not callable(function):
        raise OrtviewError(f"{file} has no function called {name!r}.")
    return ErrorMetric(f"{name}()", function, file)
