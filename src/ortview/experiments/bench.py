"""Build, check and time variants of one model."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from ortview.candidates.applying import rewrite_model
from ortview.candidates.candidate import Candidate
from ortview.candidates.declared import CANDIDATES
from ortview.capture import child
from ortview.capture.job import Job
from ortview.capture.timed_process import NotLoaded
from ortview.capture.workload import Workload
from ortview.comparison.measured import Timing
from ortview.core.errors import OrtviewError
from ortview.experiments.attempt import Attempt, Status
from ortview.experiments.outputs import Reference
from ortview.experiments.paired import Progress, time_in_turn
from ortview.experiments.stopping import StoppingRule


class Bench:
    def __init__(
        self, job: Job, given: Workload, folder: Path, max_error: float, timeout_s: float
    ) -> None:
        self._given, self._folder = given, folder
        self._max_error, self._timeout_s = max_error, timeout_s
        self._reference = Reference(given, job.graph.is_random, timeout_s)
        self._models: dict[tuple[str, ...], Path | None] = {}

    def rewritten(self, changes: list[Candidate], name: str = "model.onnx") -> Path | None:
        """None if the rewrites find nothing to change."""
        rewrites = {one.name: one.rewrite for one in CANDIDATES if one in changes and one.rewrite}
        key = (name, *rewrites)
        if key not in self._models:
            path = Path(tempfile.mkdtemp(dir=self._folder), name)
            arguments = self._given.model, rewrites, self._given.feeds, path
            has_changed, _ = child.run(rewrite_model, *arguments, timeout_s=self._timeout_s)
            self._models[key] = path if has_changed or not rewrites else None
        return self._models[key]

    def forget(self, attempt: Attempt) -> None:
        """A loser's model, which may be gigabytes."""
        for key in [key for key in self._models if list(key[1:]) == attempt.names[-1:]]:
            if path := self._models.pop(key):
                shutil.rmtree(path.parent)

    def workload(self, attempt: Attempt) -> Workload:
        workload = replace(self._given, settings=attempt.settings)
        if any(change.rewrite for change in attempt.changes):
            return replace(workload, model=self.rewritten(attempt.changes) or workload.model)
        return workload

    def _check(self, attempt: Attempt) -> None:
        attempt.outputs = self._reference.check(self.workload(attempt))
        if attempt.max_error is None and attempt.is_lossy:
            attempt.status = Status.WRONG_OUTPUT
        if attempt.max_error is not None and attempt.max_error > self._max_error:
            attempt.status = Status.WRONG_OUTPUT

    def measure(
        self, attempt: Attempt, beside: Attempt, rule: StoppingRule, progress: Progress
    ) -> Timing | None:
        """Whatever goes wrong ends this attempt alone, and stands in its status."""
        try:
            if attempt.outputs is None:
                progress("preparing")
                if attempt.changes[-1].rewrite and self.rewritten(attempt.changes) is None:
                    attempt.status, attempt.detail = Status.SKIPPED, "it found nothing to change"
                    return None
                self._check(attempt)
            sides = self.workload(beside), self.workload(attempt)
            return time_in_turn(*sides, rule, progress, self._timeout_s)
        except OrtviewError as error:
            attempt.status = Status.NOT_LOADED if isinstance(error, NotLoaded) else Status.FAILED
            attempt.detail = str(error).removeprefix("B: ").rstrip(".")
            attempt.timing = attempt.estimate = None
            return None
