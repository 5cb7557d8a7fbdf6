"""Blocks as GitHub-flavoured Markdown. Text from a profile stays text."""

import re

from ortview.core import strings
from ortview.render.blocks import (
    Bar,
    Block,
    Code,
    Column,
    Heading,
    Kind,
    Phrase,
    Phrases,
    Table,
    Text,
)

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$]|^[-+#=]|(?<=^\d)[.)](?= )")
# A mention, a reference or a bare address becomes a link whatever is escaped in it.
_LINKABLE = re.compile(r"(\S*(?:@\w|#\d|://|www\.)\S*)")


def _code(text: str) -> str:
    text = strings.visible(text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if text.startswith("`") or text.endswith("`") else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text.strip() else ""


def _escaped(text: str) -> str:
    pieces = _LINKABLE.split(strings.visible(text))
    return "".join(_code(p) if n % 2 else _MARKUP.sub(r"\\\g<0>", p) for n, p in enumerate(pieces))


def _phrase(spans: Phrase) -> str:
    written = []
    for text, tone in spans:
        if tone == "code":
            written.append(_code(text))
        elif tone in ("strong", "accent", "good") and re.search(r"\w", text):
            written.append(f"**{_escaped(text.strip())}**")
            if text.endswith(" "):
                written.append(" ")
        elif not tone.startswith("#"):
            written.append(_escaped(text))
    return "".join(written).strip()


def _cell(column: Column, text: str) -> str:
    if column.kind is Kind.NAME:
        # A table is split at pipes before anything else is read, even inside code.
        return _code(text).replace("|", "\\|")
    escaped = re.sub(r"(?<!\\)\|", r"\\|", _escaped(text))
    if text.startswith(("+", "-")):
        return escaped.removeprefix("\\")  # a sign starts no list inside a table
    return escaped


def _table(table: Table) -> str:
    more = f"\n\nand {table.hidden:,} more" if table.hidden else ""
    if table.rows.is_empty():
        return more.strip() or _escaped(table.empty)
    is_text = (Kind.NAME, Kind.TEXT, Kind.PROVIDER)
    rows = [
        [_escaped(column.title) for column in table.columns],
        ["---" if column.kind in is_text else "--:" for column in table.columns],
    ]
    for row in table.all_rows():
        pairs = zip(table.columns, row.cells, strict=True)
        rows.append([_cell(column, cell.text) for column, cell in pairs])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) + more


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"#### {_escaped(block.text)}\n\n{_escaped(block.note)}".rstrip()
        case Text():
            return _phrase(block.spans)
        case Phrases():
            return " · ".join(map(_phrase, block.items))
        case Code():
            return "\n".join(["```python", *map(strings.visible, block.lines), "```"])
        case Bar():
            parts = ", ".join(_escaped(f"{part.label} {part.text}") for part in block.parts)
            return f"**{_escaped(f'{block.title} {block.total}'.strip())}**: {parts}"
        case Table():
            return _table(block)
    return ""


def markdown(blocks: list[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks)))
