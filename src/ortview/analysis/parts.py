"""The parts of a run's time that are no provider's."""

from enum import StrEnum


class Part(StrEnum):
    COPIES = "copies"
    CONTROL_FLOW = "control flow"
    STALLS = "stalls"
    GAPS = "gaps"
    OUTSIDE = "outside"
