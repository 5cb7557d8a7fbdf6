"""Open a line of source code in the user's editor."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from ortview.core.errors import OrtviewError
from ortview.core.metadata import SourceLine

# These take `FILE:LINE`. Every other editor takes `+LINE FILE`.
_WITH_A_COLON = {
    "code": ["--goto"],
    "codium": ["--goto"],
    "cursor": ["--goto"],
    "subl": [],
    "zed": [],
    "hx": [],
}


def command(line: SourceLine, folders: Sequence[Path]) -> list[str]:
    """Look for the file where it was at the export, in the working folder, and in `folders`."""
    # A folder on the network is not tried, because a model from a stranger could name any host.
    exported = [] if line.folder.startswith("//") else [Path(line.folder)]
    paths = (folder.absolute() / Path(line.file).name for folder in (*exported, Path(), *folders))
    path = next(filter(os.path.isfile, paths), None)
    if path is None:
        raise OrtviewError(f"{line.file} is neither in the working folder nor beside the profile.")
    words = shlex.split(os.environ.get("EDITOR", ""), posix=os.name != "nt")
    if not words:
        raise OrtviewError(f"Set the variable EDITOR to open {line}.")
    if (flags := _WITH_A_COLON.get(Path(words[0]).stem)) is not None:
        return [*words, *flags, f"{path}:{line.line}"]
    return [*words, f"+{line.line}", str(path)]


def open_line(app: App[Any], line: SourceLine, folders: Sequence[Path]) -> None:
    words = command(line, folders)
    if shutil.which(words[0]) is None:
        raise OrtviewError(f"EDITOR is {words[0]}, and there is no such program.")
    try:
        with app.suspend():
            subprocess.run(words, check=False)
    except SuspendNotSupported as error:
        raise OrtviewError("An editor cannot be opened in this terminal.") from error
