"""What `ortview.tune` returns."""

from typing import TYPE_CHECKING

import polars as pl

from ortview.api.shown import Shown
from ortview.charts import style
from ortview.render import html
from ortview.tuning.views.subject import TuningSubject

if TYPE_CHECKING:
    from ortview.notebook.plots import TuningPlots  # noqa: F401


class Tuning(Shown[TuningSubject, "TuningPlots"]):
    """What `tune` tried, and the best of it. It prints as a table, and in a notebook as a chart."""

    _plots = "TuningPlots"

    def __init__(self, subject: TuningSubject) -> None:
        self._subject = subject

    @property
    def code(self) -> str:
        """Python that creates a session with the best setting."""
        return self._subject.code

    def ranking(self) -> pl.DataFrame:
        """A row for each setting, change or size. `rank` is null unless `status` is "ok"."""
        contents = self._subject.contents
        if "sessions" in contents:
            rows = [
                {
                    **candidate,
                    "sensitive_nodes": list(candidate["sensitive_nodes"]),
                    "input_ranges": None,
                    "session": session["name"],
                }
                for session in contents["sessions"]
                for candidate in session["candidates"]
            ]
            return pl.DataFrame(rows, infer_schema_length=None)
        return pl.DataFrame(
            contents.get("sweep") or contents["candidates"], infer_schema_length=None
        )

    def _ipython_display_(self) -> None:
        """Two outputs, since the table and the code are worth copying."""
        from IPython.display import display

        from ortview.notebook.inline import PLOTLY_TYPE

        chart = {PLOTLY_TYPE: self._subject.figure | {"config": style.CONFIG}, "text/plain": ""}
        text = {
            "text/html": html.for_notebook(self._subject.summary(None)),
            "text/plain": repr(self),
        }
        for output in (chart, text):
            display(output, raw=True)  # type: ignore[no-untyped-call]
