"""The environment of the processes that ortview starts."""

import os
import sys

# The variables that ortview set for itself, which a user's program must not inherit.
_OWN_VARIABLES: list[str] = []


def set_for_ortview(name: str, value: str) -> None:
    if name not in os.environ:
        os.environ[name] = value
        _OWN_VARIABLES.append(name)


def user_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _OWN_VARIABLES}


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def python_environment(**extra: str) -> dict[str, str]:
    here = os.getcwd()  # noqa: PTH109
    paths = [path for path in sys.path if path not in ("", here)]
    return child_environment(PYTHONPATH=os.pathsep.join(paths), **extra)


def child_environment(**extra: str) -> dict[str, str]:
    """ORT's official builds send telemetry unless told not to, and ortview uses no network."""
    return {**os.environ, "PYTHONUTF8": "1", "ORT_DISABLE_TELEMETRY": "1", **extra}
