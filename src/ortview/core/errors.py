"""ortview's own errors, and the names by which their messages call an option."""

from collections.abc import Iterator
from contextlib import contextmanager

# Where the argument is not simply the flag with underscores.
_ARGUMENTS = {
    "--b-provider": "b_providers",
    "--b-provider-option": "b_providers",
    "--budget": "budget_s",
    "--dim": "dims",
    "--max-latency": "max_latency_us",
    "--plugin": "plugins",
    "--prompt": "prompts",
    "--provider": "providers",
    "--timeout": "timeout_s",
    "--try": "try_",
    "--value": "values",
}

_is_command_line = False


class OrtviewError(Exception):
    """Unusable input or arguments. The message names the cause and what to try."""


class Cancelled(Exception):
    """Raised by a progress callback to stop a load."""


@contextmanager
def on_command_line() -> Iterator[None]:
    global _is_command_line
    before, _is_command_line = _is_command_line, True
    try:
        yield
    finally:
        _is_command_line = before


def option(flag: str) -> str:
    """`--budget` on the command line, and `budget_s=` in Python."""
    if _is_command_line:
        return flag
    return _ARGUMENTS.get(flag, flag.removeprefix("--").replace("-", "_")) + "="


def switch(flag: str) -> str:
    """`--force` on the command line, and `force=True` in Python."""
    return flag if _is_command_line else f"{option(flag)}True"
