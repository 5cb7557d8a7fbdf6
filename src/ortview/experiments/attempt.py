"""One row of a search: some changes, and how they fared against the model as given."""

from dataclasses import dataclass, field
from enum import StrEnum

from ortview.candidates.candidate import Candidate, Family
from ortview.comparison.measured import OutputCheck, Timing
from ortview.core.statistics import Estimate, Word
from ortview.ort.settings import Settings

# Gains add up, so a search keeps smaller ones than a comparison reports.
SMALLEST_GAIN = 0.03


class Status(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    FAILED = "failed"
    NOT_LOADED = "not-loaded"
    WRONG_OUTPUT = "wrong-output"  # timed, but beyond the error allowed


@dataclass
class Attempt:
    changes: list[Candidate]
    settings: Settings
    share: float | None = None  # of the time, that it touches
    status: Status = Status.OK
    detail: str | None = None
    timing: Timing | None = None
    estimate: Estimate | None = None  # against the model as given, whatever it was timed beside
    outputs: OutputCheck | None = None
    own_settings: Settings = field(default_factory=Settings)  # what its last change sets
    is_confirmed: bool = False  # the timing is a second, fresh one

    @property
    def names(self) -> list[str]:
        return [change.name for change in self.changes]

    @property
    def title(self) -> str:
        return " + ".join(self.names) or "as given"

    @property
    def ratio(self) -> float:
        return self.estimate.ratio if self.estimate else 1

    @property
    def is_lossy(self) -> bool:
        return any(change.family is Family.LOSSY for change in self.changes)

    @property
    def max_error(self) -> float | None:
        return self.outputs.max_error if self.outputs else None

    @property
    def word(self) -> Word | None:
        """Against what it was timed beside. Among many tries, a narrow gain may be luck."""
        if self.timing is None:
            return None
        word, (_, high) = self.timing.estimate.word(SMALLEST_GAIN), self.timing.estimate.interval
        is_proven = self.is_confirmed and high < 1 - SMALLEST_GAIN
        return Word.UNCLEAR if word is Word.FASTER and not is_proven else word
