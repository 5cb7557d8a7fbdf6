"""Two recordings of a program."""

from collections.abc import Sequence
from typing import Any

from ortview.applications import gates
from ortview.applications.pairing import AppPair
from ortview.findings.gates import Gate, Limits
from ortview.render import application_documents
from ortview.subjects.base import Subject
from ortview.views import application_pair
from ortview.views.blocks import Block


class ApplicationComparisonSubject(Subject):
    def __init__(self, pairs: AppPair) -> None:
        self.pairs, self.title = pairs, pairs.a.name

    @property
    def warnings(self) -> list[str]:
        return [notice.message for app in (self.pairs.a, self.pairs.b) for notice in app.warnings]

    def summary(self, top: int | None, groupings: Sequence[str] = ()) -> list[Block]:
        return application_pair.view(self.pairs)

    def document(self, top: int | None = None) -> dict[str, Any]:
        return application_documents.comparison(self.pairs)

    def gates(self, limits: Limits) -> list[Gate]:
        return gates.compare(self.pairs, limits)
