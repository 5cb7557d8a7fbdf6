"""Read the real inputs that a user gives: one set, or several."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, user_path
from ortview.recording.model.session_process import Feeds

GivenInputs = Mapping[str, Any] | Sequence[Mapping[str, Any] | StrPath] | StrPath | None


def input_files(given: GivenInputs) -> list[Path]:
    if isinstance(given, list | tuple):
        return [path for element in given for path in input_files(element)]
    if not isinstance(given, str | os.PathLike):
        return []
    path = user_path(given)
    if not path.is_dir():
        return [path]
    paths = sorted(path.glob("*.npz"))
    if not paths:
        raise OrtviewError(f"The folder {given} has no .npz file. Each holds one set of inputs.")
    return paths


def _read_archive(path: Path) -> Feeds:
    try:
        archive = np.load(path, allow_pickle=False)
        with archive:
            return {name: _read_array(archive, name, path) for name in archive}
    except OSError as error:
        raise OrtviewError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise OrtviewError(
            f"{path} is not an .npz file. Write it with numpy.savez(path, input_name=array)."
        ) from error


def _read_array(archive: Mapping[str, Any], name: str, path: Path) -> Any:
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        raise OrtviewError(
            f"{name!r} in {path} is an object array. ortview does not load those, because they are "
            "pickled and could run code. Save strings with array.astype(str), and save each "
            "differently shaped input set in an .npz file of its own."
        ) from error


def read_input_sets(given: GivenInputs) -> list[Feeds]:
    if given is None:
        return []
    if isinstance(given, Mapping):
        return [dict(given)] if given else []
    if isinstance(given, str | os.PathLike):
        return [_read_archive(path) for path in input_files(given)]
    if not isinstance(given, list | tuple):
        raise OrtviewError(
            "Give inputs as a dict of arrays by name, a list of such dicts, an .npz file, or a "
            "folder of .npz files."
        )
    return [feeds for element in given for feeds in read_input_sets(element)]
