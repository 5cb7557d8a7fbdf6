"""What a user can give beside a profile."""

from collections.abc import Sequence
from typing import NamedTuple

from ortview.core.files import StrPath


class Extras(NamedTuple):
    model: StrPath | bytes | None = None
    ceilings: Sequence[float] | None = None  # GFLOP/s and GB/s
    layers: Sequence[StrPath] = ()

    @property
    def files(self) -> list[StrPath]:
        if self.model is None or isinstance(self.model, bytes):
            return list(self.layers)
        return [self.model, *self.layers]


NO_EXTRAS = Extras()
