"""The keys that work on a screen, for its help and its command prompt."""

from ortview.tui.frame import Key
from ortview.views.blocks import Block, Heading, Phrases, Span, muted

_KEY_NAMES = {
    "left": "←",
    "right": "→",
    "up": "↑",
    "down": "↓",
    "plus": "+",
    "equals_sign": "=",
    "minus": "-",
    "comma": ",",
    "full_stop": ".",
    "slash": "/",
    "question_mark": "?",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
    "escape": "esc",
    "pagedown": "pgdn",
    "pageup": "pgup",
}
_MOUSE = "Click to select, or on a column to sort. On tracks, scroll to zoom and drag to pan."


def described(groups: dict[str, list[Key]]) -> list[tuple[str, str, Key]]:
    """Each key with its group and its written names, without those that an earlier key has."""
    taken: set[str] = set()
    entries = []
    for title, keys in groups.items():
        for key in keys:
            names = [name for name in key.names.split(",") if name not in taken]
            taken.update(names)
            if names and key.description:
                entries.append((title, " ".join(_KEY_NAMES.get(n, n) for n in names), key))
    return entries


def key_list(groups: dict[str, list[Key]]) -> list[Block]:
    entries = described(groups)
    key_cells = max(len(names) for _, names, _ in entries)
    text_cells = max(len(key.description) for _, _, key in entries)
    blocks: list[Block] = []
    for title in groups:
        items = [
            [Span(names.rjust(key_cells), "code"), Span(f" {key.description.ljust(text_cells)}")]
            for group, names, key in entries
            if group == title
        ]
        if items:
            blocks += [Heading(title), Phrases(items, is_grid=True)]
    return [*blocks, Heading("Mouse"), muted(_MOUSE)]
