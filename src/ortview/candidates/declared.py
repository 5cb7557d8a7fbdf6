"""Every candidate. Rewrites are applied in this order, so the lossy ones come last."""

from collections.abc import Mapping, Sequence
from functools import partial

from ortview.candidates import quantising, reach, rewriting
from ortview.candidates.candidate import Candidate, Family, Situation
from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.ort import providers
from ortview.ort.settings import DENORMALS_AS_ZERO, SPINNING, Binding, Settings

PROVIDERS, THREADS = "providers", "threads"


def _with_options(situation: Situation, options: Mapping[str, str]) -> Settings:
    return Settings({situation.settings.first_provider: dict(options)})


def _graph_capture(situation: Situation) -> Settings:
    capturing = _with_options(situation, situation.provider.graph_capture)
    return capturing.changed_by(Settings(binding=Binding.FIXED, fixed_dims=situation.dims))


def _int8(
    name: str, title: str, per_channel: bool = False, reduce_range: bool = False
) -> Candidate:
    rewrite = partial(quantising.dynamic_int8, per_channel=per_channel, reduce_range=reduce_range)
    return Candidate(
        name, Family.LOSSY, title, reach.weights, rewrite=rewrite, group="int8", slot="precision"
    )


def _int4(name: str, title: str, accuracy_level: int | None) -> Candidate:
    return Candidate(
        name,
        Family.LOSSY,
        title,
        reach.weights,
        rewrite=partial(quantising.int4_weights, accuracy_level=accuracy_level),
        needs=("onnx_ir",),
        group="int4",
        slot="precision",
    )


def _optimization(level: str) -> Candidate:
    return Candidate(
        f"optimization-{level}",
        Family.SETTINGS,
        f"optimisation level {level}",
        reach.unknown,
        lambda _: Settings(optimization=level),
        group="optimization",
        slot="optimization",
    )


_SAME_SHAPES = "only for inputs of these shapes"
CANDIDATES = (
    Candidate(
        "spinning",
        Family.SETTINGS,
        "no spinning",
        reach.pool,
        lambda _: Settings(config={SPINNING: "0"}),
    ),
    _optimization("extended"),
    _optimization("basic"),
    Candidate(
        "arena", Family.SETTINGS, "no arena", reach.on_cpu, lambda _: Settings(has_arena=False)
    ),
    Candidate(
        "memory-pattern",
        Family.SETTINGS,
        "no memory pattern",
        reach.unknown,
        lambda _: Settings(has_memory_pattern=False),
    ),
    Candidate(
        "denormals",
        Family.SETTINGS,
        "denormals as zero",
        reach.on_cpu,
        lambda _: Settings(config={DENORMALS_AS_ZERO: "1"}),
        caution="it takes only in a process's first session",
    ),
    Candidate(
        "fixed-shapes",
        Family.SETTINGS,
        "fixed shapes",
        reach.symbolic_sizes,
        lambda situation: Settings(fixed_dims=situation.dims),
        caution=_SAME_SHAPES,
    ),
    Candidate(
        "io-binding",
        Family.SETTINGS,
        "I/O binding",
        reach.device,
        lambda _: Settings(binding=Binding.OUTPUTS),
        slot="binding",
    ),
    Candidate(
        "graph-capture",
        Family.SETTINGS,
        "graph capture",
        reach.graph_capture,
        _graph_capture,
        slot="binding",
        caution=_SAME_SHAPES,
    ),
    Candidate(
        "conv-search",
        Family.SETTINGS,
        "heuristic convolution search",
        reach.convolution_search,
        lambda situation: _with_options(situation, situation.provider.quick_new_shapes),
    ),
    Candidate(
        "constant-weights",
        Family.EQUAL,
        "weights out of the inputs",
        reach.weights_as_inputs,
        rewrite=rewriting.constant_weights,
    ),
    Candidate(
        "conv-affine",
        Family.EQUAL,
        "Mul and Add folded into Conv",
        reach.affine,
        rewrite=rewriting.conv_affine,
        needs=("onnxscript",),
    ),
    Candidate(
        "hardswish",
        Family.EQUAL,
        "HardSwish fused",
        reach.hardswish,
        rewrite=rewriting.hardswish,
        needs=("onnxscript",),
    ),
    Candidate(
        "onnxscript",
        Family.EQUAL,
        "onnxscript's optimiser",
        reach.unknown,
        rewrite=rewriting.optimised,
        needs=("onnxscript",),
    ),
    Candidate(
        "transformer",
        Family.EQUAL,
        "ORT's transformer fusions",
        reach.attention,
        rewrite=rewriting.transformer_fusions,
        needs=("sympy",),
    ),
    Candidate(
        "conv2d", Family.EQUAL, "Conv1d as Conv2d", reach.conv1d, rewrite=rewriting.conv1d_as_conv2d
    ),
    _int8("int8", "dynamic int8"),
    _int8("int8-per-channel", "dynamic int8, per channel", per_channel=True),
    _int8(
        "int8-reduced-range",
        "dynamic int8, per channel, 7 bits",
        per_channel=True,
        reduce_range=True,
    ),
    Candidate(
        "int8-static",
        Family.LOSSY,
        "static int8",
        reach.calibrated,
        rewrite=quantising.static_int8,
        group="int8",
        slot="precision",
        caution="calibrated and checked on the same inputs",
    ),
    _int4("int4", "4-bit weights", None),
    _int4("int4-accuracy-4", "4-bit weights, int8 arithmetic", 4),
    Candidate(
        "fp16",
        Family.LOSSY,
        "fp16",
        reach.fp16,
        rewrite=quantising.fp16,
        needs=("sympy",),
        slot="precision",
    ),
)
NAMES = (PROVIDERS, THREADS, *dict.fromkeys(one.group or one.name for one in CANDIDATES))


def thread_count(count: int) -> Candidate:
    return Candidate(
        f"threads-{count}",
        Family.SETTINGS,
        units.count(count, "thread"),
        partial(reach.threads, count=count),
        lambda _: Settings(threads=count),
        group=THREADS,
        slot=THREADS,
    )


def provider(name: str, settings: Settings) -> Candidate:
    return Candidate(
        providers.key(name),
        Family.SETTINGS,
        providers.short(name),
        lambda _: 1.0,
        lambda _: settings,
        group=PROVIDERS,
        slot=PROVIDERS,
    )


def is_chosen(candidate: Candidate, names: Sequence[str]) -> bool:
    return bool({"all", candidate.name, candidate.group, candidate.family} & set(names))


def require_known(names: Sequence[str]) -> None:
    known = {"all", *Family, *NAMES, *(one.name for one in CANDIDATES)}
    if unknown := [name for name in names if name not in known]:
        raise OrtviewError(
            f"There is no {unknown[0]!r} to try. Use all; a family ({', '.join(Family)}); or "
            f"{', '.join(NAMES)}."
        )
