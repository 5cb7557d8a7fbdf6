"""A process that holds one session and times it on request. It needs only ORT and numpy.

Requests and replies are pickles of plain values, so that any Python can read them. A request is a
method's name and its arguments; a reply is whether it worked, and its result or its error.
"""

from __future__ import annotations

import os
import pickle
import sys
import time
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from ortview.capture.standalone.runner import Runner

PROTOCOL = 4


def to_plain(value: Any) -> Any:
    """numpy's own pickles do not pass between its releases."""
    if isinstance(value, list):
        return [to_plain(element) for element in value]
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.kind in "OU":
        return "object", value.shape, value.ravel().tolist()
    return value.dtype.name, value.shape, value.tobytes()


def from_plain(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return [from_plain(element) for element in value]
    dtype, shape, content = value
    if dtype == "object":
        return np.array(content, object).reshape(shape)
    if not hasattr(np, dtype):
        import ml_dtypes  # noqa: F401  (it teaches numpy bfloat16 and the like)
    return np.frombuffer(content, dtype).reshape(shape).copy()


class Timer:
    _runner: Runner

    def load(
        self,
        lines: list[str],
        model: str | bytes,
        preload: bool,
        feeds: list[dict[str, Any]],
        profile_prefix: str | None,
    ) -> tuple[str, list[str]]:
        """ORT's release, and the providers that loaded."""
        import onnxruntime

        if not TYPE_CHECKING:
            from runner import Runner  # it lies beside this script

        options = onnxruntime.SessionOptions()
        if profile_prefix:
            options.enable_profiling, options.profile_file_prefix = True, profile_prefix
        self._runner = Runner(lines, model, options, preload)
        self._feeds = [{name: from_plain(one[name]) for name in one} for one in feeds]
        return onnxruntime.__version__, self._runner.session.get_providers()

    def block(self, feeds: int, least_s: float, discard: int) -> list[tuple[float, ...]]:
        """One run or more, after some that are not timed."""
        self._runner.feed(self._feeds[feeds])
        for _ in range(discard):
            self._runner.run()
        end_s = time.perf_counter() + least_s
        times = [tuple(self._runner.timed_run())]
        while time.perf_counter() < end_s:
            times.append(tuple(self._runner.timed_run()))
        return times

    def outputs(self) -> dict[str, Any]:
        self._runner.feed(self._feeds[0])
        names = [value.name for value in self._runner.session.get_outputs()]
        values = self._runner.run()
        return {name: to_plain(values[number]) for number, name in enumerate(names)}

    def end_profiling(self) -> str:
        return str(self._runner.session.end_profiling())


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # providers print
    timer = Timer()
    while True:
        try:
            method, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            os._exit(0)
        reply: tuple[bool, Any]
        try:
            reply = True, getattr(timer, method)(*arguments)
        except Exception as error:  # ORT's own errors share no base class
            reply = False, str(error) or type(error).__name__
        pickle.dump(reply, replies, PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    serve()
