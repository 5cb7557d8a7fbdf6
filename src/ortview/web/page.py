"""All that the viewer shows of a subject, in its packed form."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from ortview.analysis.latency import opening_run
from ortview.core import strings
from ortview.render import html
from ortview.subjects.base import Figure, Section, Side, Subject
from ortview.views.blocks import Block
from ortview.views.colouring import ColourBy, default_colouring
from ortview.web.packing import Json, Packer
from ortview.web.section_data import section_data
from ortview.web.session_data import session_data
from ortview.web.track_data import notable_runs, track_data


class PageSize(NamedTuple):
    calls: int
    rows: int | None  # in a table, and the nodes that keep their names
    run_rows: int  # over all the runs whose own tables are carried


# Each is tried in turn, until the page is small enough.
_SIZES = (
    PageSize(400_000, None, 6_000),
    PageSize(120_000, 60_000, 0),
    PageSize(60_000, 10_000, 0),
    PageSize(10_000, 1_000, 0),
    PageSize(1_000, 50, 0),
)
_MOST_RUNS_WITH_TABLES = 24
Contents = list[tuple[Section, list[Block | Figure]]]


def _contents(sections: list[Section]) -> Contents:
    return [(section, [*section.figures(), *section.blocks("")]) for section in sections]


class Page:
    def __init__(self, subject: Subject, above_header: Sequence[Block] = ()) -> None:
        self.header = [*above_header, *subject.header()]
        self.subject, self.sides = subject, subject.sides()
        self.contents = _contents(subject.sections())

    @cached_property
    def children(self) -> list["Page | None"]:
        return [Page(child.open()) if child.open else None for child in self.subject.children()]

    @property
    def opening_runs(self) -> list[int]:
        return [opening_run(side.scope) or 0 for side in self.sides]

    def pack(self, most_bytes: int, with_tables_of_runs: bool) -> bytes:
        for size in _SIZES:
            packed = self._packed(size if with_tables_of_runs else size._replace(run_rows=0))
            if len(packed) <= most_bytes:
                break
        return packed

    def _side(self, packer: Packer, side: Side, most_calls: int, most_nodes: int | None) -> Json:
        data = session_data(packer, side.scope, side.name, most_nodes)
        data["detail"] = track_data(packer, side, most_calls)
        if side.length_us is not None:
            data["extent"] = [0, side.length_us]
        if side.matches is not None:
            data["match"] = packer.numbers(side.matches)
        return data

    def _children(self, packer: Packer, size: PageSize) -> list[Json]:
        each = size._replace(calls=size.calls // max(len(self.children), 1), run_rows=0)
        return [
            {
                "name": strings.visible(child.name),
                "packed": page and packer.raw(page._packed(each)),
            }
            for child, page in zip(self.subject.children(), self.children, strict=True)
        ]

    def _packed(self, size: PageSize) -> bytes:
        packer = Packer()
        if self.children:
            size = size._replace(calls=size.calls // 2)
        most_calls = size.calls // max(len(self.sides), 1)
        colourings = {default_colouring(side.scope) for side in self.sides}
        return packer.pack(
            {
                "header": html.fragment(self.header),
                "firstTab": self.subject.first_tab,
                "colourBy": colourings.pop() if len(colourings) == 1 else ColourBy.PROVIDER,
                "sessions": [
                    self._side(packer, side, most_calls, size.rows) for side in self.sides
                ],
                "sections": [
                    section_data(packer, *content, size.rows) for content in self.contents
                ],
                "sectionsOfRuns": {
                    " ".join(map(str, runs)): self._run_sections(packer, runs)
                    for runs in self._runs_with_tables(size)
                },
                "pages": self._children(packer, size) or None,
            }
        )

    def _runs_with_tables(self, size: PageSize) -> list[list[int]]:
        notable = [notable_runs(side.scope) for side in self.sides]
        if len(self.sides) == 1:
            count = min(len(self.sides[0].scope.trace.runs), _MOST_RUNS_WITH_TABLES)
            wanted = [[run] for run in dict.fromkeys([*notable[0], *range(count)])]
        else:
            wanted = [[runs[0] for runs in notable]] if notable and all(notable) else []
        nodes = sum(len(side.scope.trace.nodes) for side in self.sides)
        return wanted[: min(size.run_rows // max(nodes, 1), _MOST_RUNS_WITH_TABLES)]

    def _run_sections(self, packer: Packer, runs: list[int]) -> list[Json]:
        sections = [
            section for section in self.subject.at_runs(runs).sections() if section.follows_run
        ]
        return [section_data(packer, *content, None) for content in _contents(sections)]

    def pack_run_sections(self, runs: list[int]) -> bytes:
        """For a page that has a kernel to ask, like the next."""
        packer = Packer()
        return packer.pack({"sections": self._run_sections(packer, runs)})

    def pack_tracks(self, side: int, run: int) -> bytes:
        packer = Packer()
        return packer.pack(track_data(packer, self.sides[side], _SIZES[0].calls, run))
