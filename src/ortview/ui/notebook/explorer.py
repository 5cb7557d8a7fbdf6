"""The viewer as a widget, with a still picture beside it for when there is no kernel."""

import uuid
from typing import Any

import anywidget
import traitlets

from ortview.core import strings, units
from ortview.core.errors import OrtviewError
from ortview.core.ort.names import node_label
from ortview.render import html
from ortview.render.blocks import muted
from ortview.ui.browser import report
from ortview.ui.browser.page import Page
from ortview.ui.notebook import inline
from ortview.views.profile.timeline import MOST_BARS
from ortview.views.subject import Subject

_MOST_BYTES = 5_000_000
_HEIGHT_PX, _LOWEST_PX = 680, 320
_WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"


class Explorer(anywidget.AnyWidget):
    """`run` and `node` follow the screen, and setting them moves it.

    In a comparison, `run` is A's and `b_run` is B's. In an application, `session` names the open
    session, and the others are about that session.
    """

    _esm = f"{report.script('widget')}export default {{ render: module_widget.render }};"
    _css = report.styles()

    run = traitlets.Int(None, allow_none=True).tag(sync=True)
    b_run = traitlets.Int(None, allow_none=True).tag(sync=True)
    node = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    session = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    height = traitlets.Int(_HEIGHT_PX, min=_LOWEST_PX).tag(sync=True)
    _content = traitlets.Bytes().tag(sync=True)
    _view = traitlets.Unicode().tag(sync=True)  # kept here, so that it survives a reload
    _still_class = traitlets.Unicode().tag(sync=True)

    def __init__(self, subject: Subject) -> None:
        self._page = page = Page(subject)
        runs = [] if page.children else page.opening_runs
        super().__init__(
            _content=page.pack(_MOST_BYTES, with_tables_of_runs=False),
            _still_class=f"ortview-still-{uuid.uuid4().hex}",
            **dict(zip(("run", "b_run"), runs, strict=False)),
        )
        self.on_msg(self._answer)

    def _session_page(self, name: str) -> Page:
        children = zip(self._page.subject.children(), self._page.children, strict=True)
        pages = {child.name: page for child, page in children if page}
        if name not in pages:
            known = units.listing(list(pages), 8) or "none"
            raise OrtviewError(f"There is no session called {name!r} to open. There are: {known}.")
        return pages[name]

    def _open_page(self, trait: str) -> Page:
        if self.session is not None:
            return self._session_page(self.session)
        if self._page.children:
            raise OrtviewError(f"Set `session` first, to say which session's {trait} to show.")
        return self._page

    @traitlets.validate("session")
    def _check_session(self, proposal: Any) -> Any:
        if proposal.value is not None:
            self._session_page(proposal.value)
        return proposal.value

    @traitlets.validate("run", "b_run")
    def _check_run(self, proposal: Any) -> Any:
        if proposal.value is None:
            return None
        sides, side = self._open_page("run").sides, int(proposal.trait.name == "b_run")
        if side >= len(sides):
            raise OrtviewError("`b_run` is only for a comparison. Use `run`.")
        count = max(len(sides[side].scope.trace.runs), 1)
        if not -count <= proposal.value < count:
            raise OrtviewError(f"There is no run {proposal.value}. Use 0 to {count - 1}.")
        return proposal.value % count

    @traitlets.validate("node")
    def _check_node(self, proposal: Any) -> Any:
        """Check the name of a node.

        The viewer knows it by the name that it shows, which can be shorter.
        """
        if proposal.value is None:
            return None
        for side in self._open_page("node").sides:
            for name, op, node in side.scope.trace.nodes.select("name", "op", "node").iter_rows():
                if proposal.value in (
                    name,
                    label := node_label(name, op, node),
                    strings.visible(label),
                ):
                    return strings.visible(label)
        raise OrtviewError(f"There is no node called {proposal.value!r}. `nodes()` lists them.")

    def _answer(self, _: Any, question: dict[str, Any], __: Any) -> None:
        page, content = self._page, b"here"
        if "child" in question:
            page = page.children[question["child"]] or page
        if question["want"] == "plotly":
            content = report.compressed_plotly()
        elif question["want"] == "tracks":
            content = page.pack_tracks(question["session"], question["run"])
        elif question["want"] == "sections":
            content = page.pack_run_sections(question["runs"])
        self.send({"id": question["id"]}, [content])

    def _ipython_display_(self) -> None:
        """Display two outputs, since a frontend that knows widgets ignores all else in a widget's
        own.

        The viewer hides the second once it has drawn.
        """
        view = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        note = muted("This is a still picture. Run the cell to explore the profile.")
        still = html.for_notebook([*self._page.subject.overview(MOST_BARS), note])
        hideable = f'<div class="{self._still_class}">{still}</div>'
        inline.show([{_WIDGET_TYPE: view, "text/plain": ""}, {"text/html": hideable}])

    def __repr__(self) -> str:
        return f"Explorer({self._page.subject.title!r}, run={self.run}, node={self.node!r})"
