"""The parent's end of `standalone/timer.py`."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ortview.capture import reasons
from ortview.capture.child import why_it_ended
from ortview.capture.ort_log import decoded, plain_message
from ortview.capture.standalone import timer
from ortview.capture.workload import Feeds, RunFailed, Workload
from ortview.core.errors import OrtviewError
from ortview.core.processes import child_environment, python_environment
from ortview.core.trace import Array
from ortview.ort import session_code


class NotLoaded(OrtviewError):
    """The session came up without the provider that was asked for."""


class Block(NamedTuple):
    """Consecutive runs."""

    wall_us: Array
    cpu_us: Array  # of all the process's threads
    caller_cpu_us: Array


class TimedProcess:
    """It starts to load when made; `wait_until_loaded` must come before any run."""

    def __init__(
        self,
        workload: Workload,
        timeout_s: float,
        profile_folder: Path | None = None,
        all_feeds: list[Feeds] | None = None,
    ) -> None:
        self._workload, self._timeout_s = workload, timeout_s
        self._has_timed_out = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115  (closed with the process)
        python = workload.python or sys.executable
        try:
            self._process = subprocess.Popen(
                [python, timer.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=child_environment() if workload.python else python_environment(),
                # Should ortview be killed, the system then ends even a paused process.
                process_group=0 if os.name == "posix" else None,
            )
        except OSError as error:
            raise OrtviewError(f"Cannot run {python}: {error.strerror}.") from error
        self._load_request = (
            session_code.creation_lines(workload.settings),
            workload.model_for_ort,
            session_code.needs_preloading(workload.settings),
            [
                {name: timer.to_plain(value) for name, value in feeds.items()}
                for feeds in all_feeds or [workload.feeds]
            ],
            profile_folder and str(profile_folder / "profile"),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()
        self._log.close()

    def wait_until_loaded(self) -> None:
        worked, result = self._ask("load", self._load_request, "loading the model")
        if not worked:
            raise OrtviewError(f"ONNX Runtime cannot load the model: {plain_message(result)}.")
        self.ort_version, self.loaded = result
        provider = self._workload.settings.first_provider
        if provider not in self.loaded:
            raise NotLoaded(f"{reasons.load_error(provider, self._printed()).detail}.")

    def block(self, least_s: float = 0, discard: int = 0, feeds: int = 0) -> Block:
        return Block(*np.array(self._run("block", feeds, least_s, discard)).T)

    def outputs(self) -> dict[str, Any]:
        """By name: an array, a list of them, or None for what numpy cannot hold."""
        return {name: timer.from_plain(value) for name, value in self._run("outputs").items()}

    def end_profiling(self) -> Path:
        return Path(self._run("end_profiling"))

    def _run(self, method: str, *arguments: Any) -> Any:
        worked, result = self._ask(method, arguments, "running the model")
        if not worked:
            raise RunFailed(f"The model failed on these inputs: {plain_message(result)}.")
        return result

    def _ask(self, method: str, arguments: tuple[Any, ...], doing: str) -> tuple[bool, Any]:
        process = self._process
        assert process.stdin and process.stdout
        watchdog = threading.Timer(self._timeout_s, self._give_up)
        watchdog.daemon = True
        try:
            watchdog.start()
            self._set_paused(False)
            pickle.dump((method, arguments), process.stdin, timer.PROTOCOL)
            process.stdin.flush()
            reply: tuple[bool, Any] = pickle.load(process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as error:
            status = process.wait()
            ending = None if self._has_timed_out else status
            message = why_it_ended(ending, self._printed(), self._timeout_s, doing)
            raise OrtviewError(message) from error
        finally:
            watchdog.cancel()
        self._set_paused(True)
        return reply

    def _set_paused(self, is_paused: bool) -> None:
        """After a run ORT's workers spin, on cores that the other side is about to need."""
        if sys.platform != "win32":
            self._process.send_signal(signal.SIGSTOP if is_paused else signal.SIGCONT)

    def _give_up(self) -> None:
        self._has_timed_out = True
        self._process.kill()

    def _printed(self) -> str:
        self._log.seek(0)
        return "\n".join(filter(None, (decoded(line).rstrip() for line in self._log)))
