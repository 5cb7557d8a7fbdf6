"""The screen of any subject: a header, a timeline, and a tab for each group of sections."""

from functools import partial
from typing import NamedTuple

from ortview.analysis.profile.latency import opening_run
from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.render.blocks import Block, Heading, Phrases, Span
from ortview.render.cells import Theme
from ortview.ui.terminal.call_panes import CallPanes
from ortview.ui.terminal.call_timeline import CallTimeline
from ortview.ui.terminal.frame import Key, Layout
from ortview.ui.terminal.lane_timeline import LaneTimeline
from ortview.ui.terminal.pair_timeline import PairTimeline
from ortview.ui.terminal.panes import BlockPane, Prompt, RulePane, TabBar
from ortview.ui.terminal.prompting import Popup, PromptingScreen
from ortview.ui.terminal.sheet import SheetPane, SheetPosition
from ortview.ui.terminal.timeline import Timeline
from ortview.ui.terminal.timeline_pane import TimelinePane
from ortview.views.comparison.subject import ComparisonSubject
from ortview.views.filtering import wanted_nodes
from ortview.views.subject import Action, Section, Subject

TIMELINE = "Timeline"
_RUNS_SYNTAX = "all, a phase, 7, -1, 2:10 or 0,3; nothing for the default"
_SHORT_SCREEN, _TALL_SCREEN = 34, 36


class Prepared(NamedTuple):
    """A subject with the slow work for its first screen done, which any thread may do."""

    subject: Subject
    timeline: Timeline
    header: list[Block]
    sections: list[Section]


def _timeline_of(subject: Subject) -> Timeline:
    sides = subject.sides()
    if isinstance(subject, ComparisonSubject):
        return PairTimeline(subject.pair)
    return LaneTimeline(sides) if sides[0].lanes else CallTimeline(sides[0].scope)


def prepare(subject: Subject) -> Prepared:
    timeline, sections = _timeline_of(subject), subject.sections()
    if timeline.navigator is None:
        sections[0].blocks("")
    return Prepared(subject, timeline, subject.header(timeline.colour_by), sections)


