"""The viewer as a widget, with a still picture beside it for when there is no kernel."""

import uuid
from base64 import b64encode
from typing import Any

import anywidget
import traitlets

from ortview.charts.svg import svg
from ortview.charts.timeline import MOST_BARS
from ortview.subjects.base import Subject
from ortview.web import bundle
from ortview.web.page import Page

_MOST_BYTES = 5_000_000
_WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"


class Explorer(anywidget.AnyWidget):
    """`run` and `node` follow the screen, and setting them moves it.

    In a comparison, `run` is A's and `b_run` is B's.
    """

    _esm = f"{bundle.script('widget')}export default {{ render: module_widget.render }};"
    _css = bundle.styles()

    run = traitlets.Int(None, allow_none=True).tag(sync=True)
    b_run = traitlets.Int(None, allow_none=True).tag(sync=True)
    node = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    _content = traitlets.Bytes().tag(sync=True)
    _view = traitlets.Unicode().tag(sync=True)  # kept here, so that it survives a reload
    _still_class = traitlets.Unicode().tag(sync=True)

    def __init__(self, subject: Subject) -> None:
        page = Page(subject)
        super().__init__(
            _content=page.pack(_MOST_BYTES, with_tables_of_runs=False),
            _still_class=f"ortview-still-{uuid.uuid4().hex}",
            **dict(zip(("run", "b_run"), page.opening_runs, strict=False)),
        )
        self._page = page
        self.on_msg(self._answer)

    def _answer(self, _: Any, question: dict[str, Any], __: Any) -> None:
        if question["want"] == "plotly":
            content = bundle.compressed_plotly()
        elif question["want"] == "tracks":
            content = self._page.pack_tracks(question["session"], question["run"])
        else:
            content = self._page.pack_run_sections(question["runs"])
        self.send({"id": question["id"]}, [content])

    def _ipython_display_(self) -> None:
        """Two outputs, since a frontend that knows widgets ignores all else in a widget's own.

        The viewer hides the second once it has drawn.
        """
        from IPython.display import display

        view = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        picture = b64encode(
            svg(self._page.subject.board(MOST_BARS)).encode(errors="replace")
        ).decode()
        still = (
            f'<div class="{self._still_class}"><img style="max-width:100%" alt="The profile" '
            f'src="data:image/svg+xml;base64,{picture}"><p>A still picture. Run this cell to '
            "explore.</p></div>"
        )
        for output in ({_WIDGET_TYPE: view, "text/plain": ""}, {"text/html": still}):
            display(output, raw=True)  # type: ignore[no-untyped-call]

    def __repr__(self) -> str:
        return f"Explorer({self._page.subject.title!r}, run={self.run}, node={self.node!r})"
