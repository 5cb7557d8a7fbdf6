"""How far one model's outputs are from another's."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ortview.analysis.comparison.measured import Difference, Measure
from ortview.core.trace import Array
from ortview.recording.standalone.arrays import Unreadable

Outputs = Mapping[str, Any]

# Values of at least 2**6, with three empty powers of two below them, are masks or sentinels.
_SMALLEST_MASK_EXPONENT, _EMPTY_EXPONENTS_BELOW_A_MASK = 7, 3
_LOWEST_EXPONENT = -1100
_LARGEST_SCALE_IN_MEDIANS = 10
_SAMPLED_VALUES = 100_000
# A row or column is a quantity of its own if it is this many times smaller than the rest. One that
# is mostly zero, as in padded detections, counts only down to `_RARE_SCALE` times smaller.
_ANOTHER_SCALE, _RARE_SCALE = 8, 1000
_FEWEST_FOR_A_SCALE, _SHORT_AXIS, _NOISE = 4, 16, 1e-6
# With fewer values than this, it can be chance that all are equal.
_FEWEST_FOR_A_CONSTANT = 8


class OutputPart(NamedTuple):
    """A tensor, one element of a sequence, or the values of a map."""

    values: Array
    structure: object = None  # must be equal too: a map's keys, or a sequence's length


def _parts_of(name: str, value: Any) -> dict[str, OutputPart]:
    if value is None or isinstance(value, Unreadable):
        return {name: OutputPart(np.empty(0), value or "absent")}
    if isinstance(value, dict):
        value = [value]
    if not isinstance(value, list):
        return {name: OutputPart(np.asarray(value))}
    if all(isinstance(element, dict) for element in value):  # as ZipMap gives
        keys = [sorted(element) for element in value]
        values = np.array([element[key] for element in value for key in sorted(element)])
        if len(values) and len(set(map(len, keys))) == 1:
            values = values.reshape(len(value), -1)
        return {name: OutputPart(values, keys)}
    parts = {}
    for number, element in enumerate(value):
        for part_name, part in _parts_of(f"{name}[{number}]", element).items():
            parts[part_name] = OutputPart(part.values, (len(value), part.structure))
    return parts


def parts_of(outputs: Outputs) -> dict[str, OutputPart]:
    parts: dict[str, OutputPart] = {}
    for name, value in outputs.items():
        parts |= _parts_of(name, value)
    return parts


class Scale(NamedTuple):
    ordinary: float  # smaller values are compared with this, and larger ones with themselves
    mask_from: float  # the magnitude at which masks begin
    by_axis: dict[int, Array]  # where an axis has quantities on smaller scales: one for each index

    def of_each(self, shape: tuple[int, ...]) -> Array:
        scales = np.full(shape, self.ordinary)
        for axis, own in self.by_axis.items():
            scales = np.minimum(scales, own.reshape(-1, *[1] * (len(shape) - 1 - axis)))
        return scales


def _mask_threshold(magnitudes: Array) -> float:
    counts = np.bincount(np.frexp(magnitudes)[1] - _LOWEST_EXPONENT)
    exponents = np.flatnonzero(counts) + _LOWEST_EXPONENT
    follows_gap = np.diff(exponents) > _EMPTY_EXPONENTS_BELOW_A_MASK
    masks = exponents[1:][follows_gap & (exponents[1:] >= _SMALLEST_MASK_EXPONENT)]
    return float(np.ldexp(1.0, masks[0] - 1)) if len(masks) else np.inf


def _scales_by_axis(tensors: Sequence[Array], ordinary: float) -> dict[int, Array]:
    """Find the rows or columns that hold far smaller quantities, such as scores beside boxes."""
    magnitudes = [np.nan_to_num(np.abs(t), nan=np.inf) for t in tensors]
    are_probabilities = all(t.min() >= 0 and t.max() <= 1 for t in tensors)
    if are_probabilities or len({t.ndim for t in tensors}) > 1:
        return {}
    found, values = {}, sum(t.size for t in tensors)
    for axis, length in enumerate(tensors[0].shape):
        if any(t.shape[axis] != length for t in tensors) or values < _FEWEST_FOR_A_SCALE * length:
            continue
        others = tuple(other for other in range(tensors[0].ndim) if other != axis)
        largest = np.max([m.max(others) for m in magnitudes], axis=0).astype(float)
        # A channel that a ReLU rarely lets through is not a quantity of its own, and nor is noise.
        nonzero = np.sum([(m > 0).sum(others) for m in magnitudes], axis=0)
        is_noise = largest < _NOISE * min(ordinary, 1)
        is_own = ((nonzero * length > values / 2) | (largest * _RARE_SCALE > ordinary)) & ~is_noise
        is_own &= largest * _ANOTHER_SCALE < ordinary
        if length > _SHORT_AXIS:  # then some place is small by chance, if the inputs are alike
            smallest = np.min([m.min(others) for m in magnitudes], axis=0)
            has_many = values >= _FEWEST_FOR_A_SCALE * length * len(tensors)
            is_own &= has_many & (smallest < largest / _ANOTHER_SCALE)
        if is_own.any():
            found[axis] = np.where(is_own, largest, ordinary)
    return found


def scale_of(tensors: Sequence[Array]) -> Scale:
    """Find an output's largest ordinary magnitude. Neither masks nor a few large values set it."""
    magnitudes = np.concatenate([np.abs(t[np.isfinite(t) & (t != 0)]) for t in tensors])
    mask_from = _mask_threshold(magnitudes)
    usual = magnitudes[magnitudes.astype(float, copy=False) < mask_from]
    if not len(usual):
        return Scale(1.0, mask_from, {})
    median = float(np.median(usual[:: len(usual) // _SAMPLED_VALUES + 1].astype(float)))
    # Probabilities are mostly near zero, and are still on a scale of one.
    ordinary = min(float(usual.max()), max(_LARGEST_SCALE_IN_MEDIANS * median, 1))
    return Scale(ordinary, mask_from, _scales_by_axis(tensors, ordinary))


def _is_float(values: Array) -> bool:
    return values.dtype.kind == "f"


def why_uninformative(parts: Sequence[OutputPart]) -> str | None:
    """Why agreeing with this baseline output would prove nothing."""
    if isinstance(parts[0].structure, Unreadable):
        return f"ortview cannot read its type, {parts[0].structure.type_name}"
    tensors = [part.values for part in parts if part.values.size]
    if not tensors:
        return "it is empty in the baseline"
    if _is_float(tensors[0]):
        tensors = [finite for tensor in tensors if (finite := tensor[np.isfinite(tensor)]).size]
        if not tensors:
            return "it is all NaN or infinite in the baseline"
    first = tensors[0].flat[0]
    if not all((tensor == first).all() for tensor in tensors):
        return None
    if first == 0:
        return "it is all zero in the baseline"
    if sum(tensor.size for tensor in tensors) >= _FEWEST_FOR_A_CONSTANT:
        return "it has the same value everywhere in the baseline"
    return None


def _mismatch(expected: OutputPart, actual: OutputPart | None) -> str | None:
    if actual is None:
        return "is missing"
    if expected.structure != actual.structure:
        return "has a different type, length or keys"
    if expected.values.shape != actual.values.shape:
        return "has a different shape"
    if _is_float(expected.values) != _is_float(actual.values):
        return "has a different type"
    if _is_float(expected.values):
        special = ~(np.isfinite(expected.values) & np.isfinite(actual.values))
        if not np.array_equal(expected.values[special], actual.values[special], equal_nan=True):
            return "has NaN or infinity in different places"
    return None


@dataclass
class Tally:
    """Adds up one output's differences, one input set at a time."""

    name: str
    scale: Scale | None  # None unless the output is made of floats
    why_unchecked: str | None
    input_sets: int = 0
    mismatch: str | None = None
    largest_error: float = 0
    worst_values: tuple[float, float] | None = None
    cosines: list[float] = field(default_factory=list)
    # For floats, these count argmaxes. For other types, they count values.
    compared: int = 0
    changed: int = 0

    def add(self, expected: OutputPart, actual: OutputPart | None) -> None:
        self.input_sets += 1
        self.mismatch = self.mismatch or _mismatch(expected, actual)
        if self.mismatch or actual is None or not expected.values.size:
            return
        if self.scale:
            self._add_floats(expected.values, actual.values, self.scale)
        else:
            self._count_changes(expected.values, actual.values)

    def _count_changes(self, expected: Array, actual: Array) -> None:
        self.compared += np.size(expected)
        self.changed += int(np.count_nonzero(expected != actual))

    def _add_floats(self, expected: Array, actual: Array, scale: Scale) -> None:
        if expected.ndim and expected.shape[-1] > 1:
            self._count_changes(
                *(np.nan_to_num(t, nan=-np.inf).argmax(-1) for t in (expected, actual))
            )
        is_finite = np.isfinite(expected)
        want, got = expected[is_finite].astype(float), actual[is_finite].astype(float)
        scales = scale.of_each(expected.shape)[is_finite] if scale.by_axis else scale.ordinary
        errors = np.abs(want - got) / np.maximum(np.abs(want), scales)
        if errors.max(initial=0) > self.largest_error:
            worst = errors.argmax()
            self.largest_error = float(errors[worst])
            self.worst_values = float(want[worst]), float(got[worst])
        is_mask = (np.abs(want) >= scale.mask_from) & (np.abs(got) >= scale.mask_from)
        want, got = want[~is_mask], got[~is_mask]
        # The cosine of single numbers would compare only their signs.
        if len(want) > 1 and (want.any() or got.any()):
            lengths = float(np.linalg.norm(want) * np.linalg.norm(got))
            self.cosines.append(min(float(want @ got) / lengths, 1) if lengths else 0)

    def difference(self) -> Difference:
        nothing = Difference(self.name, None, None, self.input_sets)
        if self.mismatch:
            return nothing._replace(mismatch=self.mismatch)
        if self.why_unchecked and not self.largest_error and not self.changed:
            return nothing._replace(why_unchecked=self.why_unchecked)
        changed_share = self.changed / self.compared if self.compared else None
        if self.scale is None:
            return nothing._replace(max_error=changed_share or 0.0, measure=Measure.SHARE_DIFFERENT)
        return nothing._replace(
            max_error=self.largest_error,
            cosine=float(np.mean(self.cosines)) if self.cosines else None,
            measure=Measure.LARGEST_DIFFERENCE,
            top1=changed_share,
            worst_values=self.worst_values,
        )


class BaselineOutputs:
    """A model's outputs on several input sets, to compare other outputs with."""

    def __init__(self, outputs: list[Outputs]) -> None:
        self.outputs = outputs
        self._parts = [parts_of(one_set) for one_set in outputs]
        self._scales = {
            name: scale_of(floats)
            for name, parts in self._parts_by_name(range(len(outputs))).items()
            if (floats := [p.values for p in parts if _is_float(p.values) and p.values.size])
        }
        self._doubts = functools.cache(self._find_doubts)

    def _parts_by_name(self, numbers: Sequence[int]) -> dict[str, list[OutputPart]]:
        by_name: dict[str, list[OutputPart]] = {}
        for number in numbers:
            for name, part in self._parts[number].items():
                by_name.setdefault(name, []).append(part)
        return by_name

    def _find_doubts(self, numbers: tuple[int, ...]) -> dict[str, str | None]:
        """For each output, say why agreeing on just these input sets would prove nothing."""
        by_name = self._parts_by_name(numbers)
        doubts = {name: why_uninformative(parts) for name, parts in by_name.items()}
        if not all(doubts.values()):
            # A classifier's label may rightly be constant, while its scores show any change.
            for name, parts in by_name.items():
                if name not in self._scales and parts[0].values.size:
                    doubts[name] = None
        return doubts

    def with_matching_names(self, actual: Outputs) -> Outputs:
        """Rename another model's outputs. Those whose names differ are paired in order."""
        unmatched = [name for name in self.outputs[0] if name not in actual]
        spare = [name for name in actual if name not in self.outputs[0]]
        if len(unmatched) != len(spare):
            return actual
        renamed = dict(zip(spare, unmatched, strict=True))
        return {renamed.get(name, name): value for name, value in actual.items()}

    def differences(
        self, actual: Mapping[int, Outputs], unchanged: Collection[str] = ()
    ) -> list[Difference]:
        """Compare another model's outputs, which `actual` has by the number of the input set.

        Both models compute the outputs in `unchanged` in the same way, so any agreement counts.
        """
        tallies: dict[str, Tally] = {}
        doubts = self._doubts(tuple(actual))
        for number, outputs in actual.items():
            actual_parts = parts_of(outputs)
            for name, part in self._parts[number].items():
                if name not in tallies:
                    doubt = None if name.partition("[")[0] in unchanged else doubts[name]
                    tallies[name] = Tally(name, self._scales.get(name), doubt)
                tallies[name].add(part, actual_parts.get(name))
        return [tally.difference() for tally in tallies.values()]
