"""What `Profile.findings` returns."""

from typing import Any

from ortview.analysis.scope import Scope
from ortview.findings.finding import Finding
from ortview.findings.rules import findings
from ortview.render import console, html
from ortview.views import findings as findings_view


class Findings(list[Finding]):
    """A plain list, which a notebook shows with each finding's evidence and remedy."""

    def __init__(self, scope: Scope) -> None:
        super().__init__(findings(scope))
        self._scope = scope

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        blocks = findings_view.view(self._scope)
        return {"text/html": html.for_notebook(blocks), "text/plain": console.plain(blocks)}

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
