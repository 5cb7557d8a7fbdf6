"""The inputs that a recording keeps of a session, with what `tune` needs to run it again.

`NAME.inputs/` holds an .npz file for each input set, and `session.json`. It is as private as the
inputs are, and so it is the only place in a recording that may name a path.
"""

import os
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import msgspec

from ortview.core.errors import OrtviewError
from ortview.core.ort.settings import Settings
from ortview.recording.program.watch_logs import LoggedSession

DEFAULT_MAX_INPUTS = 32
SUFFIX, _SESSION_FILE = ".inputs", "session.json"


class KeptSession(msgspec.Struct):
    model: str  # relative to the recording's folder
    settings: Settings
    model_sha256: str | None = None
    python: str | None = None
    ort_version: str | None = None
    is_model_private: bool = False  # the program held it only in memory


class _Set(NamedTuple):
    run: int
    shape: int
    path: Path


def _sets(folder: Path, kind: str) -> list[_Set]:
    paths = folder.glob(f"{kind}-*.npz")
    return sorted(_Set(int(p.stem.split("-")[1]), int(p.stem.split("-")[2]), p) for p in paths)


def _chosen(folder: Path, most: int) -> list[_Set]:
    """Choose the sample. A rare shape that it missed takes the place of a common one."""
    sample, firsts = _sets(folder, "sample"), _sets(folder, "first")
    for first in firsts if len(firsts) <= most // 2 else ():
        counts = Counter(kept.shape for kept in sample)
        if first.shape not in counts and max(counts.values(), default=0) > 1:
            common = [kept for kept in sample if kept.shape == counts.most_common(1)[0][0]]
            sample[sample.index(common[len(common) // 2])] = first
    return sorted(sample)


def keep(session: LoggedSession, name: str, sha256: str | None, most: int, made: Path) -> list[str]:
    """Move a session's inputs into a recording's folder. Returns the names of its new files."""
    source = Path(session.about.inputs_folder or "")
    sets = _chosen(source, most) if session.about.inputs_folder else []
    if not sets:
        return []
    kept, folder = [f"{name}.npz"], made / f"{name}{SUFFIX}"
    shutil.copy((_sets(source, "first") or sets)[0].path, made / kept[0])
    folder.mkdir(0o700)
    for input_set in sets:
        shutil.move(input_set.path, folder / f"{input_set.run:07}.npz")
    if session.about.path is None:
        model = f"{name}.onnx"
        shutil.move(source / "model.onnx", made / model)
        kept.append(model)
    elif Path(session.about.path).drive == made.resolve().drive:
        model = os.path.relpath(session.about.path, made.resolve())
    else:
        model = session.about.path
    described = KeptSession(
        model,
        session.about.settings,
        sha256,
        session.process.python,
        session.about.ort_version,
        is_model_private=session.about.path is None,
    )
    (folder / _SESSION_FILE).touch(0o600)
    (folder / _SESSION_FILE).write_bytes(msgspec.json.encode(described))
    return [*kept, folder.name]


def kept_session(inputs: Path) -> KeptSession:
    try:
        return msgspec.json.decode((inputs / _SESSION_FILE).read_bytes(), type=KeptSession)
    except (OSError, msgspec.DecodeError) as error:
        raise OrtviewError(f"Cannot read {inputs / _SESSION_FILE}: {error}.") from error
