"""Look for a faster way to run a model, and prove it.

Every candidate gets a short timing. Those that look faster get a second, fresh one, since among
twenty tries one is often lucky. The winners are added one at a time, and the combination is timed
afresh against the model as given.
"""

import importlib.util
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ortview.candidates import declared
from ortview.candidates.candidate import Candidate, Family, Situation, Skip
from ortview.capture import availability
from ortview.capture.job import Job
from ortview.capture.timed_process import TimedProcess
from ortview.capture.workload import Workload
from ortview.core import processes
from ortview.core.statistics import Estimate, Word
from ortview.experiments.attempt import SMALLEST_GAIN, Attempt, Status
from ortview.experiments.bench import Bench
from ortview.experiments.models import profiled_scope
from ortview.experiments.paired import Progress
from ortview.experiments.ranking import thread_counts
from ortview.experiments.stopping import FEWEST_ROUNDS, StoppingRule
from ortview.ort import providers
from ortview.ort.settings import Settings, provider_chain

OUT_OF_BUDGET = "the budget ran out"
# How much of the budget may be gone when each stage ends.
_FIRST_TIMINGS_BY, _SECOND_TIMINGS_BY, _COMBINING_BY, _PROVING_BY = 0.55, 0.75, 0.83, 0.94
_SHARE_OF_A_SECOND_TIMING = 0.05
_PROMISING, _MUCH = 0.97, 0.1
# A short timing can miss a rewrite's gain of a tenth. This is where it might have.
_DOUBTFUL_RATIO, _DOUBTFUL_LOW = 1.03, 0.9
_LONGEST_SECOND_TIMING_S, _LONGEST_PROOF_S = 20, 40


@dataclass(frozen=True)
class Brief:
    names: Sequence[str]
    providers: Settings  # those that were named; if none was, every one here is tried
    threads: Sequence[int]
    budget_s: float
    timeout_s: float


@dataclass(frozen=True)
class Found:
    best: Attempt
    attempts: list[Attempt]  # the model as given is not among them

    @property
    def timed(self) -> list[Attempt]:
        """Fastest first."""
        return sorted((one for one in self.attempts if one.timing), key=lambda one: one.ratio)


