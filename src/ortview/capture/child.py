"""Run ONNX Runtime in a worker, and say in plain words how it failed."""

import importlib.util
import re
import signal
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ortview.capture.models.ort_log import decoded
from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.worker import FunctionRaised, Worker, WorkerEnded

Result = TypeVar("Result")
OLDEST_ORT = 1, 20
_QUESTION_TIMEOUT_S = 120


class TimedOut(OrtviewError):
    """ONNX Runtime did not finish in time, and its process was ended."""


def installed_version() -> str | None:
    """Of ONNX Runtime, without importing it. Its packages have several names."""
    try:
        spec = importlib.util.find_spec("onnxruntime")
    except ValueError:
        return None
    return _version_in(spec.origin) if spec and spec.origin else None


@cache
def _version_in(module_path: str) -> str:
    stated = re.search(r'__version__ = "(.+?)"', Path(module_path).read_text("utf-8"))
    return stated[1] if stated else "unknown"


def is_at_least(wanted: tuple[int, int]) -> bool:
    numbers = tuple(map(int, re.findall(r"\d+", installed_version() or "")[:2]))
    return not numbers or numbers >= wanted


def require_onnxruntime() -> None:
    if not is_at_least(OLDEST_ORT):
        raise OrtviewError(
            f"Running a model needs ONNX Runtime {OLDEST_ORT[0]}.{OLDEST_ORT[1]} or later, and "
            f"{installed_version()} is installed. Upgrade it, or profile your program with "
            "`ortview run`, which also works with older releases."
        )
    if installed_version() is None:
        raise OrtviewError(
            "Running a model needs ONNX Runtime, which is not installed. Install one build: "
            "`pip install onnxruntime` for the CPU, or `pip install onnxruntime-gpu` for CUDA."
        )


def log_of(worker: Worker) -> str:
    return "\n".join(filter(None, map(str.rstrip, decoded(worker.printed()).splitlines())))


def call(
    worker: Worker,
    function: Callable[..., Result],
    *arguments: Any,
    timeout_s: float | None = None,
    doing: str = "",
) -> Result:
    """`doing` names the step for an error message."""
    try:
        return worker.call(function, *arguments, timeout_s=timeout_s)
    except WorkerEnded as ended:
        if ended.status is None:
            raise TimedOut(f"ONNX Runtime did not finish within {timeout_s:.3g} s.") from ended
        raise OrtviewError(_describe_crash(ended.status, log_of(worker), doing)) from ended


def ask(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call one function in a fresh process."""
    require_onnxruntime()
    with Worker() as worker:
        try:
            return call(worker, function, *arguments, timeout_s=_QUESTION_TIMEOUT_S)
        except FunctionRaised as error:
            raise OrtviewError(f"ONNX Runtime failed: {str(error).rstrip('.')}.") from error


def _describe_crash(status: int, log: str, last_step: str) -> str:
    cause = f"exit status {status}"
    if -status in set(signal.Signals):
        cause = signal.Signals(-status).name
    when = f" while {last_step}" if last_step else ""
    sentences = [f"ONNX Runtime crashed{when} ({cause})."]
    if cause == "SIGKILL":
        sentences.append("It may have run out of memory.")
    else:
        sentences.append("Try another provider or release.")
    if log:
        sentences.append(f"Its last message: {strings.head(log.splitlines()[-1], 300)}")
    return " ".join(sentences)
