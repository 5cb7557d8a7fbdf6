"""A click selects what is drawn there. The expected call comes from the axis and the raw events."""

import json
import random
import re

import pytest
from driving import cursor_line, drive, loaded, text_of
from support import cases
from tangled import tangled_profile, write_tangled_application

from ortview.core import units

SIZE = (150, 50)


def raw_calls(content):
    events = json.loads(content)
    return [one for one in events if one["cat"] == "Node"], sorted(
        (e["ts"], e["tid"]) for e in events if e["name"] == "model_run"
    )


def click(pilot, x, y, count=1):
    """The pilot's own click waits for timers, which hundreds of clicks cannot afford."""
    pane, x, y = pilot.app.screen.frame.pane_at(x, y)
    pane.click(x, y, count)
    pilot.app.screen.frame.paint()


def lines_of(pilot):
    return [
        strip.text for strip in pilot.app.screen.frame.render_lines(pilot.app.screen.frame.region)
    ]


def marks_in(lines, left):
    """List the cells that show a bar, in the lanes and in the tree."""
    first = next(y for y, line in enumerate(lines) if "Timeline" in line) + 2
    last = next(y for y, line in enumerate(lines) if line.startswith("─"))
    cells = [(x, y) for y in range(first, last) for x in range(left, len(lines[y]))]
    return [(x, y) for x, y in cells if lines[y][x] in "▁▂▃▄▅▆▇█▏▎▍▌▋▊▉▐▕"]


def time_at(pilot, x):
    """Give the side of a column, and the stretch of time that it covers."""
    pane = pilot.app.screen.tracks
    side, cell = divmod(x - pane._left, pane._side_cells + 1)
    window = pane.timeline.window(side)
    step_us = window.span_us / pane._side_cells
    return side, window.start_us + cell * step_us, window.start_us + (cell + 1) * step_us


@pytest.mark.parametrize("sides", [1, 2])
def test_a_click_on_a_bar_selects_that_call(sides):
    sources = [tangled_profile(seed * 200) for seed in range(sides)]
    rng, checked = random.Random(sides), []

    async def clicking(pilot):
        screen = pilot.app.screen
        for _ in range(cases(300)):
            if rng.random() < 0.3:
                screen.press(
                    rng.choice(
                        [
                            "z",
                            "0",
                            "0",
                            "w",
                            "w",
                            "d",
                            "right_square_bracket",
                            "left_square_bracket",
                            "space",
                            "m",
                        ]
                    ),
                    None,
                )
                screen.frame.paint()
            lines = lines_of(pilot)
            if not (marks := marks_in(lines, screen.tracks._left)):
                continue
            x, y = rng.choice(marks)
            (side, from_us, to_us), title = time_at(pilot, x), lines[y][: screen.tracks._name_cells]
            click(pilot, x, y)
            after = lines_of(pilot)
            details = " ".join(
                after[next(y for y, line in enumerate(after) if line.startswith("─")) :]
            )
            if "session" in title:
                continue
            if re.search("[▸▾]", title) and "this call" not in details:  # a module
                assert cursor_line("\n".join(after))[1:].startswith(title[1:])
                continue
            calls, runs = raw_calls(sources[side])
            pattern = (
                rf"{'AB'[side]} \S+ \S+ in a typical.*?in run (\d+) (\S+ \S+)"
                if sides > 1
                else r"()this call (\S+ \S+)"
            )
            run, length = re.search(pattern, details).groups()
            run = int(run or re.search(r"of run (\d+)", details)[1])
            (call,) = [
                one
                for one in calls
                if units.duration(one["dur"]) == length
                and one["tid"] == runs[run][1]
                and one["ts"] <= to_us + 1
                and from_us - 1 <= one["ts"] + one["dur"]
            ]
            assert call["name"].removesuffix("_kernel_time") in details
            assert (
                max(ts for ts, tid in runs if tid == call["tid"] and ts <= call["ts"])
                == runs[run][0]
            )
            if thread := re.search(r" t(\d)", title):
                assert call["tid"] == int(thread[1]) + 1
            checked.append(call["ts"])

    drive(sources, clicking, size=SIZE)
    assert len(set(checked)) >= cases(40)


def test_a_row_of_any_table_leads_to_its_own_call():
    content, rng, seen = tangled_profile(), random.Random(0), set()

    async def clicking(pilot):
        screen = pilot.app.screen
        for _ in range(cases(100)):
            screen.press(rng.choice("25"), None)
            screen.frame.paint()
            rows = [
                (y, line)
                for y, line in enumerate(lines_of(pilot))
                if re.match(r"[ ▶]/\w", line) and y > 5
            ]
            y, line = rng.choice(rows)
            x, tab = rng.randrange(2, 100), screen.tab
            click(pilot, x, y)
            click(pilot, x, y, 2)
            shown = " ".join(lines_of(pilot)[-9:])
            assert f"{line[1:].split()[0]}  " in shown
            if in_use := re.search(r"(\d+) +(\d+) kB", line) if tab == "Memory" else None:
                assert f"this call {in_use[2]} µs" in shown
                assert f"of run {in_use[1]} " in shown
                seen.add(in_use[0])

    drive([content], clicking, size=SIZE)
    assert seen


def test_a_click_on_an_applications_run_opens_that_run_or_none(tmp_path):
    rng, outcomes = random.Random(0), set()

    async def clicking(pilot):
        screen = pilot.app.screen
        for _ in range(cases(60)):
            lines = lines_of(pilot)
            x, y = rng.choice(
                [at for at in marks_in(lines, screen.tracks._left) if "model-" in lines[at[1]]]
            )
            number, (_, from_us, _) = int(re.search(r"model-(\d+)", lines[y])[1]), time_at(pilot, x)
            run = round((from_us - 1000 * number) / 20_000) - 1
            click(pilot, x, y)
            screen.press("enter", None)
            await loaded(pilot)
            outcomes.add(pilot.app.screen is screen)
            if run in (0, 1):
                assert text_of(pilot.app).startswith(f" model-{number}.json")
                assert f" run {run}, " in text_of(pilot.app)
                await pilot.press("escape")
            assert pilot.app.screen is screen
            assert run in (0, 1) or "run without nodes" in "".join(lines_of(pilot))

    drive([write_tangled_application(tmp_path / "app")], clicking, size=SIZE)
    assert outcomes == {True, False}
