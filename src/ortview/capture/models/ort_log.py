"""ORT's errors and log lines, without their noise, and without anything private."""

import getpass
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ortview.capture.standalone.watcher.options import storable
from ortview.core import strings
from ortview.core.facts import NOT_STORED, Reason
from ortview.ort.settings import Settings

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


def decoded(raw: bytes) -> str:
    """On Windows, ORT logs in UTF-16."""
    return _COLOUR_CODE.sub("", raw.replace(b"\0", b"").decode(errors="replace"))


def plain_message(error: BaseException | str) -> str:
    text = " ".join(str(error).split())
    text = _SOURCE_PLACE.sub("", _STATUS.sub("", _LOG_PREFIX.sub("", text)))
    return strings.head(text, _LONGEST_MESSAGE).rstrip(".")


def scrubbed(text: str) -> str:
    """Without folders, or the names of this machine and its user: profiles get shared."""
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
