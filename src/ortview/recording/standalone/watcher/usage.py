"""How a program uses a session. These are only counts, and never the inputs themselves."""

from __future__ import annotations

from _thread import get_ident
from time import process_time_ns, thread_time_ns
from typing import Any

_MASK_NAMES = ("attention_mask", "attn_mask", "input_mask")
_MOST_MESSAGES = 5
# Reading the CPU clocks would slow a shorter run down.
_SHORTEST_MEASURED_NS = 200_000


class UsageCounter:
    def __init__(self, inputs: dict[str, Any]) -> None:
        self._mask = next((name for name in inputs if name.lower().endswith(_MASK_NAMES)), None)
        # The first input whose first dimension may have any size.
        self._batched = next(
            (name for name, dims in inputs.items() if dims and not isinstance(dims[0], int)), None
        )
        self._last_run: tuple[int, int] | None = None  # its thread, and the other threads' CPU time
        self.errors: dict[str, int] = {}
        self.counts = dict.fromkeys(
            ("mask_values", "mask_zeros", "mask_beyond_longest", "batches_of_one"), 0
        )
        self.counts["cpu_between_runs_ns"] = 0

    def add_feeds(self, feeds: dict[str, Any]) -> None:
        if self._batched and getattr(feeds.get(self._batched), "shape", None):
            shape = feeds[self._batched].shape
            self.counts["batches_of_one"] += isinstance(shape, tuple) and shape[0] == 1
        mask: Any = feeds.get(self._mask) if self._mask else None
        if (
            hasattr(mask, "__array_interface__")
            and mask.ndim == 2
            and mask.size
            and mask.min() >= 0
        ):
            unused = mask == 0
            self.counts["mask_values"] += int(mask.size)
            self.counts["mask_zeros"] += int(unused.sum())
            self.counts["mask_beyond_longest"] += int(unused.all(axis=0).sum()) * len(mask)

    def add_error(self, message: str) -> None:
        if message not in self.errors and len(self.errors) >= _MOST_MESSAGES:
            message = "other errors"
        self.errors[message] = self.errors.get(message, 0) + 1

    def note_end(self, run_ns: int) -> None:
        if run_ns >= _SHORTEST_MEASURED_NS:
            self._last_run = get_ident(), process_time_ns() - thread_time_ns()

    def note_next_start(self) -> None:
        """Count what other threads did since this session's run, if the same thread goes on."""
        last, self._last_run = self._last_run, None
        if last and last[0] == get_ident():
            self.counts["cpu_between_runs_ns"] += process_time_ns() - thread_time_ns() - last[1]
