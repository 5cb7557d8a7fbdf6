"""Time the terminal UI on a pseudo-terminal, the notebook views, and node matching.

python benchmarks/interactive.py FOLDER
"""

import fcntl
import os
import pty
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import profiles

COLUMNS, LINES = 200, 50
QUIET_S = 0.25
BARE_APP = """
import polars
from textual.app import App
from textual.widgets import Static
class Bare(App):
    def compose(self): yield Static("q quit")
Bare().run()
"""
# It repaints as many lines as its argument says, with ready-made coloured bars.
FLOOR_APP = """
import sys
from rich.segment import Segment
from rich.style import Style
from textual.app import App
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

LINES, STYLES = int(sys.argv[1]), [Style(color=f"#9d8c{n:02x}") for n in range(0, 240, 20)]
BARS = [[Segment(glyph * 16, style) for style in STYLES] for glyph in "▂▆"]

class Bars(Widget):
    turn = 0
    def render_lines(self, crop):
        return [Strip(BARS[self.turn % 2] + [Segment(" q quit ")]) for _ in crop.line_range]

class Floor(App):
    def compose(self): yield Bars()
    def on_key(self):
        bars = self.query_one(Bars)
        bars.turn += 1
        bars.refresh(Region(0, 0, bars.size.width, LINES))

Floor().run()
"""
NOTEBOOK = """
import sys, time, ortview
p = ortview.load(sys.argv[1])
began = time.perf_counter()
if sys.argv[2] == "overview":
    size = len(str(p._repr_mimebundle_()))
else:
    size = p.save_html(sys.argv[3]).stat().st_size
print(f"{time.perf_counter() - began:.2f} s, {size / 1e6:.2f} MB")
"""


class Terminal:
    def __init__(self, *arguments):
        self._ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
        self._began, self._seen = time.perf_counter(), b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        environment = os.environ | {
            "TERM": "xterm-256color",
            "COLORTERM": "truecolor",
            "ORTVIEW_NO_CACHE": "1",
        }
        self.process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], env=environment, **streams
        )

    def seconds_until(self, text):
        while text.encode() not in self._seen:
            self._seen = self._seen[-99:] + os.read(self._ours, 1 << 20)
        return time.perf_counter() - self._began

    def press(self, keys):
        """Milliseconds from the key to the last byte that it caused."""
        began = last = time.perf_counter()
        self.bytes_of_last_key = 0
        os.write(self._ours, keys.encode())
        while select.select([self._ours], [], [], QUIET_S if last > began else 4 * QUIET_S)[0]:
            self.bytes_of_last_key += len(os.read(self._ours, 1 << 20))
            last = time.perf_counter()
        return (last - began) * 1e3

    def drain(self):
        """Read what it writes, until it ends."""
        while self.process.poll() is None:
            if select.select([self._ours], [], [], QUIET_S)[0]:
                os.read(self._ours, 1 << 20)

    def close(self):
        self.process.kill()
        self.process.wait()


def start_up(folder):
    def once(text, *arguments):
        terminal = Terminal(*arguments)
        seconds = terminal.seconds_until(text)
        terminal.close()
        return seconds

    path = profiles.minilm(folder, "2mb")
    pairs = [
        (once("q quit", "-m", "ortview", path), once("q quit", "-c", BARE_APP)) for _ in range(7)
    ]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    print(f"2 MB on screen: {ours:.2f} s; a bare app: {bare:.2f} s; ratio {ours / bare:.2f}")


def floor():
    for lines in (10, 36):
        terminal = Terminal("-c", FLOOR_APP, lines)
        terminal.seconds_until("q quit")
        times_ms = [terminal.press("x") for _ in range(30)]
        written = f"{terminal.bytes_of_last_key:,} bytes"
        print(f"floor, {lines} lines: median {np.median(times_ms):.1f} ms, {written}")
        terminal.close()


def keys(path):
    terminal = Terminal("-m", "ortview", path)
    first, ready = terminal.seconds_until("Still reading"), terminal.seconds_until("event limit")
    print(f"{path.name}: first runs at {first:.2f} s, all at {ready:.1f} s")
    erase = "\x7f"
    trials = {
        "next row": ("", "jjjjjjjjkkkkkkkk" * 2),
        "open and fold": ("\x1b[H", " " * 20),
        "next call": ("", "." * 20),
        "zoom": ("", "+++++-----" * 2 + "-" * 20 + "+" * 10),
        "pan": ("0++", "dddddaaaaa" * 2),
        "pan, zoomed out": ("z++", "ddaa" * 5),
        "next run": ("0", "]" * 10 + "[" * 10),
        "filter, timeline": ("/", ("matmul" + erase * 6) * 2),
        "sort": ("\r2", "s" * 20),
        "filter, nodes": ("/", ("matmul" + erase * 6) * 2),
        "filter, ops": ("\rg/", ("matmul" + erase * 6) * 2),
    }
    terminal.press("0")
    for name, (before, timed) in trials.items():
        for key in [before] if before.startswith("\x1b") else before:
            terminal.press(key)
        presses = [(terminal.press(key), terminal.bytes_of_last_key) for key in timed]
        times_ms, sizes = zip(*(press for press in presses if press[1]), strict=True)
        median, p95 = np.quantile(times_ms, [0.5, 0.95])
        print(f"  {name}: median {median:.0f} ms, p95 {p95:.0f} ms, {np.median(sizes):,.0f} bytes")
    terminal.close()


def notebook(path):
    for view in ("overview", "report"):
        command = [sys.executable, "-c", NOTEBOOK, path, view, path.with_suffix(".html")]
        print(
            f"{view}: {subprocess.run(command, capture_output=True, text=True, check=True).stdout}",
            end="",
        )


def matching(folder):
    import ortview

    a, b = (ortview.load(profiles.deep(folder, is_renamed)) for is_renamed in (False, True))
    began = time.perf_counter()
    rows = ortview.compare(a, b).nodes()
    took = time.perf_counter() - began
    print(
        f"matching {len(a.nodes()):,} nodes: {took:.2f} s, {rows['matched_by'].count():,} matched"
    )


if __name__ == "__main__":
    where = Path(sys.argv[1])
    where.mkdir(exist_ok=True)
    start_up(where)
    floor()
    million = profiles.minilm(where, "million-events")
    keys(million)
    keys(profiles.piper(where))
    notebook(million)
    matching(where)
