"""Keys that act in the order in which they were typed."""

from dataclasses import replace

from textual.binding import Binding, BindingType


def in_order(*bindings: Binding) -> list[BindingType]:
    """Textual runs a priority binding before it reads the next key. Any other waits in a widget's
    queue, so that in a burst, as over a slow link, later keys would overtake it."""
    return [replace(binding, priority=True) for binding in bindings]
