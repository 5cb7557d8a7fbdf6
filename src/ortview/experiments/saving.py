"""Write the model that a search found."""

import mmap
import shutil
from pathlib import Path

from ortview.candidates.applying import MARK
from ortview.core.files import FileKind, Target


def _was_tuned(path: Path) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.rfind(MARK.encode()) >= 0


# Any other model may be someone's only copy.
TUNED_MODEL = FileKind("a model that ortview saved", (".onnx",), _was_tuned, is_text=False)
_WEIGHTS = FileKind("a model's weights", (".data",), lambda _: False, is_text=False)


def save(built: Path, target: Target) -> None:
    from ortview.model.files import data_file

    if data_file(built).exists():
        may_replace = target.force or target.path.exists()
        weights = Target.checked(data_file(target.path), _WEIGHTS, target.inputs, may_replace)
        with weights.writing() as scratch:
            shutil.copyfile(data_file(built), scratch)
    with target.writing() as scratch:
        shutil.copyfile(built, scratch)


def copy_into(built: Path, folder: Path) -> None:
    """With its weights, if they have a file of their own."""
    for path in built.parent.iterdir():
        shutil.copyfile(path, folder / path.name)
