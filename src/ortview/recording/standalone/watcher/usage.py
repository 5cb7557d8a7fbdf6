"""How a program calls a session. These are numbers and names, and never the inputs themselves."""

from __future__ import annotations

import sys
from _thread import get_ident
from time import process_time_ns, thread_time_ns
from typing import Any
from weakref import ref

_MASK_NAMES = ("attention_mask", "attn_mask", "input_mask")
_MOST_MESSAGES = 5
_SHORTEST_MEASURED_NS, _MEASURED_EVERY_NS = 200_000, 2_000_000
# Habits are looked for in so many first calls, and then in one call of so many.
_INSPECTED = 64
_COUNTS = (
    *("mask_values", "mask_zeros", "mask_beyond_longest", "batches_of_one", "cpu_between_runs_ns"),
    *("inspected_calls", "calls_on_event_loop", "fed_back_bytes"),
)


def _size(value: Any) -> int:
    """Count the values of an array or an OrtValue. Anything else counts as empty."""
    size = getattr(value, "size", None)
    if isinstance(size, int):
        return size
    return value.tensor_size_in_bytes() // 4 if getattr(value, "is_tensor", bool)() else 0


def _blocks_an_event_loop() -> bool:
    """Say whether this thread runs an event loop with other tasks.

    A notebook's own does not count.
    """
    asyncio = sys.modules.get("asyncio")
    if asyncio is None or "ipykernel" in sys.modules or asyncio._get_running_loop() is None:
        return False
    return len(asyncio.all_tasks()) > 1


class UsageCounter:
    def __init__(self, inputs: dict[str, Any]) -> None:
        self._mask = next((name for name in inputs if name.lower().endswith(_MASK_NAMES)), None)
        # The first input whose first dimension may have any size.
        self._batched = next(
            (name for name, dims in inputs.items() if dims and not isinstance(dims[0], int)), None
        )
        # Its thread, the other threads' CPU time, and how many runs it stands for.
        self._last_run: tuple[int, int, int] | None = None
        self._calls, self.wants_outputs = 0, False
        self._last_outputs: list[ref[Any]] = []
        self.errors: dict[str, int] = {}
        self.counts = dict.fromkeys(_COUNTS, 0)
        self.converted: dict[str, str] = {}  # by input: why ORT must copy it first
        self.fetched: set[str] | None = set()  # None once a call has asked for every output

    def add_call(self, output_names: Any, feeds: Any, is_blocking: bool) -> tuple[int, float]:
        """Return the number of values in the inputs, and the share of padding among them."""
        self._calls += 1
        if self.fetched is not None:
            if isinstance(output_names, (list, tuple)) and output_names:
                self.fetched.update(output_names)
            else:
                self.fetched = None
        self.wants_outputs = self._calls < _INSPECTED or (self._calls + 1) % _INSPECTED == 0
        if self._calls <= _INSPECTED or self._calls % _INSPECTED == 0:
            self._inspect(feeds if isinstance(feeds, dict) else {}, is_blocking)
        if not isinstance(feeds, dict):
            return 0, 0
        if self._batched and (shape := getattr(feeds.get(self._batched), "shape", None)):
            self.counts["batches_of_one"] += isinstance(shape, tuple) and shape[0] == 1
        padding = self._padding(feeds.get(self._mask)) if self._mask else 0
        try:
            return sum([value.size for value in feeds.values()]), padding
        except (AttributeError, TypeError):
            return sum(map(_size, feeds.values())), padding

    def _padding(self, mask: Any) -> float:
        if not hasattr(mask, "__array_interface__") or mask.ndim != 2 or not mask.size:
            return 0
        zeros = int(mask.size - sys.modules["numpy"].count_nonzero(mask))
        if zeros and mask.min() < 0:  # an additive mask
            return 0
        self.counts["mask_values"] += int(mask.size)
        if zeros:
            self.counts["mask_zeros"] += zeros
            self.counts["mask_beyond_longest"] += int((~mask.any(axis=0)).sum()) * len(mask)
        return round(zeros / int(mask.size), 3)

    def _inspect(self, feeds: dict[str, Any], is_blocking: bool) -> None:
        self.counts["inspected_calls"] += 1
        self.counts["calls_on_event_loop"] += is_blocking and _blocks_an_event_loop()
        outputs = {id(output()) for output in self._last_outputs}
        for name, value in feeds.items():
            if isinstance(value, list):
                self.converted[name] = "list"
            elif hasattr(value, "__array_interface__"):
                self.counts["fed_back_bytes"] += value.nbytes * (id(value) in outputs)
                if not value.flags.c_contiguous:
                    self.converted[name] = "strided"

    def add_outputs(self, outputs: Any) -> None:
        """Remember the outputs weakly, for the inspection of the next call."""
        if isinstance(outputs, list):
            self._last_outputs = [ref(one) for one in outputs if hasattr(one, "nbytes")]

    def add_error(self, message: str) -> None:
        if message not in self.errors and len(self.errors) >= _MOST_MESSAGES:
            message = "other errors"
        self.errors[message] = self.errors.get(message, 0) + 1

    def note_end(self, run_ns: int) -> bool:
        """Begin to measure the other threads' CPU time, and say whether this run is one of those.

        The clocks are slow to read, so one short run stands for several.
        """
        step = _MEASURED_EVERY_NS // (run_ns + 1) + 1
        if run_ns < _SHORTEST_MEASURED_NS or self._calls % step:
            return False
        self._last_run = get_ident(), process_time_ns() - thread_time_ns(), step
        return True

    def note_next_start(self) -> None:
        """Count what other threads did since this session's run, if the same thread goes on."""
        last, self._last_run = self._last_run, None
        if last and last[0] == get_ident():
            others_ns = process_time_ns() - thread_time_ns() - last[1]
            self.counts["cpu_between_runs_ns"] += others_ns * last[2]

    def as_entry(self) -> dict[str, Any]:
        fetched = None if self.fetched is None else list(map(str, list(self.fetched)))
        copies = {name: dict(getattr(self, name)) for name in ("counts", "errors", "converted")}
        return {**copies, "fetched": fetched}
