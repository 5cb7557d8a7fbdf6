"""`ortview.tune` and its result."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from ortview.api.job import Libraries, make_job
from ortview.capture.inputs import Given, explaining_failure
from ortview.capture.job import Job
from ortview.core.files import StrPath
from ortview.core.progress import progress_line
from ortview.experiments import tuning
from ortview.experiments.tuning import Candidate
from ortview.ort import session_code
from ortview.ort.settings import ProviderChoice
from ortview.render import console, documents
from ortview.views import tuning as tuning_view
from ortview.views.blocks import Block


class Tuning:
    """The settings that `tune` tried, fastest first. It prints as the ranking."""

    def __init__(self, candidates: list[Candidate], job: Job) -> None:
        self._candidates, self._job, self._assumed_dims = candidates, job, job.inputs.assumed_dims

    @property
    def code(self) -> str:
        """Python that creates a session with the best setting."""
        path = "model.onnx" if isinstance(self._job.model, bytes) else self._job.model.as_posix()
        return session_code.program(self._candidates[0].settings, path)

    def ranking(self) -> pl.DataFrame:
        """A row for each setting. Ties share a `rank`; it is null unless `status` is "ok"."""
        return pl.DataFrame(self.to_dict()["candidates"])

    def to_dict(self) -> dict[str, Any]:
        """What `ortview tune --format json` prints."""
        rows = [
            {
                key: getattr(one, key)
                for key in (
                    "provider",
                    "threads",
                    "status",
                    "detail",
                    "rounds_us",
                    "rank",
                    "median_us",
                )
            }
            for one in self._candidates
        ]
        return {
            "schema": documents.SCHEMA,
            "best": rows[0],
            "candidates": rows,
            "assumed_dims": self._assumed_dims,
            "code": self.code,
        }

    def _blocks(self) -> list[Block]:
        return tuning_view.ranking(self._candidates, self.code, self._assumed_dims)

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
    values: Mapping[str, Any] | None = None,
    config: Mapping[str, str] | None = None,
    plugins: Libraries = None,
    custom_ops: Libraries = None,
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
    job = make_job(
        model,
        inputs,
        providers,
        dims=dims,
        values=values,
        config=config,
        plugins=plugins,
        custom_ops=custom_ops,
    )
    counts = [threads] if isinstance(threads, int) else list(threads or ())
    with progress_line() as line, explaining_failure(job.inputs):
        found = tuning.tune(job, counts, rounds, timeout_s, line.say)
    return Tuning(found, job)
