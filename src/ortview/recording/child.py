"""Run ONNX Runtime in a worker, and report its errors in plain words, without their noise."""

import getpass
import importlib.util
import re
import signal
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.metadata import NOT_STORED, Reason
from ortview.core.ort.settings import Settings
from ortview.core.worker import FunctionRaised, Worker, WorkerEnded
from ortview.recording.standalone.watcher.options import storable

_LONGEST_MESSAGE = 600
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
_STATUS = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : ")
_LOG_PREFIX = re.compile(r"^.*?\[[EWF]:onnxruntime:[^\]]*\]\s*")
# ORT puts the place in its own source, and a C++ signature, before what went wrong.
_SOURCE_PLACE = re.compile(r"\S+\.(?:cc|cpp|h):\d+ .*?\)(?: const)? (?:\[with .*?\] )?")
_POSIX_FOLDER = re.compile(r"(?<![\w:/.])/(?:[^\s\"'\\/]+/)+")
# A drive or a share, then folders, whose names may have spaces.
_WINDOWS_FOLDER = re.compile(
    r"""(?:(?<!\w)[A-Za-z]:|\\\\[^\\\s]+)[\\/]+(?:[^\\/:*?"'<>|\r\n]+[\\/]+)*"""
)
# A shorter name is more likely an ordinary word.
_SHORTEST_PRIVATE_NAME = 5
Result = TypeVar("Result")
OLDEST_ORT = 1, 20
_QUESTION_TIMEOUT_S = 120


def decoded(raw: bytes) -> str:
    """Decode ORT's log, which is in UTF-16 on Windows."""
    return _COLOUR_CODE.sub("", raw.replace(b"\0", b"").decode(errors="replace"))


def plain_message(error: BaseException | str) -> str:
    text = " ".join(str(error).split())
    text = _SOURCE_PLACE.sub("", _STATUS.sub("", _LOG_PREFIX.sub("", text)))
    return strings.head(text, _LONGEST_MESSAGE).rstrip(".")


def scrubbed(text: str) -> str:
    """Remove folders, and the names of this machine and its user, since profiles get shared."""
    text = _WINDOWS_FOLDER.sub("", text)
    with suppress(RuntimeError):
        home = str(Path.home())
        if len(home) > 1:
            text = re.sub(re.escape(home) + r"(?![\w.-])", "", text)
    text = re.sub(r"hostname=\S+", "", _POSIX_FOLDER.sub("", text))
    with suppress(OSError, KeyError):
        for private in (socket.gethostname(), getpass.getuser()):
            if len(private) >= _SHORTEST_PRIVATE_NAME:
                text = re.sub(rf"\b{re.escape(private)}\b", "…", text)
    return text


def as_stored(options: Mapping[str, str | None]) -> dict[str, str]:
    """Keep only the values of options that are known to be harmless."""
    given = {key: value for key, value in options.items() if value is not None}
    harmless = {key: value for key, value in storable(given).items() if value is not None}
    return dict.fromkeys(options, NOT_STORED) | harmless


def without_secrets(reasons: Mapping[str, Reason], settings: Settings) -> dict[str, Reason]:
    """ORT quotes the value of an option that it rejects."""
    secrets = [
        options[key]
        for options in (settings.config, *settings.providers.values())
        for key, value in as_stored(options).items()
        if value == NOT_STORED and len(options[key]) >= _SHORTEST_PRIVATE_NAME
    ]
    cleaned = {}
    for name, reason in reasons.items():
        detail = reason.detail
        for secret in secrets:
            detail = detail.replace(secret, "…")
        cleaned[name] = Reason(reason.cause, detail)
    return cleaned


class TimedOut(OrtviewError):
    """ONNX Runtime did not finish in time, and its process was ended."""


def installed_version() -> str | None:
    """Return the version of ONNX Runtime without importing it. Its packages have several names."""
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
    """Call a function in a worker. `doing` names the step for an error message."""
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
