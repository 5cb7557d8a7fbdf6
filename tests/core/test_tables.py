from dataclasses import dataclass, replace

import pytest
from support import FALLBACK, FP32, built

import ortview
from ortview.core import schemas
from ortview.core.cache import HasCache, cached


@pytest.mark.parametrize("source", [FALLBACK, FP32, None])
def test_every_table_has_its_declared_columns(source):
    trace = (ortview.load(source) if source else built([]))._scope.trace
    for name in ("nodes", "shapes", "runs", "device", "startup", "layers"):
        assert dict(getattr(trace, name).schema) == dict(getattr(schemas, name.upper())), name
    memory = schemas.CALL_MEMORY if source == FP32 else {}
    assert dict(trace.calls.schema) == {**schemas.CALLS, **memory}


def test_a_result_is_kept_however_it_is_asked_for_and_goes_with_its_owner():
    @dataclass(frozen=True, eq=False)
    class Owner(HasCache):
        size: int

    @cached
    def listed(owner, by="node"):
        return [owner.size, by]

    owner = Owner(1)
    assert listed(owner) is listed(owner, "node") is listed(owner, by="node")
    assert (len(owner.cache), listed(replace(owner, size=2))) == (1, [2, "node"])
