"""What a recording knows that ORT's profile does not. This is a stored format: only add fields."""

import msgspec

EVENT_NAME = "ortview_facts"
VERSION = 1


class Reason(msgspec.Struct, frozen=True):
    """Why a node ran on the CPU."""

    cause: str  # not-in-build, not-loaded, no-kernel, on-purpose, declined or unknown
    detail: str


class Facts(msgspec.Struct, frozen=True, omit_defaults=True):
    ort_version: str | None = None
    requested_providers: list[str] = []
    loaded_providers: list[str] = []
    load_errors: dict[str, Reason] = {}  # by provider
    provider_options: dict[str, dict[str, str]] = {}
    options: dict[str, str] = {}
    model_name: str | None = None
    opsets: dict[str, int] = {}
    inputs: dict[str, str] = {}
    assumed_dims: dict[str, int] = {}
    warmup_runs: int = 0
    unprofiled_median_us: float | None = None
    cpu_reasons: dict[str, Reason] = {}  # by the node's name in the profile
    modules: dict[str, str] = {}  # by node name, where the name itself has no path
    partitions: dict[str, list[tuple[str, str]]] = {}  # node name → (name, op) of its contents


def as_event(facts: Facts) -> bytes:
    """One line in ORT's own style, without the comma that follows it."""
    return (
        b'{"cat" : "Session","pid" :0,"tid" :0,"dur" :0,"ts" :0,"ph" : "X","name" :"%s",'
        b'"args" : {"version" : "%d","facts" : %s}}'
    ) % (EVENT_NAME.encode(), VERSION, msgspec.json.encode(facts))
