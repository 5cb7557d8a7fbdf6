"""Blocks as HTML. All text is escaped here."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files

from ortview.core import strings
from ortview.render import palette
from ortview.render.blocks import (
    MEANINGS,
    SWATCH,
    Bar,
    Block,
    Cell,
    Code,
    Column,
    Destination,
    Figure,
    Heading,
    Kind,
    Phrase,
    Phrases,
    Table,
    Text,
)
from ortview.render.svg import svg

_LONGEST_CELL = 200
_SLIVER = 0.04


def block_styles() -> str:
    return (files("ortview.render") / "blocks.css").read_text(encoding="utf-8")


def escaped(text: str) -> str:
    return escape(strings.visible(text))


def _explained(text: str, meaning: str | None = None) -> str:
    meaning = MEANINGS.get(text.strip()) if meaning is None else meaning
    return f'<abbr title="{escape(meaning)}">{escaped(text)}</abbr>' if meaning else escaped(text)


def _span(text: str, tone: str) -> str:
    if not tone:
        return _explained(text)
    attribute = f'style="color:{tone}"' if tone.startswith("#") else f'class="{tone}"'
    return f"<span {attribute}>{_explained(text)}</span>"


def _phrase(spans: Phrase) -> str:
    return "".join(_span(*span) for span in spans)


def _phrases(items: list[Phrase], is_grid: bool = False) -> str:
    inner = "".join(f"<span>{_phrase(item)}</span>" for item in items)
    classes = "phrases grid" if is_grid else "phrases"
    return f'<div class="{classes}">{inner}</div>'


def _link(target: Destination | None) -> str:
    """Attributes, which the viewer turns into a link."""
    places = target._asdict().items() if target else ()
    return "".join(f' data-{key}="{escape(str(to))}"' for key, to in places if to is not None)


def _text(text: Text) -> str:
    """Write a paragraph.

    In the viewer, one with a target leads there, and its remedy can be copied.
    """
    margins = f"margin-left:{text.indent + text.hang}ch;text-indent:-{text.hang}ch"
    attributes = [f'style="{margins}"']
    if text.spaced:
        attributes.append('class="spaced"')
    if text.remedy and text.spaced:
        attributes.append(f'data-remedy="{escape(text.remedy)}"')
    return f"<p {' '.join(attributes)}{_link(text.target)}>{_phrase(text.spans)}</p>"


def _bar(bar: Bar) -> str:
    extent = bar.extent or sum(part.value for part in bar.parts) or 1
    parts = "".join(
        f'<i style="width:{part.value / extent:.3%};background:{part.colour}" '
        f'title="{escaped(f"{part.label} {part.text}")}"{_link(part.target)}></i>'
        for part in bar.parts
    )
    least = _SLIVER * sum(part.value for part in bar.parts)  # a sliver has only its tooltip
    listed = [part for part in bar.parts if not part.is_minor or part.value >= least]
    keys = "".join(f"<span{_link(part.target)}>{_phrase(part.key)}</span>" for part in listed)
    title = _span(f"{bar.title} {bar.total}", "muted")
    inner = f'<div class="stack">{parts}</div><div class="phrases">{title}{keys}</div>'
    return f'<div class="stacked">{inner}</div>'


def _cell(column: Column, cell: Cell, colour: str, largest: float) -> str:
    cut = strings.tail if column.kind is Kind.NAME else strings.head
    content = escaped(cut(cell.text, _LONGEST_CELL))
    if column.kind is Kind.PROVIDER:
        content = _span(SWATCH, palette.colour(cell.value)) + content
    if column.kind.has_bar:
        length = f"width:{abs(cell.value) / largest:.1%};background:{colour}"
        content += f'<b class="{"fall" if cell.value < 0 else "rise"}"><i style="{length}"></i></b>'
    return f'<td class="{column.kind}">{content}</td>'


def _table(table: Table) -> str:
    more = (
        f'<p class="muted">{table.hidden:,} more rows are not shown here.</p>'
        if table.hidden
        else ""
    )
    if table.rows.is_empty():
        return more or f'<p class="muted">{escaped(table.empty)}</p>'
    scales = [table.bar_scale(column) if column.kind.has_bar else 1 for column in table.columns]
    titles = "".join(
        f'<th class="{c.kind}">{_explained(c.title, c.meaning)}</th>' for c in table.columns
    )
    rows = []
    for row in table.all_rows():
        cells = zip(table.columns, row.cells, scales, strict=True)
        rows.append(
            "".join(_cell(column, cell, row.colour, scale) for column, cell, scale in cells)
        )
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    whole = f"<table><thead><tr>{titles}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="table">{whole}</div>{more}'


def _block(block: Block) -> str:
    match block:
        case Heading():
            note = f'<span class="muted">{escaped(block.note)}</span>'
            return f"<h3>{escaped(block.text)} {note}</h3>"
        case Text():
            return _text(block)
        case Phrases():
            return _phrases(block.items, block.is_grid)
        case Code():
            lines = "\n".join(map(escaped, block.lines))
            return f'<pre style="margin-left:{block.indent}ch">{lines}</pre>'
        case Bar():
            return _bar(block)
        case Table():
            return _table(block)
        case Figure():
            return svg(block.spec)
    return ""


def fragment(blocks: Sequence[Block]) -> str:
    # The last two classes keep Jupyter from reading $…$ as a formula.
    inner = "".join(map(_block, blocks))
    return f'<div class="ortview tex2jax_ignore mathjax_ignore">{inner}</div>'


def for_notebook(blocks: Sequence[Block]) -> str:
    """Render blocks with their styles, in colours that suit any background."""
    colours = "".join(f"--{tone}:{colour};" for tone, colour in palette.TONES_ON_ANY.items())
    return f'<style>{block_styles()}</style><div style="{colours}">{fragment(blocks)}</div>'
