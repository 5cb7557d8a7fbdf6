"""The keys that work on a screen, for its help and its command prompt."""

from collections.abc import Iterator
from typing import Any

from textual.app import App
from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget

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


def described_keys(screen: Screen[Any]) -> Iterator[tuple[Widget | App[Any], str, Binding]]:
    """The keys that work now, each with the widget that handles it."""
    owners: list[Widget | App[Any]] = [*filter(None, [screen.focused]), screen, screen.app]
    for owner in owners:
        for kind in type(owner).__mro__:
            for binding in (
                vars(kind).get("BINDINGS", ()) if kind.__module__.startswith("ortview") else ()
            ):
                if binding.description:
                    yield (
                        owner,
                        " ".join(_KEY_NAMES.get(key, key) for key in binding.key.split(",")),
                        binding,
                    )


def key_list(screen: Screen[Any]) -> list[Block]:
    found = [
        (owner is screen.focused, keys, binding.description)
        for owner, keys, binding in described_keys(screen)
    ]
    key_cells, text_cells = (max(len(entry[column]) for entry in found) for column in (1, 2))  # type: ignore[arg-type]
    blocks: list[Block] = []
    for title, is_local in (("Keys here", True), ("Keys everywhere", False)):
        items = [
            [Span(keys.rjust(key_cells), "code"), Span(f" {text.ljust(text_cells)}")]
            for local, keys, text in found
            if local == is_local
        ]
        blocks += [Heading(title), Phrases(items, is_grid=True)] if items else []
    return [*blocks, Heading("Mouse"), muted(_MOUSE)]
