"""The screen of any subject: a header, its timeline, and a tab for each group of sections."""

import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

from ortview.analysis.profile import sources
from ortview.analysis.profile.latency import opening_run
from ortview.analysis.profile.scope import Scope
from ortview.analysis.timeline.tree import Branch
from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.core.trace import NONE
from ortview.render.blocks import Block, Heading, Phrases, Span
from ortview.render.cells import Theme
from ortview.ui.terminal import editor
from ortview.ui.terminal.frame import Key, Layout
from ortview.ui.terminal.panes import BlockPane, HeaderPane, Prompt, RulePane, TabBar
from ortview.ui.terminal.prompting import Popup, PromptingScreen
from ortview.ui.terminal.sheet import SheetPane, SheetPosition
from ortview.ui.terminal.timeline import Timeline
from ortview.ui.terminal.timeline_pane import TimelinePane
from ortview.views.profile.colouring import ColourBy
from ortview.views.subject import Action, Section, Subject
from ortview.views.tree import Values

TIMELINE = "Timeline"
_RUNS_SYNTAX = "all, a phase, 7, -1, 2:10 or 0,3; nothing for the default"
_LINES_PER_DETAIL = 7
_USUAL_ROOM = 30
_REFRESH_S, _LONGEST_REFRESH_S = 1, 5
_LIVE_CPU_SHARE = 0.06  # refreshes that would take more of a core come less often


class Prepared(NamedTuple):
    """A subject with the slow work for its first screen done, which any thread may do."""

    timeline: Timeline
    header: list[Block]
    next_step: list[Block]
    sections: list[Section]


def prepare(subject: Subject) -> Prepared:
    timeline = Timeline(subject)
    timeline.open_to_fit(_USUAL_ROOM)
    timeline.lanes()
    sections = [section for section in subject.sections() if not section.is_tree]
    return Prepared(timeline, subject.header(timeline.colour_by), subject.next_step(), sections)