class Search:
    def __init__(
        self, job: Job, given: Workload, bench: Bench, brief: Brief, progress: Progress
    ) -> None:
        self._job, self._bench, self._brief, self._progress = job, bench, brief, progress
        self._began_s = time.monotonic()
        self._given = Attempt([], given.settings)
        self._attempts: list[Attempt] = []

    def run(self) -> Found:
        # Another provider changes what else is worth trying, so that is settled first.
        base = _first_proven(self._winners(self._given, self._provider_candidates()), self._given)
        # A single count that was given stays, unless others are asked for by name.
        counts = self._brief.threads[1:]
        if not counts and (not self._brief.threads or declared.THREADS in self._brief.names):
            counts = _other_thread_counts()
        candidates = [*map(declared.thread_count, counts), *declared.CANDIDATES]
        winners = self._winners(base, candidates)
        best = self._confirmed_combination(base, winners)
        return Found(best, self._attempts)

    def _left_s(self, share_of_budget: float) -> float:
        return self._brief.budget_s * share_of_budget - (time.monotonic() - self._began_s)

    def _provider_candidates(self) -> list[Candidate]:
        if not {"all", "settings", declared.PROVIDERS} & set(self._brief.names):
            return []
        named, build = self._brief.providers, availability.this_build()
        listed = list(named.providers) or [*build.available, *build.plugins, *named.plugins]
        candidates = []
        for name in dict.fromkeys([*filter(providers.is_accelerator, listed), providers.CPU]):
            if name == self._given.settings.first_provider:
                continue
            chain = provider_chain(name, named.providers.get(name))
            resolved = availability.resolve(Settings(chain, named.plugins), build)
            candidate = declared.provider(name, resolved.settings)
            if name in resolved.missing:
                reason = resolved.missing[name].detail
                self._attempts.append(
                    Attempt([candidate], Settings(chain), 1, Status.NOT_LOADED, reason)
                )
            else:
                candidates.append(candidate)
        return candidates

    def _situation(self, base: Attempt) -> Situation:
        self._progress("profiling")
        job, workload = self._job, self._bench.workload(base)
        with (
            tempfile.TemporaryDirectory(prefix="ortview-") as folder,
            TimedProcess(workload, self._brief.timeout_s, Path(folder)) as process,
        ):
            process.wait_until_loaded()
            process.block(discard=1)
            for _ in range(3):
                process.block()
            scope = profiled_scope(job, workload, process, job.graph.name, warmup_runs=2)
        return Situation(scope, base.settings, job.dims, not job.inputs.assumed_values)

    def _on_top_of(self, base: Attempt, candidate: Candidate, situation: Situation) -> Attempt:
        change = candidate.change(situation)
        settings = base.settings.changed_by(change)
        if candidate.slot == declared.PROVIDERS:
            settings = replace(settings, providers=change.providers, plugins=change.plugins)
        return Attempt([*base.changes, candidate], settings, own_settings=change)

    def _planned(self, base: Attempt, candidates: list[Candidate]) -> list[Attempt]:
        """Rewrites that keep the outputs and touch much come first; then what touches the most."""
        chosen = [one for one in candidates if declared.is_chosen(one, self._brief.names)]
        if not chosen:
            return []
        situation = self._situation(base)
        attempts = []
        for candidate in chosen:
            attempt, reach = self._on_top_of(base, candidate, situation), candidate.reach(situation)
            if isinstance(reach, Skip):
                attempt.status, attempt.detail = Status.SKIPPED, reach.reason
            elif missing := [m for m in candidate.needs if importlib.util.find_spec(m) is None]:
                attempt.status = Status.SKIPPED
                attempt.detail = f"it needs the `tune` extra: `pip install {' '.join(missing)}`"
            else:
                attempt.share = reach
            attempts.append(attempt)
        return sorted(attempts, key=_priority)

    def _time(self, attempt: Attempt, beside: Attempt, rule: StoppingRule, stage: str) -> None:
        def progress(step: str) -> None:
            self._progress(f"{stage} {attempt.title}: {step}")

        attempt.timing = self._bench.measure(attempt, beside, rule, progress)
        if attempt.timing:
            attempt.estimate = _chained(beside.estimate, attempt.timing.estimate)

    def _first_timing(self, attempt: Attempt, beside: Attempt, stage: str) -> bool:
        """Whether it deserves a second."""
        self._time(attempt, beside, StoppingRule(0, SMALLEST_GAIN, rounds=FEWEST_ROUNDS), stage)
        if attempt.timing is None:
            return False
        ratio, (low, _) = attempt.timing.estimate
        is_doubtful = ratio < _DOUBTFUL_RATIO and low < _DOUBTFUL_LOW
        return ratio < _PROMISING or (is_doubtful and attempt.changes[-1].rewrite is not None)

    def _winners(self, base: Attempt, candidates: list[Candidate]) -> list[Attempt]:
        """Those that a second timing also finds ahead, within the error allowed; fastest first."""
        planned = self._planned(base, candidates)
        self._attempts += planned
        to_try = [attempt for attempt in planned if attempt.status is Status.OK]
        promising: list[Attempt] = []
        for number, attempt in enumerate(to_try):
            by = max(
                _SECOND_TIMINGS_BY - _SHARE_OF_A_SECOND_TIMING * len(promising), _FIRST_TIMINGS_BY
            )
            if number and self._left_s(by) <= 0:
                attempt.status, attempt.detail = Status.SKIPPED, OUT_OF_BUDGET
            elif self._first_timing(attempt, base, f"trying {number + 1}/{len(to_try)},"):
                promising.append(attempt)
            else:
                self._bench.forget(attempt)

        # Those beyond the error allowed cannot win, so they wait.
        promising.sort(key=lambda attempt: (attempt.status is not Status.OK, attempt.ratio))
        for number, attempt in enumerate(promising):
            left_s = self._left_s(_SECOND_TIMINGS_BY)
            if number and left_s <= 0:
                attempt.detail = "the budget ran out before a second timing"
                continue
            own_s = min(left_s / min(len(promising) - number, 3), _LONGEST_SECOND_TIMING_S)
            self._time(attempt, base, _proof(own_s), "confirming")
            attempt.is_confirmed = True
        winners = [
            one
            for one in promising
            if one.is_confirmed and one.status is Status.OK and one.ratio < _PROMISING * base.ratio
        ]
        return sorted(winners, key=lambda attempt: attempt.ratio)

    def _confirmed_combination(self, base: Attempt, winners: list[Attempt]) -> Attempt:
        if not winners:
            return base
        if len(winners) == 1 and base is self._given:
            return _first_proven(winners, base)
        combined = winners[0]
        for winner in winners[1:]:
            addition = winner.changes[-1]
            is_taken = addition.slot and any(one.slot == addition.slot for one in combined.changes)
            if is_taken or self._left_s(_COMBINING_BY) <= 0:
                continue
            settings = combined.settings.changed_by(winner.own_settings)
            larger = Attempt([*combined.changes, addition], settings)
            self._first_timing(larger, combined, "combining")
            if larger.status is Status.OK and larger.ratio < combined.ratio:
                combined = larger

        final = Attempt(combined.changes, combined.settings, outputs=combined.outputs)
        final.is_confirmed = True
        self._time(
            final,
            self._given,
            _proof(min(self._left_s(_PROVING_BY), _LONGEST_PROOF_S)),
            "proving",
        )
        # A gain on top of another provider has not been timed against the model as given.
        others = [one for one in winners if one is not combined and base is self._given]
        self._attempts = [final, *(one for one in self._attempts if one is not combined)]
        return _first_proven([final, *others], base)


def _priority(attempt: Attempt) -> tuple[bool, float]:
    share = attempt.share or 0
    is_first = attempt.changes[-1].family is Family.EQUAL and share >= _MUCH
    return not is_first, -share


def _proof(budget_s: float) -> StoppingRule:
    return StoppingRule(budget_s, SMALLEST_GAIN, limit=-SMALLEST_GAIN)


def _first_proven(attempts: list[Attempt], otherwise: Attempt) -> Attempt:
    return next((one for one in attempts if one.word is Word.FASTER), otherwise)


def _other_thread_counts() -> list[int]:
    cores = processes.usable_cores()
    return thread_counts(cores) if cores > 1 else []


def _chained(first: Estimate | None, second: Estimate) -> Estimate:
    """One change on top of another. The interval errs on the wide side."""
    if first is None:
        return second
    low, high = (first.interval[end] * second.interval[end] for end in (0, 1))
    return Estimate(first.ratio * second.ratio, (low, high))
