"""What a user asks to open. This imports little, so that a frontend can show progress at once."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from ortview.core.extras import NO_EXTRAS, Extras


class Pairing(Enum):
    NEVER = auto()  # several files are consecutive runs
    IF_TWO = auto()
    ALWAYS = auto()  # one source is compared with itself


class Request(NamedTuple):
    sources: Sequence[Any]  # paths, bytes, open files, or subjects that are open already
    pairing: Pairing = Pairing.IF_TWO
    runs: Any = None
    a_runs: Any = None
    b_runs: Any = None
    extras: Extras = NO_EXTRAS
    as_app: bool = False
    min_change: float | None = None
    running: Mapping[str, Any] = {}  # the arguments of `measured_pair`, for models
    model_options: Sequence[str] = ()  # those of them that were given, as the user wrote them

    @property
    def is_pair(self) -> bool:
        if self.pairing is Pairing.IF_TWO:
            return len(self.sources) == 2 or self.a_runs is not None or self.b_runs is not None
        return self.pairing is Pairing.ALWAYS
