"""How much of a run each candidate affects, or why it cannot apply."""

from ortview.analysis.profile.patterns import weight_dequantizers
from ortview.core.ort import providers
from ortview.core.ort.settings import SPINNING
from ortview.tuning.candidates.candidate import Reach, Situation, Skip

_MATMULS = "(Fused)?(MatMul|Gemm)|LSTM"
_CONVS = "(Fused|Nhwc)?Conv"
_OFF = ("0", "False", "false")
_FLOAT = r"float\["
_NOT_ON_CPU = Skip("the work is not on the CPU")


def unknown(_: Situation) -> Reach:
    return None


def on_cpu(situation: Situation) -> Reach:
    return None if situation.is_on_cpu else _NOT_ON_CPU


def pool(situation: Situation) -> Reach:
    if situation.settings.threads == 1:
        return Skip("a single thread has no pool")
    if SPINNING in situation.settings.config:
        return Skip("the session's configuration already sets it")
    return on_cpu(situation)


def symbolic_sizes(situation: Situation) -> Reach:
    if not situation.dims:
        return Skip("the shapes are already fixed, or vary between the inputs")
    if any("past" in name for name in situation.dims):
        return Skip("a decoder's cache grows")
    return None


def device(situation: Situation) -> Reach:
    return Skip("it needs a GPU") if situation.provider.device == "cpu" else None


def graph_capture(situation: Situation) -> Reach:
    return None if situation.provider.graph_capture else Skip("it needs a GPU")


def convolution_search(situation: Situation) -> Reach:
    if not situation.provider.quick_new_shapes:
        return Skip("it needs a GPU")
    return situation.reach("Conv", _CONVS)


def weights_as_inputs(situation: Situation) -> Reach:
    graph = situation.scope.graph
    return 1.0 if graph and graph.weights_as_inputs else Skip("no weight is listed as an input")


def affine(situation: Situation) -> Reach:
    if not situation.share(_CONVS) and not situation.is_opaque:
        return Skip("the model has no Conv")
    return situation.reach("Mul and Add", "Mul|Add|Reorder(In|Out)put")


def hardswish(situation: Situation) -> Reach:
    if not situation.share("Clip", _FLOAT) and not situation.is_opaque:
        return Skip("the model has no Clip")
    return situation.reach("Add, Clip, Mul and Div", "Add|Clip|Mul|Div")


def attention(situation: Situation) -> Reach:
    if not situation.share("Softmax", r"float(16)?\[\d+,\d+,\d+") and not situation.is_opaque:
        return Skip("the model has no unfused attention")
    return situation.reach("small ops", "Softmax|Transpose|Reshape|Add|Mul|Div|Erf|LayerNorm.*")


def conv1d(situation: Situation) -> Reach:
    if not situation.is_on_cpu:
        return _NOT_ON_CPU
    return situation.reach("1-D Conv", _CONVS, r"float\[\d+,\d+,\d+\]")


def stft(situation: Situation) -> Reach:
    return situation.reach("STFT", "STFT")


def weights_first(situation: Situation) -> Reach:
    """Find products that list two matrices. A profile omits a second operand that is a weight."""
    if not situation.is_on_cpu:
        return _NOT_ON_CPU
    operands = r"\w+\[\d+,\d+\] \w+\[\d+,"
    return situation.reach("products with a weight first", "(Fused)?MatMul(Integer.*)?", operands)


def _products(situation: Situation) -> str:
    """Match the ops that have weights. The standard Attention op takes only activations."""
    only_activations = situation.share("Attention", r"(float\[\d+(,\d+){2,3}\] ?){3}")
    return _MATMULS if only_activations else f"{_MATMULS}|Attention"


def weights(situation: Situation) -> Reach:
    return situation.reach("float MatMul", _products(situation), _FLOAT)


def _without_int8(situation: Situation) -> Skip | None:
    name = providers.short(situation.settings.first_provider)
    return None if situation.provider.runs_int8 else Skip(f"{name} does not gain from it")


def dynamic_int8(situation: Situation) -> Reach:
    return _without_int8(situation) or weights(situation)


def four_bit_weights(situation: Situation) -> Reach:
    if situation.provider.compiles:
        return Skip("a compiling provider would leave MatMulNBits to another")
    return weights(situation)


def _cuda_option(situation: Situation, key: str) -> str | None:
    return situation.settings.providers.get(situation.settings.first_provider, {}).get(key)


def channels_last(situation: Situation) -> Reach:
    if situation.provider.name != "CUDA" or _cuda_option(situation, "prefer_nhwc"):
        return Skip("it needs CUDA, without prefer_nhwc")
    return None if situation.share(_CONVS) else Skip("the model has no Conv")


def tf32(situation: Situation) -> Reach:
    if situation.provider.name != "CUDA" or _cuda_option(situation, "use_tf32") not in _OFF:
        return Skip("it is on by default")
    return None


def tensorrt_fp16(situation: Situation) -> Reach:
    if situation.provider.name not in ("CUDA", "Tensorrt") or situation.settings.plugins:
        return Skip("it needs an NVIDIA GPU")
    if _cuda_option(situation, "trt_fp16_enable") not in (None, *_OFF):
        return Skip("the session already has it")
    return None


def int4_products(situation: Situation) -> Reach:
    return situation.reach("MatMulNBits", "MatMulNBits") if situation.is_on_cpu else _NOT_ON_CPU


def signed_activations(situation: Situation) -> Reach:
    if not situation.is_on_cpu:
        return _NOT_ON_CPU
    return situation.reach("ops with int8 activations", "QLinear(Conv|MatMul)|QGemm", r"int8\[")


def wide_activations(situation: Situation) -> Reach:
    if not situation.is_on_cpu or not situation.share("DequantizeLinear", r"u?int16\["):
        return Skip("the model has no 16-bit activations on the CPU")
    return situation.reach("float MatMul and Conv", f"{_MATMULS}|{_CONVS}", _FLOAT)


def dequantised_weights(situation: Situation) -> Reach:
    share = float(weight_dequantizers(situation.scope)["run_share"].sum())
    return share or Skip("no weight is dequantised in a run")


def calibrated(situation: Situation) -> Reach:
    if skip := _without_int8(situation):
        return skip
    reach = situation.reach("float MatMul and Conv", f"{_products(situation)}|{_CONVS}", _FLOAT)
    if situation.real_input_sets < 2 and not isinstance(reach, Skip):
        return Skip("it needs at least two real input sets", could_apply=True)
    return reach


def fp16(situation: Situation) -> Reach:
    if not situation.provider.has_fp16:
        return Skip("it needs a GPU")
    if situation.provider.name == "Tensorrt":
        return Skip("TensorRT converts the model itself")
    return situation.reach("float ops", ".*", _FLOAT)
