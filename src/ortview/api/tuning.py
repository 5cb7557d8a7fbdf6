"""`ortview.tune` and its result."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from ortview.capture.child import require_onnxruntime
from ortview.capture.inputs import Given, make_inputs
from ortview.capture.settings import ProviderChoice, Settings, provider_table
from ortview.core.files import StrPath
from ortview.core.progress import progress_line
from ortview.experiments import tuning
from ortview.experiments.tuning import Candidate
from ortview.render import console, documents
from ortview.views import machine
from ortview.views.blocks import Block


class Tuning:
    """The settings that `tune` tried, fastest first. It prints as the ranking."""

    def __init__(
        self, candidates: list[Candidate], base: Settings, assumed_dims: dict[str, int]
    ) -> None:
        self._candidates, self._base, self._assumed_dims = candidates, base, assumed_dims

    @property
    def code(self) -> str:
        """Python that creates a session with the best setting."""
        return tuning.session_code(self._candidates[0], self._base)

    def ranking(self) -> pl.DataFrame:
        """A row for each setting. Ties share a `rank`; it is null unless `status` is "ok"."""
        return pl.DataFrame(self.to_dict()["candidates"])

    def to_dict(self) -> dict[str, Any]:
        """What `ortview tune --format json` prints."""
        rows = [asdict(one) | {"median_us": one.median_us} for one in self._candidates]
        return {
            "schema": documents.SCHEMA,
            "best": rows[0],
            "candidates": rows,
            "assumed_dims": self._assumed_dims,
            "code": self.code,
        }

    def _blocks(self) -> list[Block]:
        return machine.ranking(self._candidates, self.code, self._assumed_dims)

    def __repr__(self) -> str:
        return console.plain(self._blocks())


def tune(
    model: StrPath | bytes,
    inputs: Given = None,
    providers: Sequence[ProviderChoice] | None = None,
    *,
    dims: Mapping[str, int] | None = None,
    threads: int | Sequence[int] | None = None,
    rounds: int = tuning.ROUNDS,
    timeout_s: float = 300,
) -> Tuning:
    """Find the fastest provider and thread count for a model on this machine.

    inputs, dims  as in `record`
    providers     those to try beside the CPU; all in this build if None
    threads       CPU thread counts to try; powers of two up to the cores if None
    rounds        how often each setting is timed, in turn, each time in a new process
    timeout_s     the limit for one process

    A provider is not ranked if it does not load, leaves most work to the CPU, or gives other
    outputs than the CPU does.

    >>> print(ortview.tune("model.onnx").code)
    """
    require_onnxruntime()
    from ortview.model.load import load_graph

    source = model if isinstance(model, bytes) else Path(model).expanduser()
    base = Settings(source, provider_table(providers))
    feeds, assumed_dims = make_inputs(load_graph(source), inputs, dims)
    counts = [threads] if isinstance(threads, int) else list(threads or ())
    with progress_line() as line:
        found = tuning.tune(base, feeds, counts, rounds, timeout_s, line.say)
    return Tuning(found, base, assumed_dims)
