"""What a recording knows that ORT's profile does not. This is a stored format: only add fields."""

from enum import StrEnum

import msgspec

EVENT_NAME = "ortview_facts"
VERSION = 1
NOT_STORED = "(not stored)"  # the value of an option that could hold a secret


class Cause(StrEnum):
    NOT_IN_BUILD = "not-in-build"
    NOT_LOADED = "not-loaded"
    FAILED = "failed"
    NO_KERNEL = "no-kernel"
    ON_PURPOSE = "on-purpose"
    DECLINED = "declined"
    UNKNOWN = "unknown"


class Obstacle(StrEnum):
    """What would have to change for a provider to take a node."""

    OP = "op"
    OPSET = "opset"
    TYPE = "type"
    OPTION = "option"


class Reason(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a node ran on the CPU."""

    cause: str  # a Cause, or one that a later release added
    detail: str
    obstacle: str | None = None  # an Obstacle, where it is known
    nearest_opset: int | None = None  # of those for which the provider has the op


class RunTimes(msgspec.Struct, frozen=True):
    """Medians over the profiled runs. Wall time beyond the caller's CPU time was spent waiting."""

    wall_us: float
    cpu_us: float  # of all the process's threads, spinning ones included
    caller_cpu_us: float  # of the thread that called Run()


class Peaks(msgspec.Struct, frozen=True):
    """The most that one provider got out of the machine."""

    provider: str
    gflops_per_s: dict[str, float]  # by the type of the arithmetic: float, float16 or int8
    gbytes_per_s: list[tuple[int, float]]  # by the bytes that are gone over, rising


class NodeWork(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the model knows of a node's work, and its shapes in the profile do not show."""

    weight_dims: tuple[int, ...] = ()  # of its main weight
    weight_bytes: int = 0  # of all its weights
    attributes: dict[str, str] = {}
    denormals: int = 0  # among its weights


class SourceLine(msgspec.Struct, frozen=True, omit_defaults=True):
    """One frame of the stack that made a node. A recording stores neither `folder` nor `text`."""

    file: str
    line: int
    function: str
    folder: str = ""
    text: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Processor(msgspec.Struct, frozen=True):
    architecture: str  # as platform.machine() gives it
    int8_instructions: list[str] | None = None  # such as VNNI; None where the system does not say

    @property
    def is_x86(self) -> bool:
        return self.architecture.lower() in ("x86_64", "amd64", "x86", "i386", "i686")

    @property
    def description(self) -> str:
        if self.int8_instructions is None:
            return self.architecture
        instructions = ", ".join(self.int8_instructions) or "no fast int8 instructions"
        return f"{self.architecture} with {instructions}"


class Metadata(msgspec.Struct, frozen=True, omit_defaults=True):
    in_application: bool = False  # first, so that a file's first bytes show it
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
    model_sha256: str | None = None
    recorded_at: str | None = None  # ISO 8601, in UTC
    origin_unix_ns: int | None = None  # the instant from which the events' times count
    run_times: RunTimes | None = None
    assumed_values: dict[str, str] = {}  # by input, in words
    run_errors: dict[str, int] = {}  # how many runs raised each message
    plugins: dict[str, str] = {}  # by provider: its module, or its library's file name
    dims: dict[str, int] = {}  # every symbolic size, assumed or given
    peaks: Peaks | None = msgspec.field(default=None, name="ceilings")
    work: dict[str, NodeWork] = {}  # by the node's name in the profile
    weights_as_inputs: int = 0
    layer_files: dict[str, str] = {}  # by name: what a provider wrote about its layers
    processor: Processor | None = None
    is_native: bool = False  # its program created it through ORT's C API
    is_genai: bool = False  # its model belongs to a folder of onnxruntime-genai
    sources: dict[str, SourceLine] = {}  # by the node's name in the profile
    producers: dict[str, list[str]] = {}  # the names of the nodes that feed each node
    is_service: bool = False  # its program had not ended by itself
    consecutive_runs: int | None = None  # if the runs after so many are only a sample


def as_event(metadata: Metadata) -> bytes:
    """Return one line in ORT's own style, without the comma that follows it."""
    return (
        b'{"cat" : "Session","pid" :0,"tid" :0,"dur" :0,"ts" :0,"ph" : "X","name" :"%s",'
        b'"args" : {"version" : "%d","facts" : %s}}'
    ) % (EVENT_NAME.encode(), VERSION, msgspec.json.encode(metadata))
