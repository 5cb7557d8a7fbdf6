"""What a user can give beside a profile."""

from collections.abc import Sequence
from typing import NamedTuple

from ortview.core.files import StrPath


class Extras(NamedTuple):
    model: StrPath | bytes | None = None
    ceilings: Sequence[float] | None = None  # GFLOP/s and GB/s

    @property
    def files(self) -> list[StrPath]:
        return [] if self.model is None or isinstance(self.model, bytes) else [self.model]


NO_EXTRAS = Extras()
