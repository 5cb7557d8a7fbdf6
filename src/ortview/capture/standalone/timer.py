"""The functions of a worker that holds one session and times it. They need only ORT and numpy."""

from __future__ import annotations

import time
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from ortview.capture.standalone.genai_runner import Generating

# Usually there is one session. A program's sessions are timed together, in the order of its runs.
_sessions: list[tuple[Any, list[dict[str, Any]]]] = []
_order: list[int] = []
_SETTLING_STEP_S, _MOST_SETTLING_STEPS = 0.02, 25


class PlainArray(NamedTuple):
    """numpy's own pickles do not pass between its releases."""

    dtype: str
    shape: tuple[int, ...]
    content: Any


class Unreadable(NamedTuple):
    """An output that numpy cannot hold."""

    type_name: str


def to_plain(value: Any) -> Any:
    """For a tensor, a sequence, a map or an absent optional."""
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


def load(
    lines: list[str],
    model: str | bytes,
    preload: bool,
    input_sets: list[Any],
    profile_prefix: str | None,
) -> tuple[str, list[str]]:
    """Returns ORT's version and the providers that loaded."""
    import onnxruntime

    from ortview.capture.standalone.runner import Runner

    options = onnxruntime.SessionOptions()
    if profile_prefix:
        options.enable_profiling, options.profile_file_prefix = True, profile_prefix
    runner = Runner(lines, model, options, preload)
    _sessions.append((runner, from_plain(input_sets)))
    return onnxruntime.__version__, runner.session.get_providers()


def load_genai(generating: Generating) -> None:
    from ortview.capture.standalone.genai_runner import GenaiRunner

    _sessions.append((GenaiRunner(generating), [{}]))


def generated_tokens() -> list[int]:
    return list(_sessions[0][0].generate())


def set_order(order: list[int]) -> None:
    _order[:] = order


def _timed_pass(runs: list[tuple[Any, dict[str, Any]]]) -> list[float]:
    times = []
    for runner, feeds in runs:
        runner.feed(feeds)
        times.append(runner.timed_run())
    return [sum(column) / len(times) for column in zip(*times)]


def _runs_of_a_pass(only_set: int | None) -> list[tuple[Any, dict[str, Any]]]:
    if _order:
        feeds = [cycle(input_sets) for _, input_sets in _sessions]
        return [(_sessions[number][0], next(feeds[number])) for number in _order]
    runner, input_sets = _sessions[0]
    return [
        (runner, feeds) for feeds in (input_sets if only_set is None else [input_sets[only_set]])
    ]


def block(only_set: int | None, least_s: float, discard: int) -> list[list[float]]:
    """Pass over the input sets at least once. Returns the times of each pass's mean run."""
    runs = _runs_of_a_pass(only_set)
    for _ in range(discard):
        _timed_pass(runs)
    end_s = time.perf_counter() + least_s
    times = [_timed_pass(runs)]
    while time.perf_counter() < end_s:
        times.append(_timed_pass(runs))
    return times


def wait_until_idle() -> None:
    """Until ORT's threads have stopped spinning, for where a process cannot be paused."""
    for _ in range(_MOST_SETTLING_STEPS):
        before_s = time.process_time()
        time.sleep(_SETTLING_STEP_S)
        if time.process_time() - before_s < _SETTLING_STEP_S / 4:
            return


def outputs(feeds: Any) -> Any:
    runner = _sessions[0][0]
    runner.feed(from_plain(feeds))
    names = [value.name for value in runner.session.get_outputs()]
    return to_plain(dict(zip(names, runner.run())))


def end_profiling() -> str:
    return str(_sessions[0][0].session.end_profiling())
