"""Results that are computed once, and kept for as long as what they were computed from.

A Trace, a Scope and a Pair each have a `cache`. A function marked `@cached` keeps its result in
that of its first argument, so the result is freed with it. Selecting other runs makes a new Scope
with an empty cache, while what was cached on the Trace stays.
"""

import inspect
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

Params = ParamSpec("Params")
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class HasCache:
    # By the function's name and its other arguments. `dataclasses.replace` starts an empty one.
    cache: dict[tuple[Hashable, ...], Any] = field(default_factory=dict, init=False, repr=False)


Owner = TypeVar("Owner", bound=HasCache)


def cached(
    compute: Callable[Concatenate[Owner, Params], Result],
) -> Callable[Concatenate[Owner, Params], Result]:
    name = f"{compute.__module__}.{compute.__qualname__}"
    signature = inspect.signature(compute)

    @wraps(compute)
    def remembered(owner: Owner, /, *args: Params.args, **kwargs: Params.kwargs) -> Result:
        key = (name, *args)
        # However a call spells its arguments, it must find the same entry.
        if len(key) != len(signature.parameters):
            call = signature.bind(owner, *args, **kwargs)
            call.apply_defaults()
            key = (name, *call.args[1:])
        if key not in owner.cache:
            owner.cache[key] = compute(owner, *args, **kwargs)
        result: Result = owner.cache[key]
        return result

    return remembered
