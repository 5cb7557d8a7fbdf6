"""The parts of a run's time that belong to no provider."""

from enum import StrEnum


class Part(StrEnum):
    COPIES = "copies"
    CONTROL_FLOW = "control flow"
    OUTLIERS = "outliers"
    BETWEEN_NODES = "between nodes"
    INPUT_OUTPUT = "input/output handling"
