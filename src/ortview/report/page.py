"""The viewer and its data as one file, with a still version for print and for no scripts."""

from base64 import b64encode
from collections.abc import Sequence

from ortview.charts.svg import svg
from ortview.core.files import FileKind, Target, first_bytes
from ortview.core.version import __version__
from ortview.reader.folder import PROFILE
from ortview.render import html
from ortview.subjects.base import Figure, Section, Subject
from ortview.views.blocks import Block, Table, muted
from ortview.web import bundle
from ortview.web.page import Page

REPORT = FileKind(
    "an ortview report",
    (".html", ".htm"),
    lambda path: " · ortview</title>".encode() in first_bytes(path),
    never_replaces=PROFILE,
)

_MOST_BYTES = 7_900_000
_STILL_ROWS = 25
# The browser itself then refuses any request.
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)


def _still_section(section: Section, items: list[Block | Figure]) -> str:
    title = f"{section.group} {section.title}".strip()
    parts = [f"<h2>{html.escaped(title)} <small>{html.escaped(section.covers)}</small></h2>"]
    for item in items:
        if isinstance(item, Figure) and item.still:
            parts.append(svg(item.still))
        elif isinstance(item, Figure):
            parts.append(html.fragment([muted(f"The interactive page also has {item.title}.")]))
        else:
            parts.append(
                html.fragment([item.head(_STILL_ROWS) if isinstance(item, Table) else item])
            )
    return f"<section>{''.join(parts)}</section>"


def _data(name: str, content: bytes) -> str:
    return f'<script id="{name}" type="application/gzip">{b64encode(content).decode()}</script>'


def save(subject: Subject, target: Target, above_header: Sequence[Block] = ()) -> None:
    page, timeline = Page(subject, above_header), subject.still_timeline()
    start = f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escaped(subject.title)} · ortview</title><link rel="icon" href="data:,">
<style>{bundle.report_styles()}</style>
<script>document.documentElement.className = "scripted"</script></head><body>
<div id="viewer"></div>
<main id="still">{html.fragment(page.header)}{svg(timeline) if timeline else ""}
{"".join(_still_section(*content) for content in page.contents)}
<footer>Made with ortview {__version__}.</footer></main>
""".encode(errors="replace")
    end = f"""<script type="module">{bundle.script("report")}module_report.start();</script>
{_data("plotly", bundle.compressed_plotly())}</body></html>
""".encode()
    room_bytes = (_MOST_BYTES - len(start) - len(end)) * 3 // 4  # base64 takes 4 bytes for 3
    content = page.pack(room_bytes, with_tables_of_runs=True)
    with target.writing() as scratch:
        scratch.write_bytes(start + _data("data", content).encode() + end)
