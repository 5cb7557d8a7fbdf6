"""What every result of the Python API can do."""

import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, Target
from ortview.render import console
from ortview.ui.notebook import inline
from ortview.views.profile.timeline import MOST_BARS
from ortview.views.subject import Subject

if TYPE_CHECKING:
    from ortview.ui.notebook.plots import Plots


class Result:
    """A result prints as text, and shows itself with its charts in a notebook."""

    _subject: Subject

    @property
    def plot(self) -> "Plots":
        """Plotly figures. `plot()` gives the overview."""
        from ortview.ui.notebook.plots import Plots  # Plotly is slow to import

        return Plots(self._subject)

    def to_dict(self) -> dict[str, Any]:
        """Return what the matching command prints with `--format json`."""
        return self._subject.document()

    def explore(self, height: int | None = None) -> Any:
        """Return the viewer, as a widget. Its `run` and `node` follow the screen, and can be set.

        `height` is in pixels. It needs a running kernel, and `pip install anywidget`.
        """
        if importlib.util.find_spec("anywidget") is None:
            raise OrtviewError(
                "explore() needs the `notebook` extra. Run `pip install anywidget` where Jupyter "
                "runs, then restart Jupyter. The figures of `plot` work without it."
            )
        from ortview.ui.notebook.explorer import Explorer

        explorer = Explorer(self._subject)
        if height is not None:
            explorer.height = height
        return explorer

    def save_html(self, path: StrPath, *, force: bool = False) -> Path:
        """Write one self-contained page with every view. It works offline.

        It replaces an earlier report; with `force`, any other file but a profile.
        """
        from ortview.ui.browser.report import REPORT, save

        target = Target.checked(path, REPORT, self._subject.files, force)
        save(self._subject, target)
        return target.path

    def __repr__(self) -> str:
        return console.plain(self._subject.summary(None))

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        """Give text and still pictures, for notebooks that do not run IPython."""
        return inline.text_bundle(self._subject.overview(MOST_BARS)) | {"text/plain": repr(self)}

    def _ipython_display_(self) -> None:
        if any(name in sys.modules for name in ("ipykernel", "pyodide")):
            inline.show(inline.outputs(self._subject))
        else:  # IPython in a terminal
            print(self)
