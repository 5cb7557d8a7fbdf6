"""What a node's name reveals about the node, and how to shorten the name for a screen.

The patterns in capitals work in both Python's `re` and polars.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from ortview.core.ort import providers
from ortview.core.strings import tail, visible

# A compiling provider puts a hash of the model in its partitions' names. It changes between builds.
HASH = r"\d{10,}"
PARTITION_OP = rf"^({'|'.join(providers.PARTITION_OPS)})|{HASH}"

_ADDED_PREFIX = r"^(fused |InsertedPrecisionFreeCast_)"
_FUSION_MARK = r"/+[A-Za-z0-9]+(Fusion|Transformer)/?|_token_\d+"
_BLOCKED_MARK = r"(_bn|_mul)?_nchwc"
_CONVERSION_MARK = r"_(De[qQ]|Q)uantizeLinear(_(In|Out)put)?(/duplicated)?"
_RESCALING_MARK = r"_quant_scales_mul|_quant_output_scale_mul|_output_quantized_cast"
_QUANTISER_MARK = rf"(_MatMul)?({_RESCALING_MARK}|_quant)|_bias_add|_Q4|_quantized|_Add"

# What the optimiser puts around a name from the model.
OPTIMISER_MARKS = rf"{_ADDED_PREFIX}|({_FUSION_MARK})+$"
# The Mul and Cast nodes with which dynamic quantisation scales a result back.
RESCALING = _RESCALING_MARK
# Nodes that stand for nothing in the model. It is matched against `op:name`, because ORT also names
# real work after the tensors that it inserts.
INSERTED = (
    r"^(MemcpyToHost|MemcpyFromHost|ReorderInput|ReorderOutput):"
    r"|^Cast:Inserted(PrecisionFree)?Cast_"
    r"|^Transpose:Transpose(_token_\d+)?$"
    r"|^Reshape:gemm_(in|out)put_reshape"
)

_HASH, _OPTIMISER_MARKS = re.compile(HASH), re.compile(OPTIMISER_MARKS)
_ALL_MARKS = re.compile(
    rf"{_ADDED_PREFIX}"
    rf"|({_FUSION_MARK}|{_CONVERSION_MARK}|{_QUANTISER_MARK}|{_BLOCKED_MARK}|_output_\d+)+$"
)
# ORT's own names for what it inserts or fuses. Their counters shift when the graph changes.
_OWN_NAMES = ("", "Memcpy", "gemm", "gemm_input_reshape", "gemm_output_reshape")
_COUNTED = re.compile(r"(node_)?[A-Z][A-Za-z]*_\d+|n\d+|node_\d+")
_PROVIDER_PREFIX = re.compile(rf"^[A-Za-z]+{providers.SUFFIX}_(?=.)")
# The provider counts its partitions, and ORT then adds a counter of its own.
_PARTITION = re.compile(
    rf"([A-Za-z]+){providers.SUFFIX}_(?:partition|.*{HASH})_([0-9]{{1,6}})_[0-9]+"
)
_PARTITION_OP = re.compile(
    rf"(?:TRTKernel_.*|([A-Za-z]+?)(?:{providers.SUFFIX})?)_(?:{HASH}|\(hash\))_([0-9]{{1,6}})"
)
_ADDED_ENDING = re.compile(r"(?<=[^/])((/+\w+Fusion)+/?$|_output_\d+(?=_))")
_NUMBERED = re.compile(r"[._]\d+$|^\d+$")
_LONGEST_SHOWN = 300
_HASH_DIGITS_SHOWN = 4


def without_optimiser_marks(name: str) -> str:
    """`/a/MatMul` for `/a/MatMul/MatMulAddFusion`."""
    return _OPTIMISER_MARKS.sub("", name)


def without_hash(name: str, mark: str = "#") -> str:
    return _HASH.sub(mark, name)


def has_hash(name: str) -> bool:
    return bool(_HASH.search(name))


@lru_cache(maxsize=1 << 17)  # two builds of a model mostly have the same names
def plain(name: str) -> str:
    """Remove every mark of fusion, layout or quantisation, to get what two builds share."""
    return without_hash(_ALL_MARKS.sub("", name))


def is_orts_own(name: str, op: str) -> bool:
    """Say whether nothing in the name comes from the model, as in `Gelu_token_3`."""
    return plain(name) in (op, *_OWN_NAMES)


def is_counted(name: str) -> bool:
    """Recognise a name such as `MatMul_12`, which a new export may give to another node."""
    return bool(_COUNTED.fullmatch(name))


def is_inserted(name: str, op: str) -> bool:
    return bool(re.search(INSERTED, f"{op}:{name}"))


def for_unnamed(op: str, index: int) -> str:
    """Return what ORT calls a node that the model gave no name."""
    return f"{op}_{index}"


def blocked_tensor(name: str) -> str | None:
    """Return the output after which a node in the blocked layout is named, if it is such a node."""
    found = re.fullmatch(rf"(?s)(.*?){_BLOCKED_MARK}", without_optimiser_marks(name))
    return found[1] if found else None


def is_blocked(name: str) -> bool:
    return "_nchwc" in name and blocked_tensor(name) is not None


def shows_fusion(name: str) -> bool:
    return "Fusion" in name or is_blocked(name)


def partition_counter(name: str, provider: str) -> int | None:
    """Return the number that ends a partition's name. It runs over all providers of a session."""
    found = re.search(r"_(\d+)$", name)
    return int(found[1]) if found and name.startswith(provider) else None


@lru_cache(maxsize=1024)  # each frame asks for the same names again
def display_name(name: str) -> str:
    """Return a node or op name for display. A partition is called one, and counted from 1."""
    if partition := _PARTITION.fullmatch(name):
        return f"{providers.short(partition[1])} partition {int(partition[2]) + 1}"
    if op := _PARTITION_OP.fullmatch(name):
        return f"{providers.short(op[1] or 'Tensorrt')} partition {int(op[2]) + 1}"
    short = _PROVIDER_PREFIX.sub("", name)
    short = _HASH.sub(lambda digits: digits[0][:_HASH_DIGITS_SHOWN] + "…", short)
    return tail(visible(short), _LONGEST_SHOWN)


def node_label(name: str, op: str, node: int) -> str:
    """Name a node for display. Old files leave many nodes without a name."""
    return display_name(name) or f"({display_name(op)} #{node})"


def op_counts(ops: Sequence[str], most: int = 4) -> str:
    """List some ops with their counts, as in `Conv ×3, Relu`."""
    counted = Counter(ops).most_common()
    shown = [display_name(op) + (f" ×{count}" if count > 1 else "") for op, count in counted[:most]]
    if len(counted) > most:
        shown.append("…")
    return ", ".join(shown)


def shortened(name: str, most: int) -> str:
    """Shorten a path, and keep its layer numbers and its end, which tell it from its neighbours."""
    if len(name) <= most:
        return name
    parts = _ADDED_ENDING.sub("", name).split("/")
    text = "/".join(parts)
    for position, part in enumerate(parts[:-1]):
        if len(text) > most and not _NUMBERED.search(part):
            parts[position] = "…"
            text = re.sub("(…/)+", "…/", "/".join(parts))
    if len(text) > most and len(parts) > 3:
        text = re.sub(r"(?<=/\w)\w+(?=[._]\d+/)", "", text.replace("/…/", "/"))  # layers.3 → l.3
    return tail(text, most)
