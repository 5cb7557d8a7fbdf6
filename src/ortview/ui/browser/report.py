"""The viewer's scripts and styles, and the report that holds them and their data in one file."""

import gzip
import re
from base64 import b64encode
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.resources import files

from ortview.analysis.findings.gates import Gate
from ortview.core.files import FileKind, Target
from ortview.core.version import __version__
from ortview.reader.folder import PROFILE
from ortview.render import figures, html, palette
from ortview.render.blocks import Block, Table
from ortview.render.html import block_styles
from ortview.render.svg import svg
from ortview.ui.browser.page import Page
from ortview.views.profile.timeline import MOST_BARS
from ortview.views.subject import Section, Subject

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "\./(\w+)\.js";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?(?:function|const|class) (\w+))", re.MULTILINE)
REPORT = FileKind("an ortview report", (".html", ".htm"), never_replaces=PROFILE)

_MOST_BYTES = 7_900_000
_STILL_ROWS = 25
# The browser itself then refuses any request.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)


def _asset(folder: str, name: str) -> str:
    return (files("ortview.ui.browser") / folder / name).read_text(encoding="utf-8")


def _add_module(name: str, wrapped: dict[str, str]) -> None:
    """Add a module after those that it imports, and in a function, so that its names stay
    its own.
    """
    source = _asset("scripts", f"{name}.js")
    for _, imported in _IMPORT.findall(source):
        if imported not in wrapped:
            _add_module(imported, wrapped)
    body = _IMPORT.sub(r"const \1 = module_\2;\n", _EXPORT.sub("", source))
    exports = ", ".join(_EXPORT.findall(source))
    wrapped[name] = f"const module_{name} = (() => {{\n{body}return {{ {exports} }};\n}})();\n"


@cache
def script(entry: str) -> str:
    """Bundle a module and its imports. Its exports are then in the constant `module_<entry>`."""
    wrapped: dict[str, str] = {}
    _add_module(entry, wrapped)
    return "".join(wrapped.values())


def theme_colours(is_dark: bool) -> str:
    """Write a theme's colours as CSS variables."""
    levels = {f"level-{number}": shades for number, shades in enumerate(palette.LEVELS)}
    colours = palette.SCREEN | palette.BY_TONE | levels
    declared = "".join(f"--{name}:{shades.on(is_dark)};" for name, shades in colours.items())
    return (
        f"{declared}--on-colour:{palette.ON_COLOUR};color-scheme:{'dark' if is_dark else 'light'};"
    )


@cache
def styles() -> str:
    themes = f".ov{{{theme_colours(False)}}}.ov.ov-dark{{{theme_colours(True)}}}"
    return themes + block_styles() + _asset("styles", "viewer.css")


def report_styles() -> str:
    light, dark = theme_colours(False), theme_colours(True)
    themes = f":root{{{light}}}@media screen and (prefers-color-scheme:dark){{:root{{{dark}}}}}"
    return themes + styles() + _asset("styles", "report.css")


@cache
def compressed_plotly() -> bytes:
    source = (files("plotly") / "package_data" / "plotly.min.js").read_bytes()
    return gzip.compress(source, 5, mtime=0)


def _still_section(section: Section, items: list[Block]) -> str:
    title = html.escaped(f"{section.group} {section.title}".strip())
    blocks = [
        item.as_opened().head(_STILL_ROWS) if isinstance(item, Table) else item for item in items
    ]
    heading = f"<h2>{title} <small>{html.escaped(section.covers)}</small></h2>"
    return f"<section>{heading}{html.fragment(blocks)}</section>"


def _data(name: str, content: bytes) -> str:
    return f'<script id="{name}" type="application/gzip">{b64encode(content).decode()}</script>'


def save(subject: Subject, target: Target, gates: Sequence[Gate] = ()) -> None:
    plotly = ThreadPoolExecutor(1).submit(compressed_plotly)  # zlib lets go of the GIL
    page, timeline = Page(subject, gates), subject.timeline_panels(MOST_BARS)
    findings_first = sorted(page.contents, key=lambda content: content[0].title != "Findings")
    start = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escaped(subject.title)} · ortview</title><link rel="icon" href="data:,">
<style>{report_styles()}</style>
<script>document.documentElement.className = "scripted"</script></head><body>
<div id="viewer"></div>
<main id="still">{html.fragment(page.header)}{svg(figures.stacked(*timeline)) if timeline else ""}
{"".join(_still_section(*content) for content in findings_first)}
<footer>Made with ortview {__version__}.</footer></main>
""".encode(errors="replace")
    end = f"""<script type="module">{script("report")}module_report.start();</script>
{_data("plotly", plotly.result())}</body></html>
""".encode()
    room_bytes = (_MOST_BYTES - len(start) - len(end)) * 3 // 4  # base64 takes 4 bytes for 3
    content = page.pack(room_bytes, with_tables_of_runs=True)
    with target.writing() as scratch:
        scratch.write_bytes(start + _data("data", content).encode() + end)
