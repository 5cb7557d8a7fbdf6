"""Run the terminal UI under Textual's pilot."""

import asyncio
from contextlib import asynccontextmanager
from unittest.mock import patch

from ortview.ui.terminal.app import Viewer


def text_of(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def _is_busy(app):
    return app.is_loading or getattr(app.screen, "is_working", False)


async def loaded(pilot):
    while pilot.app.is_running and _is_busy(pilot.app):
        await asyncio.sleep(0.01)
    await pilot.pause()


@asynccontextmanager
async def viewer(sources, size=(80, 24), folder=(), **options):
    app = Viewer(sources, folder, **options)
    # The app freezes the collector, and thaws it for the next profile: slow among all the tests.
    with patch("ortview.ui.terminal.loading.gc"):
        async with app.run_test(size=size, notifications=True) as pilot:
            await loaded(pilot)
            yield pilot


def drive(sources, *steps, **settings):
    """The screen after each step. A step is a list of keys, or an async function of the pilot."""

    async def run():
        screens = []
        async with viewer(sources, **settings) as pilot:
            for step in steps:
                await (step(pilot) if callable(step) else pilot.press(*step))
                await loaded(pilot)
                screens.append(text_of(pilot.app))
        return screens

    return asyncio.run(run())


def cursor_line(screen):
    return next(line for line in screen.splitlines() if line.startswith("▶"))


def click_on(text, times=1):
    """A step that clicks the first place where the screen has some text."""

    async def step(pilot):
        y, line = next(
            (y, line) for y, line in enumerate(text_of(pilot.app).splitlines()) if text in line
        )
        await pilot.click(offset=(line.index(text), y), times=times)

    return step


def line_of(pilot, start):
    lines = text_of(pilot.app).splitlines()
    return next(y for y, line in enumerate(lines) if line.startswith(start))
