"""What one screen asks the app to open, so that no screen needs to import another."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

if TYPE_CHECKING:
    from ortview.analysis.scope import Scope
    from ortview.comparison.pair import Pair


@dataclass
class OpenProfile(Message):
    scope: "Scope"
    run: int | None = None  # to show first


@dataclass
class OpenComparison(Message):
    pair: "Pair"
