"""Prove in a child process that a build of ORT can profile single runs from Python."""

import subprocess
from contextlib import suppress
from pathlib import Path

import platformdirs

from ortview.core.processes import user_environment
from ortview.recording.program.watch_logs import Build
from ortview.recording.standalone import watcher
from ortview.recording.standalone.watcher import single_runs

_TIMEOUT_S = 60


def proofs_folder(scratch: Path) -> Path:
    """Give the folder that has an empty file for each build that has passed."""
    with suppress(OSError):
        folder = platformdirs.user_cache_path("ortview-proofs")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        folder.touch()
        return folder
    return scratch


def why_not_proven(build: Build, proofs: Path) -> str | None:
    """Run the check, unless this build has passed it before."""
    if build.is_too_old:
        return "ONNX Runtime can profile single runs only from version 1.25"
    if not (proofs / build.key).exists():
        environment = user_environment() | {"ORT_DISABLE_TELEMETRY": "1"}
        environment.pop(watcher.FOLDER_VARIABLE, None)
        command = [build.python, single_runs.__file__, build.packages]
        try:
            subprocess.run(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIMEOUT_S,
                check=True,
                start_new_session=True,
            )
            (proofs / build.key).touch()
        except (OSError, subprocess.SubprocessError):
            return "This build of ONNX Runtime failed ortview's check for profiling single runs"
    return None
