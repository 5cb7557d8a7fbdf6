"""What every importer returns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from ortview.core.trace import Basis, Notice


class Layer(NamedTuple):
    name: str
    op: str
    model_nodes: tuple[str, ...] = ()  # as far as the name tells; the main one first
    kernel: str = ""
    precision: str = ""  # fp32, fp16, bf16 or int8, where known
    is_copy: bool = False  # it only changes a tensor's layout or precision
    repeat: int = 0  # among the equal layers of one execution


class Execution(NamedTuple):
    """One call of one partition."""

    total_us: float
    times_us: dict[Layer, float]
    partition: str = ""  # its node's name in ORT's profile, if the file says

    @classmethod
    def of(
        cls, total_us: float, timed: Iterable[tuple[Layer, float]], partition: str = ""
    ) -> "Execution":
        seen: Counter[Layer] = Counter()
        times_us = {}
        for layer, time_us in timed:
            times_us[layer._replace(repeat=seen[layer])] = time_us
            seen[layer] += 1
        return cls(total_us, times_us, partition)


@dataclass(frozen=True)
class LayerFile:
    name: str
    provider: str
    basis: Basis  # of its times, in the calls that it was made from
    executions: list[Execution]
    about_totals: str  # what a run's time is, where the file is opened alone
    startup_us: float = 0
    notices: list[Notice] = field(default_factory=list)


def op_in_name(name: str) -> str:
    """Guess an op from a name, as `Conv` from `/stem/Conv_1`.

    It is empty if the name does not tell.
    """
    words = name.rpartition("/")[2].split("_")
    return next((word for word in words[::-1] if word.isalnum() and word[0].isupper()), "")
