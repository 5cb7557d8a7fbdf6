"""Remember an analysis on the object it was computed from, so that both are freed together."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

Owner = TypeVar("Owner")
Result = TypeVar("Result")
Params = ParamSpec("Params")


def cached(
    compute: Callable[Concatenate[Owner, Params], Result],
) -> Callable[Concatenate[Owner, Params], Result]:
    @wraps(compute)
    def remembered(owner: Owner, /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        results: dict[object, Result] = vars(owner).setdefault("_results", {})
        key = (compute.__module__, compute.__qualname__, args, tuple(kwargs.items()))
        if key not in results:
            results[key] = compute(owner, *args, **kwargs)
        return results[key]

    return remembered