class SubjectScreen(PromptingScreen):
    def __init__(self, prepared: Prepared) -> None:
        super().__init__()
        self.tab = TIMELINE
        self._choices: dict[str, int] = {}  # by tab: which of its sections is shown
        self._came_from: str | None = None
        self._positions: dict[str, SheetPosition] = {}  # by section
        self._sheets: dict[str, SheetPane] = {}  # those that were shown under this filter
        self._header, self._details, self._rule = HeaderPane(), BlockPane(), RulePane()
        self._tab_bar, self.sheet = TabBar(self.show_tab), SheetPane()
        self._detailed: Hashable = None
        self._alternatives: list[int] = []  # the nodes that the last `i` or `o` could have reached
        self._is_paused, self._due_s = False, 0.0
        self._show(prepared)

    def _show(self, prepared: Prepared) -> None:
        self.timeline, self.subject = prepared.timeline, prepared.timeline.subject
        self._header.show(lambda: prepared.header)
        self._next_step, self._sheets = prepared.next_step, {}
        self.tracks = TimelinePane(self.timeline, self._open_row)
        self._tabs: dict[str, list[Section]] = {TIMELINE: []}
        for section in prepared.sections:
            self._tabs.setdefault(section.group or section.title, []).append(section)
        self._tab_bar.labels = {
            tab: f"{tab} ({count})" if sections and (count := sections[0].warnings()) else tab
            for tab, sections in self._tabs.items()
        }
        self._tab_bar.thin = {one.title for one in prepared.sections if one.is_thin}
        self.show_tab(self.tab if self.tab in self._tabs else TIMELINE)

    def continue_from(self, partial_screen: "SubjectScreen") -> None:
        """Show what the screen of a file's first runs showed."""
        self.timeline.continue_from(partial_screen.timeline)
        self._choices, self._sheets = partial_screen._choices, {}
        self._show_header()
        self.show_tab(partial_screen.tab)

    def on_mount(self) -> None:
        if self.subject.is_live:
            self.set_interval(_REFRESH_S / 4, self._refresh_live)

    def _refresh_live(self) -> None:
        def read_again() -> Prepared:
            start_s, cpu_s = time.monotonic(), time.process_time()
            prepared = prepare(self.subject.refreshed())
            pause_s = (time.process_time() - cpu_s) / _LIVE_CPU_SHARE
            self._due_s = start_s + min(max(pause_s, _REFRESH_S), _LONGEST_REFRESH_S)
            return prepared

        def show(prepared: Prepared) -> None:
            if not self._is_paused:
                prepared.timeline.continue_from(self.timeline)
                self._show(prepared)

        is_wanted = self.subject.is_live and self.is_current and not self._is_paused
        if is_wanted and not self.is_working and time.monotonic() >= self._due_s:
            self.in_background("", read_again, show)

    def _pause(self) -> None:
        self._is_paused = not self._is_paused

    def _update_details(self) -> None:
        timeline, row = self.timeline, self.timeline.row
        is_advice = self.tab == TIMELINE and bool(self._next_step) and not timeline.has_moved
        self._rule.title = "Next step" if is_advice and len(timeline.sides) == 1 else ""
        shown = self.tab, self.sheet, self.sheet.position.cursor, is_advice, row, *timeline.marks
        if self._detailed != shown:
            self._detailed = shown
            self._details.show(lambda: self._next_step if is_advice else self._row_details())

    def _row_details(self, in_full: bool = False) -> list[Block]:
        timeline = self.timeline
        if self.tab != TIMELINE:
            return self.subject.row_details(self.sheet.current) if self.subject.row_details else []
        return timeline.tree.details(timeline.row, timeline.marks, in_full) if timeline.row else []

    def panes(self, width: int, height: int, theme: Theme) -> Layout:
        above: Layout = [
            (self._header, len(self._header.lines(width - 2, theme))),
            (self._tab_bar, 1),
        ]
        below: Layout = [(self.hint_line, 1)]
        if self.tab == TIMELINE or self.subject.row_details:
            below[:0] = [(self._rule, 1), (self._details, height // _LINES_PER_DETAIL)]
            self._update_details()
        room = max(height - sum(lines for _, lines in above + below), 0)
        return [*above, (self.tracks if self.tab == TIMELINE else self.sheet, room), *below]

    @property
    def _current(self) -> Values:
        """The values of the row under the cursor, in whichever tab."""
        timeline = self.timeline
        if self.tab != TIMELINE:
            return self.sheet.current
        return timeline.tree.values(timeline.row, timeline.runs) if timeline.row else {}

    @property
    def _actions(self) -> list[Action]:
        return self.subject.actions(self.timeline.runs[0])

    @property
    def _only_scope(self) -> Scope | None:
        timeline = self.timeline
        return timeline.sides[0].scope if timeline.has_runs and len(timeline.sides) == 1 else None

    def key_groups(self) -> dict[str, list[Key]]:
        here = self.sheet.keys()
        if self.tab == TIMELINE:
            here = [*self.tracks.keys(), Key("v", "View all details", self._pop_up_details)]
        if self.tab == TIMELINE and self._only_scope:
            here += [
                Key(
                    "i", "Go to a node that feeds this one", partial(self._walk, sources.producers)
                ),
                Key(
                    "o", "Go to a node that this one feeds", partial(self._walk, sources.consumers)
                ),
                Key("n", "Go to the next of those nodes", self._walk_sideways),
            ]
        tabs = list(self._tabs)
        place = tabs.index(self.tab)
        everywhere = [
            *(
                Key(str(n), f"{tab} tab", partial(self.show_tab, tab))
                for n, tab in enumerate(tabs, 1)
            ),
            Key("tab", "Next tab", lambda: self.show_tab(tabs[(place + 1) % len(tabs)])),
            Key("shift+tab", "", lambda: self.show_tab(tabs[place - 1])),
            *(Key(act.key, act.description, partial(self._act, act)) for act in self._actions),
            Key("y", "Copy the remedy or the name", self._copy),
            Key("slash", "Filter", self._ask_for_filter),
            Key("ctrl+p", "Search the commands", self.search_commands),
            Key("escape", "Go back, or clear the filter", self._back),
        ]
        if self._only_scope:
            everywhere.append(Key("g", "Group by node, op, shape…", self._regroup))
            everywhere.append(Key("e", "Open the source line in $EDITOR", self._edit))
        if self.timeline.has_runs:
            everywhere.append(Key("C", "Colour by provider, op or module", self._next_colouring))
        if self.subject.is_live:
            everywhere.append(Key("p", "Pause or follow", self._pause))
        return {"Keys in this tab": here, "Keys in every tab": everywhere}

    def hints(self) -> list[tuple[str, str]]:
        timeline, scope = self.timeline, self._only_scope
        hints = (
            [("filter", f"{strings.head(timeline.find, 20)} (esc clears)")] if timeline.find else []
        )
        if self.subject.is_live:
            hints.append(("p", "PAUSED" if self._is_paused else "pause"))
        if self.tab == TIMELINE:
            hints += [("esc", "back")] if self._came_from else []
            hints += [("↑↓", "row"), ("enter", "open"), ("f", "zoom"), ("[]", "run")]
            hints += [("v", "details")] if timeline.has_runs else []
        else:
            row = self.sheet.current
            hints += [("g", "group")] if len(self._tabs[self.tab]) > 1 else []
            if row.get("session") is not None:
                hints.append(("enter", "open"))
            elif "node" in row or "run" in row or "a_nodes" in row:
                hints.append(("enter", "timeline"))
            hints.append(("y", "copy remedy") if row.get("remedy") else ("s", "sort"))
        hints += [("/", "filter"), (f"1-{len(self._tabs)}", "tabs")]
        hints += [("e", "edit")] if scope and sources.stacks(scope) else []
        hints += [(action.key, action.hint) for action in self._actions]
        if self.tab == TIMELINE:
            hints += [("i o", "inputs, outputs")] if scope and sources.producers(scope) else []
            hints += [("+-", "zoom"), ("←→", "pan"), ("0", "all")]
            hints += (
                [("C", f"colour: {timeline.colour_by}"), ("m", "threads, memory")] if scope else []
            )
        return hints

    def _blocks(self, sections: list[Section], chosen: Section) -> list[Block]:
        blocks = chosen.blocks(self.timeline.find)
        if len(sections) == 1 or not isinstance(blocks[0], Heading):
            return blocks
        choices = [
            Span(f"[{section.title}]", "accent")
            if section is chosen
            else Span(f" {section.title} ", "muted")
            for section in sections
        ]
        note = [Span(blocks[0].note, "muted")]
        return [Phrases([[Span("by ", "muted"), *choices], note]), *blocks[1:]]

    def show_tab(self, tab: str) -> None:
        self.tab = self._tab_bar.active = tab
        if sections := self._tabs[tab]:
            section = sections[self._choices.get(tab, 0) % len(sections)]
            if section.title not in self._sheets:
                self._sheets[section.title] = SheetPane(self._choose)
                position = self._positions.setdefault(section.title, SheetPosition())
                self._sheets[section.title].show(self._blocks(sections, section), position)
            self.sheet, self._came_from = self._sheets[section.title], None

    def _set_filter(self, text: str) -> None:
        orders = self._positions.items()
        self._positions = {title: SheetPosition(orders=before.orders) for title, before in orders}
        self._sheets = {}
        self.timeline.set_filter(text)
        self.show_tab(self.tab)

    def _ask_for_filter(self) -> None:
        def submit(text: str) -> None:
            if text != self.timeline.find:
                self._set_filter(text)

        example = "words from a name, op, provider or module"
        self.hint_line.prompt = Prompt(
            "filter", lambda text: "" if text else example, submit, self.timeline.find, True
        )

    def _back(self) -> None:
        if self._came_from and self.tab == TIMELINE:
            self.show_tab(self._came_from)
        elif self.timeline.find:
            self._set_filter("")
        elif len(self.app.screen_stack) > 2:
            self.app.pop_screen()

    def _regroup(self) -> None:
        tab = next(tab for tab, sections in self._tabs.items() if len(sections) > 1)
        self._choices[tab] = self._choices.get(tab, 0) + (tab == self.tab)
        self.show_tab(tab)

    def _show_header(self) -> None:
        self._header.show(partial(self.subject.header, self.timeline.colour_by))

    def _next_colouring(self) -> None:
        ways = list(ColourBy)
        self.timeline.colour_by = ways[(ways.index(self.timeline.colour_by) + 1) % len(ways)]
        self._show_header()

    def _pop_up_details(self) -> None:
        blocks = self._row_details(in_full=True)
        if self._next_step and not self.timeline.has_moved:
            blocks = [*blocks, Heading("Next step"), *self._next_step]
        if blocks:
            self.app.push_screen(Popup(blocks))

    def _open_row(self) -> None:
        """Open a session or its selected run, or a row of the tree, or else a node's details."""
        timeline, session = self.timeline, self._current.get("session")
        if session is None:
            if not timeline.toggle():
                self._pop_up_details()
            return
        mark = next((mark for mark in timeline.marks if mark.session != NONE), None)
        if mark and mark.run == NONE:
            raise OrtviewError("This has no nodes. The keys [ and ] go to the runs that have them.")
        self._open_child(*((mark.session, mark.run, mark.side) if mark else (session,)))

    def _choose(self) -> None:
        """Go to what a table's row is about: a session, a call, a node or a run."""
        row, timeline, origin = self.sheet.current, self.timeline, self.tab
        if row.get("session") is not None:
            if row.get("run", 0) is None:
                raise OrtviewError("This run was only timed, so it has no nodes.")
            self._open_child(row["session"], row.get("run"))
            return
        nodes = [row.get("a_nodes") or [row.get("node")], row.get("b_nodes") or [None]]
        side = 0 if nodes[0][0] is not None else 1
        if not timeline.has_runs or (nodes[side][0] is None and row.get("run") is None):
            return
        if row.get("run") is not None:
            timeline.go_to_run([row["run"]])
        elif (scope := self._only_scope) and timeline.runs[0] not in scope.node_runs:
            timeline.go_to_run([opening_run(scope)])
        if (node := nodes[side][0]) is not None:
            timeline.reveal(side, node, row.get("call", NONE))
        self.show_tab(TIMELINE)
        self._came_from = origin

    def _open_child(self, number: int, run: int | None = None, side: int = 0) -> None:
        child = self.subject.children()[number]
        if child.open is None:
            raise OrtviewError("Its runs were timed, but there are no nodes to show.")
        subject = child.open()

        def work() -> Prepared:
            prepared = prepare(subject if run is None else subject.opened_at(run))
            if run is not None:
                runs = list(prepared.timeline.runs)
                runs[min(side, len(runs) - 1)] = run
                if runs != prepared.timeline.runs:
                    prepared.timeline.go_to_run(runs)
            return prepared

        self.in_background("opening", work, self._push)

    def _push(self, prepared: Prepared) -> None:
        self.app.push_screen(SubjectScreen(prepared))

    def _act(self, action: Action) -> None:
        def replace(prepared: Prepared) -> None:
            prepared.timeline.set_filter(self.timeline.find)
            self._show(prepared)

        def answer(text: str) -> None:
            subject = action.result(text)
            self.in_background(
                "working", partial(prepare, subject), replace if action.replaces else self._push
            )

        if action.question:
            self.ask(action.question, _RUNS_SYNTAX, answer)
        else:
            answer("")

    def _walk(self, neighbours: Callable[[Scope], dict[int, list[int]] | None]) -> None:
        scope, marks = self.timeline.sides[0].scope, self.timeline.marks
        if sources.producers(scope) is None:
            raise OrtviewError(
                "This profile does not say how nodes are connected. "
                "Open it with --model MODEL.onnx to follow them."
            )
        if not marks:
            raise OrtviewError("Open the rows down to a node first.")
        self._alternatives = (neighbours(scope) or {}).get(
            scope.trace.calls["node"][marks[0].call], []
        )
        self._walk_sideways()

    def _walk_sideways(self) -> None:
        if not self._alternatives:
            raise OrtviewError("There is no node in that direction.")
        node, *others = self._alternatives
        self._alternatives = [*others, node]
        self.timeline.reveal(0, node)

    def _edit(self) -> None:
        scope, row = self.timeline.sides[0].scope, self.timeline.row
        node = (
            row.costliest_leaf
            if self.tab == TIMELINE and isinstance(row, Branch)
            else self._current.get("node")
        )
        stack = sources.stacks(scope).get(NONE if node is None else node)
        if not stack:
            raise OrtviewError("This row has no line of source code.")
        editor.open_line(self.app, stack[-1], [path.parent for path in scope.files])

    def _copy(self) -> None:
        row = self._current
        what = next((key for key in ("remedy", "name") if row.get(key)), None)
        if what is None:
            raise OrtviewError("There is nothing to copy here.")
        self.app.copy_to_clipboard(row[what])
        self.notify(f"Copied the {what}, if the terminal allows it.", timeout=2)
