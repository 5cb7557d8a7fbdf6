"""Every candidate. Rewrites are applied in this order, so the lossy ones come last."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.core.ort import providers
from ortview.core.ort.settings import (
    DENORMALS_AS_ZERO,
    FOLD_DEQUANTIZE,
    SPINNING,
    Binding,
    Settings,
    provider_chain,
)
from ortview.tuning.candidates import editing, quantising, reach, rewriting
from ortview.tuning.candidates.candidate import Candidate, Family, Situation

PROVIDERS, THREADS, TENSORRT_FP16 = "providers", "threads", "tensorrt-fp16"
LOSSLESS = "lossless"  # the settings and the equal rewrites
STATIC_INT8 = "int8-static"


def _with_options(situation: Situation, options: Mapping[str, str]) -> Settings:
    return Settings({situation.settings.first_provider: dict(options)})


def _fp16_options(situation: Situation) -> Settings:
    options = situation.provider.fp16_options
    return _with_options(situation, options) if options else Settings()


def _graph_capture(situation: Situation) -> Settings:
    capturing = _with_options(situation, situation.provider.graph_capture)
    return capturing.changed_by(Settings(binding=Binding.FIXED, fixed_dims=situation.dims))


def _gain(share: float) -> Callable[[Situation], float]:
    return lambda _: share


def _int8(name: str, title: str, gain: float, **options: Any) -> Candidate:
    return Candidate(
        name,
        Family.LOSSY,
        title,
        reach.dynamic_int8,
        rewrite=partial(quantising.dynamic_int8, **options),
        group="int8",
        slot="precision",
        likely_gain=_gain(gain),
    )


def _int4(name: str, title: str, accuracy_level: int | None, gain: float) -> Candidate:
    """Declare a 4-bit candidate. It gains most where reading the weights is what takes the time."""
    return Candidate(
        name,
        Family.LOSSY,
        title,
        reach.four_bit_weights,
        oldest_ort=(1, 22),
        rewrite=partial(quantising.int4_weights, accuracy_level=accuracy_level),
        needs=("onnx_ir",),
        group="int4",
        slot="precision",
        likely_gain=lambda situation: (
            gain if situation.streams_weights and situation.is_on_cpu else gain / 8
        ),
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


_SAME_SHAPES = "The session then accepts only inputs of the shapes that were tuned."
CANDIDATES = (
    Candidate(
        "spinning",
        Family.SETTINGS,
        "thread spinning off",
        reach.pool,
        lambda _: Settings(config={SPINNING: "0"}),
        only_schedules=True,
    ),
    _optimization("extended"),
    _optimization("basic"),
    Candidate(
        "arena",
        Family.SETTINGS,
        "memory arena off",
        reach.on_cpu,
        lambda _: Settings(has_arena=False),
        only_schedules=True,
    ),
    Candidate(
        "memory-pattern",
        Family.SETTINGS,
        "memory pattern off",
        reach.unknown,
        lambda _: Settings(has_memory_pattern=False),
        only_schedules=True,
    ),
    Candidate(
        "denormals",
        Family.SETTINGS,
        "denormals flushed to zero",
        reach.on_cpu,
        lambda _: Settings(config={DENORMALS_AS_ZERO: "1"}),
        fits_any_program=False,
        caution="Flushing denormals takes effect only in the first session of a process.",
    ),
    Candidate(
        "fold-dequantize",
        Family.SETTINGS,
        "weights dequantised at start-up",
        reach.dequantised_weights,
        lambda _: Settings(config={FOLD_DEQUANTIZE: "1"}),
        likely_gain=_gain(1),
        caution="The weights are then held as floats, which uses more memory.",
    ),
    Candidate(
        "fixed-shapes",
        Family.SETTINGS,
        "fixed shapes",
        reach.symbolic_sizes,
        lambda situation: Settings(fixed_dims=situation.dims),
        caution=_SAME_SHAPES,
        narrows_inputs=True,
        fits_any_program=False,
    ),
    Candidate(
        "io-binding",
        Family.SETTINGS,
        "I/O binding",
        reach.device,
        lambda _: Settings(binding=Binding.OUTPUTS),
        fits_any_program=False,
        likely_gain=_gain(0.2),
        caution="The gain holds only for outputs that the program does not copy to the host.",
        slot="binding",
    ),
    Candidate(
        "graph-capture",
        Family.SETTINGS,
        "graph capture",
        reach.graph_capture,
        _graph_capture,
        likely_gain=_gain(0.35),
        slot="binding",
        caution=_SAME_SHAPES,
        narrows_inputs=True,
        fits_any_program=False,
    ),
    Candidate(
        "conv-search",
        Family.SETTINGS,
        "heuristic convolution search",
        reach.convolution_search,
        lambda situation: _with_options(situation, situation.provider.quick_new_shapes),
    ),
    Candidate(
        "nhwc",
        Family.SETTINGS,
        "channels-last convolutions",
        reach.channels_last,
        lambda situation: _with_options(situation, {"prefer_nhwc": "1"}),
        likely_gain=_gain(0.18),
    ),
    Candidate(
        "tf32",
        Family.LOSSY,
        "TF32 arithmetic",
        reach.tf32,
        lambda situation: _with_options(situation, {"use_tf32": "1"}),
        likely_gain=_gain(0.3),
    ),
    Candidate(
        TENSORRT_FP16,
        Family.LOSSY,
        "TensorRT with fp16",
        reach.tensorrt_fp16,
        lambda _: Settings(provider_chain("tensorrt", {"trt_fp16_enable": "True"})),
        slot="precision",
        likely_gain=_gain(0.4),
    ),
    Candidate(
        editing.CONSTANT_WEIGHTS,
        Family.EQUAL,
        "weights removed from the inputs",
        reach.weights_as_inputs,
        rewrite=editing.constant_weights,
        narrows_inputs=True,
        likely_gain=_gain(0.5),
    ),
    Candidate(
        "conv-affine",
        Family.EQUAL,
        "Mul and Add folded into Conv",
        reach.affine,
        rewrite=rewriting.conv_affine,
        likely_gain=_gain(1),
    ),
    Candidate(
        "hardswish",
        Family.EQUAL,
        "HardSwish fused",
        reach.hardswish,
        rewrite=rewriting.hardswish,
        likely_gain=_gain(0.8),
        needs=("onnxscript",),
    ),
    Candidate(
        "onnxscript",
        Family.EQUAL,
        "onnxscript's optimiser",
        reach.unknown,
        rewrite=rewriting.optimised,
        likely_gain=_gain(0.04),
        effort=3,
        needs=("onnxscript",),
    ),
    Candidate(
        "transformer",
        Family.EQUAL,
        "ORT's transformer fusions",
        reach.attention,
        rewrite=rewriting.transformer_fusions,
        likely_gain=_gain(0.3),
        effort=6,
        needs=("sympy",),
    ),
    Candidate(
        "stft-conv",
        Family.EQUAL,
        "STFT as a Conv",
        reach.stft,
        rewrite=rewriting.stft_as_conv,
        likely_gain=_gain(0.8),
    ),
    Candidate(
        "weights-second",
        Family.EQUAL,
        "weights as the second operand of MatMul",
        reach.weights_first,
        rewrite=rewriting.weights_second,
        likely_gain=_gain(0.5),
    ),
    Candidate(
        "conv2d",
        Family.EQUAL,
        "Conv1d as Conv2d",
        reach.conv1d,
        rewrite=rewriting.conv1d_as_conv2d,
        likely_gain=_gain(0.2),
    ),
    Candidate(
        "accuracy-level",
        Family.LOSSY,
        "MatMulNBits with accuracy_level=4",
        reach.int4_products,
        rewrite=quantising.int8_arithmetic,
        group="int4",
        likely_gain=_gain(0.7),
    ),
    Candidate(
        "unsigned-activations",
        Family.LOSSY,  # without VNNI, the faster kernels can overflow
        "uint8 activations",
        reach.signed_activations,
        rewrite=quantising.unsigned_activations,
        likely_gain=_gain(0.7),
    ),
    Candidate(
        "8-bit-activations",
        Family.LOSSY,
        "8-bit activations",
        reach.wide_activations,
        rewrite=quantising.eight_bit_activations,
        slot="precision",
        likely_gain=_gain(0.6),
    ),
    _int8("int8", "dynamic int8", 0.35),
    _int8("int8-per-channel", "per-channel dynamic int8", 0.1, per_channel=True),
    _int8(
        "int8-reduced-range",
        "per-channel dynamic int8 with 7-bit weights",
        0.34,
        per_channel=True,
        reduce_range=True,
    ),
    Candidate(
        STATIC_INT8,
        Family.LOSSY,
        "static int8",
        reach.calibrated,
        rewrite=quantising.static_int8,
        group="int8",
        slot="precision",
        likely_gain=_gain(0.3),
        effort=20,
        is_calibrated=True,
    ),
    _int4("int4", "4-bit weights", None, 0.1),
    _int4("int4-accuracy-4", "4-bit weights with int8 arithmetic", 4, 0.7),
    Candidate(
        "fp16",
        Family.LOSSY,
        "fp16",
        reach.fp16,
        _fp16_options,
        rewrite=quantising.fp16,
        likely_gain=_gain(0.5),
        needs=("sympy",),
        slot="precision",
    ),
)
NAMES = (
    PROVIDERS,
    THREADS,
    *dict.fromkeys(candidate.group or candidate.name for candidate in CANDIDATES),
)
KNOWN_NAMES = {"all", LOSSLESS, *Family, *NAMES, *(candidate.name for candidate in CANDIDATES)}


def thread_count(count: int) -> Candidate:
    return Candidate(
        f"threads-{count}",
        Family.SETTINGS,
        units.count(count, "thread"),
        reach.on_cpu,
        group=THREADS,
        slot=THREADS,
        only_schedules=True,
    )


def provider(name: str) -> Candidate:
    return Candidate(
        providers.key(name),
        Family.SETTINGS,
        providers.short(name),
        lambda _: 1.0,
        group=PROVIDERS,
        slot=PROVIDERS,
    )


def in_rewrite_order(changes: Iterable[Candidate]) -> list[Candidate]:
    places = {candidate.name: place for place, candidate in enumerate(CANDIDATES)}
    return sorted(changes, key=lambda change: places.get(change.name, len(places)))


def is_chosen(candidate: Candidate, names: Sequence[str]) -> bool:
    own = {"all", candidate.name, candidate.group, candidate.family}
    return bool(own & set(names)) or (LOSSLESS in names and candidate.family is not Family.LOSSY)


def require_known(names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in KNOWN_NAMES]:
        raise OrtviewError(
            f"There is no {unknown[0]!r} to try. Use all or {LOSSLESS}; a family "
            f"({', '.join(Family)}); or {', '.join(NAMES)}."
        )
