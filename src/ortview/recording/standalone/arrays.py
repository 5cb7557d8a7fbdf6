"""Arrays as plain data, because numpy's own pickles do not pass between its releases."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class PlainArray(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    content: Any


class Unreadable(NamedTuple):
    """An output that numpy cannot hold."""

    type_name: str


def to_plain(value: Any) -> Any:
    """Turn a tensor, a sequence, a map or an absent optional into plain values."""
    if isinstance(value, list):
        return [to_plain(element) for element in value]
    if isinstance(value, dict):
        return {key: to_plain(element) for key, element in value.items()}
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OU":
            return PlainArray("object", value.shape, value.ravel().tolist())
        return PlainArray(value.dtype.name, value.shape, value.tobytes())
    if value is None or isinstance(value, (int, float, str)):
        return value
    if hasattr(value, "data_type"):  # an OrtValue
        is_native = value.is_tensor() and hasattr(np, value.data_type()[len("tensor(") : -1])
        if is_native or value.data_type() == "tensor(float)":
            return to_plain(value.numpy())
        return Unreadable(value.data_type())
    return Unreadable(type(value).__name__)


def from_plain(value: Any) -> Any:
    if isinstance(value, list):
        return [from_plain(element) for element in value]
    if isinstance(value, dict):
        return {key: from_plain(element) for key, element in value.items()}
    if not isinstance(value, PlainArray):
        return value
    if value.dtype == "object":
        return np.array(value.content, object).reshape(value.shape)
    if not hasattr(np, value.dtype):
        import ml_dtypes  # noqa: F401  (it teaches numpy bfloat16 and the like)
    return np.frombuffer(value.content, value.dtype).reshape(value.shape).copy()