class SubjectScreen(PromptingScreen):
    """A timeline whose calls can be listed has a tab of its own. Any other stays above the tabs."""

    def __init__(self, prepared: Prepared) -> None:
        super().__init__()
        self.tab = self.find = ""
        self._choices: dict[str, int] = {}  # by tab: which of its sections is shown
        self._came_from: str | None = None
        self._positions: dict[str, SheetPosition] = {}  # by section
        self._sheets: dict[str, SheetPane] = {}  # those that were shown under this filter
        self._header, self._details, self._rule = BlockPane(), BlockPane(), RulePane()
        self._tab_bar, self.sheet = TabBar(self.show_tab), SheetPane(self._follow, self._choose)
        self._show(prepared)

    def _show(self, prepared: Prepared) -> None:
        self.subject, self.timeline = prepared.subject, prepared.timeline
        self._header.show(prepared.header)
        self.tracks = TimelinePane(self.timeline, self._move_to_row)
        navigator = self.timeline.navigator
        self._calls = CallPanes(navigator, self._pop_up) if navigator else None
        self._opening_windows = [viewport.window for viewport in self.timeline.viewports]
        self._tabs: dict[str, list[Section]] = {TIMELINE: []} if navigator else {}
        for section in prepared.sections:
            self._tabs.setdefault(section.group or section.title, []).append(section)
        self._tab_bar.labels = {
            tab: f"{tab} ({sections[0].warnings})" if sections and sections[0].warnings else tab
            for tab, sections in self._tabs.items()
        }
        self.tab = self.tab if self.tab in self._tabs else next(iter(self._tabs))
        self._set_filter(self.find)

    def continue_from(self, partial_screen: "SubjectScreen") -> None:
        """Show what the screen of a file's first runs showed."""
        before, navigator = partial_screen.timeline, self.timeline.navigator
        self.tab, self._choices = partial_screen.tab, partial_screen._choices
        if before.colour_by and before.colour_by != self.timeline.colour_by:
            self._recolour(before.colourings.index(before.colour_by))
        has_moved = [v.window for v in before.viewports] != partial_screen._opening_windows
        if has_moved and navigator and before.navigator and before.navigator.run is not None:
            navigator.go_to(before.navigator.run)
            navigator.show(before.navigator.window)
        self._set_filter(partial_screen.find)

    def panes(self, width: int, height: int, theme: Theme) -> Layout:
        header = self._header.lines(width - 2, theme, height < _SHORT_SCREEN)
        above: Layout = [(self._header, min(len(header), height * 2 // 5))]
        below: Layout = [(self.hint_line, 1)]
        tracks = self.tracks, self.timeline.height(height)
        if self._calls is None:
            above.append(tracks)
        above.append((self._tab_bar, 1))
        if self.subject.row_details and height >= _TALL_SCREEN:
            below[:0] = [(self._rule, 1), (self._details, 3)]
        elif self.subject.row_details:
            below[:0] = [(self._details, 2)]  # on a narrow screen, A and B need a line each
        room = max(height - sum(lines for _, lines in above + below), 0)
        if self._calls and self.tab == TIMELINE:
            return [*above, *self._calls.layout(tracks, room), *below]
        return [*above, (self.sheet, room), *below]

    @property
    def _actions(self) -> list[Action]:
        return self.subject.actions(self._calls.navigator.run if self._calls else None)

    def key_groups(self) -> dict[str, list[Key]]:
        if self._calls and self.tab == TIMELINE:
            here = [*self._calls.keys(), *self.tracks.keys()]
        else:
            here = self.sheet.keys() + ([] if self._calls else self.tracks.keys())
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
        if any(len(sections) > 1 for sections in self._tabs.values()):
            everywhere.append(Key("g", "Group by node, op, module…", self._regroup))
        if self.timeline.colourings:
            everywhere.append(Key("C", "Colour by provider, op or module", self._next_colouring))
        return {"Keys in this tab": here, "Keys in every tab": everywhere}

    def hints(self) -> list[tuple[str, str]]:
        hints = [("filter", f"{strings.head(self.find, 20)} (esc clears)")] if self.find else []
        if self._calls and self.tab == TIMELINE:
            hints += [("esc", "back")] if self._came_from else []
            hints += self._calls.hints()
        else:
            row = self.sheet.current
            hints += [("g", "group")] if len(self._tabs[self.tab]) > 1 else []
            if row.get("session") is not None:
                hints.append(("enter", "open session"))
            elif "node" in row or "run" in row or "a_nodes" in row:
                hints.append(("enter", "timeline" if self._calls else "close-up"))
            hints.append(("y", "copy remedy") if row.get("remedy") else ("s", "sort"))
            hints += [] if self._calls else [("+-", "zoom"), ("←→", "pan"), ("[]", "run")]
        hints += [("/", "filter"), (f"1-{len(self._tabs)}", "tabs")]
        hints += [(action.key, action.hint) for action in self._actions]
        if self.timeline.colourings and (self.tab == TIMELINE or not self._calls):
            hints += [("C", f"colour: {self.timeline.colour_by}"), ("f", "close-up")]
        return (
            [*hints, ("m", "threads, memory"), ("0", "whole run")]
            if self.tab == TIMELINE
            else hints
        )

    def _blocks(self, sections: list[Section], chosen: Section) -> list[Block]:
        blocks = chosen.blocks(self.find)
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
                self._sheets[section.title] = SheetPane(self._follow, self._choose)
                position = self._positions.setdefault(section.title, SheetPosition())
                self._sheets[section.title].show(self._blocks(sections, section), position)
            self.sheet, self._came_from = self._sheets[section.title], None
            self._follow()

    def _set_filter(self, text: str) -> None:
        orders = self._positions.items()
        self._positions = {title: SheetPosition(orders=before.orders) for title, before in orders}
        self.find, self._sheets = text, {}
        if self._calls:
            self._calls.navigator.set_filter(wanted_nodes(self._calls.navigator.scope, text))
        self.show_tab(self.tab)

    def _ask_for_filter(self) -> None:
        def submit(text: str) -> None:
            if text != self.find:
                self._set_filter(text)

        example = "words from a name, op, provider or module"
        self.hint_line.prompt = Prompt(
            "filter", lambda text: "" if text else example, submit, self.find, True
        )

    def _back(self) -> None:
        if self._came_from and self.tab == TIMELINE:
            self.show_tab(self._came_from)
        elif self.find:
            self._set_filter("")
        elif len(self.app.screen_stack) > 2:
            self.app.pop_screen()

    def _regroup(self) -> None:
        tab = next(tab for tab, sections in self._tabs.items() if len(sections) > 1)
        self._choices[tab] = self._choices.get(tab, 0) + (tab == self.tab)
        self.show_tab(tab)

    def _recolour(self, number: int) -> None:
        self.timeline.recolour(self.timeline.colourings[number % len(self.timeline.colourings)])
        self._header.show(self.subject.header(self.timeline.colour_by))

    def _next_colouring(self) -> None:
        self._recolour(self.timeline.colourings.index(self.timeline.colour_by) + 1)

    def _pop_up(self, blocks: list[Block]) -> None:
        self.app.push_screen(Popup(blocks))

    def _follow(self) -> None:
        if self._calls is None:
            row = self.sheet.current
            self.timeline.follow(row)
            self._details.show(self.subject.row_details(row) if self.subject.row_details else [])

    def _move_to_row(self, key: str, member: int) -> None:
        self.sheet.move_to_row(key, member)
        if self.subject.row_details:
            self._details.show(self.subject.row_details(self.sheet.current))

    def _choose(self) -> None:
        row = self.sheet.current
        if row.get("session") is not None:
            self._open_child(row["session"])
        elif self._calls is None:
            self.timeline.close_up()
        elif row:
            navigator, run = self._calls.navigator, row.get("run")
            if run is None:
                is_selected = navigator.run in navigator.scope.node_runs
                run = navigator.run if is_selected else opening_run(navigator.scope)
            if run is not None:
                navigator.go_to(run, row.get("node"))
                origin = self.tab
                self.show_tab(TIMELINE)
                self._came_from = origin

    def _open_child(self, number: int) -> None:
        child, instants_us = self.subject.children()[number], self.timeline.instants_us()
        if child.open is None:
            self.notify("Its runs were timed, but there are no nodes to show.")
            return
        subject = child.open()

        def work() -> Prepared:
            prepared = prepare(subject)
            own_us = [
                at - offset for at, offset in zip(instants_us, child.offsets_us, strict=False)
            ]
            prepared.timeline.go_to_runs_at(own_us)
            return prepared

        self.in_background("opening", work, self._push)

    def _push(self, prepared: Prepared) -> None:
        self.app.push_screen(SubjectScreen(prepared))

    def _act(self, action: Action) -> None:
        def answer(text: str) -> None:
            subject = action.result(text)
            then = self._show if action.replaces else self._push
            self.in_background("working", partial(prepare, subject), then)

        if action.question:
            self.ask(action.question, _RUNS_SYNTAX, answer)
        else:
            answer("")

    def _copy(self) -> None:
        row = self.sheet.current if self.tab != TIMELINE else {}
        if self._calls and self.tab == TIMELINE and self._calls.navigator.cursor >= 0:
            navigator = self._calls.navigator
            row = {"name": navigator.trace.nodes["name"][int(navigator.node_of[navigator.cursor])]}
        what = next((key for key in ("remedy", "name") if row.get(key)), None)
        if what is None:
            raise OrtviewError("There is nothing to copy here.")
        self.app.copy_to_clipboard(row[what])
        self.notify(f"Copied the {what}, if the terminal allows it.", timeout=2)
