"""Blocks as HTML. All text is escaped here."""

from html import escape
from importlib.resources import files

from ortview.core import strings
from ortview.views import palette
from ortview.views.blocks import (
    SWATCH,
    Bar,
    Block,
    Cell,
    Code,
    Column,
    Heading,
    Kind,
    Phrase,
    Phrases,
    Span,
    Table,
    Text,
)

_LONGEST_CELL = 200


def asset(name: str) -> str:
    return (files("ortview.render") / "assets" / name).read_text(encoding="utf-8")


def inline_styles() -> str:
    """For a notebook, whose background is not known."""
    colours = "".join(f"--{tone}:{colour};" for tone, colour in palette.TONES_ON_ANY.items())
    return f".ortview{{{colours}}}{asset('blocks.css')}"


def page_styles() -> str:
    """For a page of our own, which follows the reader's choice of light or dark."""
    pairs = (palette.SCREEN | palette.BY_TONE).items()
    dark, light = ("".join(f"--{name}:{pair[side]};" for name, pair in pairs) for side in (0, 1))
    colours = f":root{{{light}}}@media(prefers-color-scheme:dark){{:root{{{dark}}}}}"
    return colours + asset("blocks.css") + asset("report.css")


def escaped(text: str) -> str:
    return escape(strings.visible(text))


def _phrase(spans: Phrase) -> str:
    def span(text: str, tone: str) -> str:
        if not tone:
            return escaped(text)
        attribute = f'style="color:{tone}"' if tone.startswith("#") else f'class="{tone}"'
        return f"<span {attribute}>{escaped(text)}</span>"

    return "".join(span(*one) for one in spans)


def _phrases(items: list[Phrase], is_grid: bool = False) -> str:
    inner = "".join(f"<span>{_phrase(item)}</span>" for item in items)
    classes = "phrases grid" if is_grid else "phrases"
    return f'<div class="{classes}">{inner}</div>'


def _bar(bar: Bar) -> str:
    extent = bar.extent or sum(part.value for part in bar.parts) or 1
    parts = "".join(
        f'<i style="width:{part.value / extent:.3%};background:{part.colour}"></i>'
        for part in bar.parts
    )
    legend = [part.key for part in bar.parts]
    title = [Span(f"{bar.title} {bar.total}", "muted")]
    return f'<div class="stack">{parts}</div>{_phrases([title, *legend])}'


def _cell(column: Column, cell: Cell, colour: str, largest: float) -> str:
    cut = strings.tail if column.kind is Kind.NAME else strings.head
    content = escaped(cut(cell.text, _LONGEST_CELL))
    if column.kind is Kind.PROVIDER:
        content = _phrase([Span(SWATCH, palette.colour(cell.value))]) + content
    if column.kind.has_bar:
        length = f"width:{abs(cell.value) / largest:.1%};background:{colour}"
        content += f'<b class="{"fall" if cell.value < 0 else "rise"}"><i style="{length}"></i></b>'
    is_number = (column.kind is Kind.NUMBER or column.kind.has_bar) and not isinstance(
        cell.value, str
    )
    order = (
        f' data-v="{"-Infinity" if cell.value is None else f"{cell.value:.9g}"}"'
        if is_number
        else ""
    )
    return f'<td class="{column.kind}"{order}>{content}</td>'


def _table(table: Table, most_rows: int | None) -> str:
    table = table.head(most_rows)
    if table.rows.is_empty():
        return f'<p class="muted">{escaped(table.empty)}</p>'
    largest = {
        column: table.bar_scale(column) if column.kind.has_bar else 1 for column in table.columns
    }
    titles = "".join(
        f'<th class="{column.kind}" tabindex="0">{escaped(column.title)}</th>'
        for column in table.columns
    )
    rows = ""
    for row in table.all_rows():
        pairs = zip(table.columns, row.cells, strict=True)
        cells = [_cell(column, cell, row.colour, largest[column]) for column, cell in pairs]
        rows += f"<tr>{''.join(cells)}</tr>"
    more = (
        f'<p class="muted">{table.hidden:,} more rows are not in this page.</p>'
        if table.hidden
        else ""
    )
    content = f"<thead><tr>{titles}</tr></thead><tbody>{rows}</tbody>"
    return f'<div class="table"><table>{content}</table></div>{more}'


def _block(block: Block, most_rows: int | None) -> str:
    match block:
        case Heading():
            return (
                f'<h3>{escaped(block.text)} <span class="muted">{escaped(block.note)}</span></h3>'
            )
        case Text():
            place = (
                f'class="{"spaced" if block.spaced else ""}" style="margin-left:{block.indent}ch"'
            )
            return f"<p {place}>{_phrase(block.spans)}</p>"
        case Phrases():
            return _phrases(block.items, block.is_grid)
        case Code():
            lines = "\n".join(map(escaped, block.lines))
            return f'<pre style="margin-left:{block.indent}ch">{lines}</pre>'
        case Bar():
            return _bar(block)
        case Table():
            return _table(block, most_rows)
    return ""


def fragment(blocks: list[Block], most_rows: int | None = None) -> str:
    # The last two classes keep Jupyter from reading $…$ as a formula.
    inner = "".join(_block(block, most_rows) for block in blocks)
    return f'<div class="ortview tex2jax_ignore mathjax_ignore">{inner}</div>'
