"""Which candidates a search tries, and in which order."""

import importlib.util
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ortview.analysis.comparison.measured import DEFAULT_MAX_ERROR, ROUNDING_ERROR
from ortview.core import processes
from ortview.core.ort import providers
from ortview.core.ort.settings import Settings, provider_chain
from ortview.recording import child
from ortview.recording.machine import availability
from ortview.tuning.attempt import Attempt, Status
from ortview.tuning.candidates import declared
from ortview.tuning.candidates.candidate import Candidate, Family, Situation, Skip

# A provider that compiles the model does most such fusions itself.
_LEFT_BY_A_COMPILER = 0.1


@dataclass(frozen=True)
class SearchOptions:
    names: Sequence[str]  # of candidates, groups or families
    budget_s: float = 300
    max_error: float | None = None  # if the user gave one
    providers: Settings = field(default_factory=Settings)  # if it has none, all here are tried
    threads: Sequence[int] = ()
    rounds: int | None = None  # fresh processes for each first timing, in place of a brief one
    check: Sequence[str] = ()  # the user's own test, as a command
    force: bool = False  # replace an earlier result even if the new one is not faster
    is_for_a_program: bool = False  # which must work unchanged, on its own provider

    @property
    def allows_lossy(self) -> bool:
        lossy = (one for one in declared.CANDIDATES if one.family is Family.LOSSY)
        is_named = any(declared.is_chosen(candidate, self.names) for candidate in lossy)
        return is_named or self.max_error is not None or bool(self.check)

    @property
    def error_limit(self) -> float:
        if self.max_error is not None:
            return self.max_error
        if self.check:
            return math.inf
        return DEFAULT_MAX_ERROR if self.allows_lossy else ROUNDING_ERROR

    def may_set_threads(self, settings: Settings) -> bool:
        """Say whether to try thread counts.

        One that was chosen stays, unless others are asked for.
        """
        return not settings.threads or declared.THREADS in self.names


def thread_counts(cores: int) -> list[int]:
    """Half the cores is often the number of physical ones."""
    powers = [count for count in (1, 2, 4, 8, 16, 32) if count < cores]
    return sorted({*powers, max(cores // 2, 1), cores})


def with_change(base: Attempt, candidate: Candidate, change: Settings) -> Attempt:
    settings = base.settings.changed_by(change)
    if candidate.slot == declared.PROVIDERS:
        settings = replace(settings, providers=change.providers, plugins=change.plugins)
    # Fixing the change lets it be put on top of other changes later.
    return Attempt((*base.changes, replace(candidate, fixed_change=change)), settings)


def combined(baseline: Attempt, changes: Iterable[Candidate]) -> Attempt:
    """Put changes that have already been planned on top of one another."""
    for change in changes:
        assert change.fixed_change
        baseline = with_change(baseline, change, change.fixed_change)
    return baseline


def thread_attempts(baseline: Attempt, options: SearchOptions, pool_size: int) -> list[Attempt]:
    counts = [count for count in options.threads if count != baseline.settings.threads]
    if not counts and options.may_set_threads(baseline.settings):
        counts = thread_counts(processes.usable_cores())
    return [
        with_change(baseline, declared.thread_count(count), Settings(threads=count))
        for count in counts
        if count != pool_size and declared.is_chosen(declared.thread_count(count), options.names)
    ]


def provider_attempts(baseline: Attempt, options: SearchOptions) -> list[Attempt]:
    """Plan every other provider that was named, or else that is installed."""
    is_wanted = declared.is_chosen(declared.provider(providers.CPU), options.names)
    if not is_wanted or options.is_for_a_program or options.check:
        return []
    named, build = options.providers, availability.this_build()
    listed = list(named.providers) or [*build.available, *build.plugins, *named.plugins]
    if declared.THREADS in options.names:  # then the baseline's count is one of those to rank
        baseline = replace(baseline, settings=replace(baseline.settings, threads=None))
    # A search that starts on an accelerator has better things to try than the CPU.
    wants_cpu = declared.PROVIDERS in options.names or providers.CPU in named.providers
    attempts = []
    for name in dict.fromkeys([*filter(providers.is_accelerator, listed), providers.CPU]):
        if name == baseline.settings.first_provider or (name == providers.CPU and not wants_cpu):
            continue
        own = named.providers.get(name, {})
        if providers.key(name) == "cuda" and not options.allows_lossy:
            own = {"use_tf32": "0"} | own  # TF32 can differ from the CPU by about 1%
        chain = provider_chain(name, own)
        resolved = availability.resolve(Settings(chain, named.plugins), build)
        if name in resolved.missing:
            attempt = with_change(baseline, declared.provider(name), Settings(chain))
            reason = resolved.missing[name].detail
            attempts.append(replace(attempt, status=Status.NOT_LOADED, detail=reason))
        else:
            attempts.append(with_change(baseline, declared.provider(name), resolved.settings))
    return attempts


def fitting_candidates(options: SearchOptions, baseline: Attempt) -> list[Candidate]:
    """List the candidates that could be used here at all, whether they were chosen or not."""
    if options.is_for_a_program or options.check:  # `run --apply` must be able to apply them
        is_on_tensorrt = providers.key(baseline.settings.first_provider) == "tensorrt"
        fitting = [candidate for candidate in declared.CANDIDATES if candidate.fits_any_program]
        return [one for one in fitting if one.name != declared.TENSORRT_FP16 or is_on_tensorrt]
    # A saved model that has lost inputs cannot fall back on the original, as `--apply` can.
    others = [name for name in options.names if name != declared.LOSSLESS]
    return [
        candidate
        for candidate in declared.CANDIDATES
        if not candidate.narrows_inputs or declared.is_chosen(candidate, others)
    ]


def planned(base: Attempt, candidate: Candidate, situation: Situation) -> Attempt:
    attempt = with_change(base, candidate, candidate.change(situation))
    reach = candidate.reach(situation)
    if isinstance(reach, Skip):
        return replace(
            attempt, status=Status.SKIPPED, detail=reach.reason, does_apply=reach.could_apply
        )
    if not child.is_at_least(candidate.oldest_ort):
        detail = f"it needs ONNX Runtime {'.'.join(map(str, candidate.oldest_ort))}"
        return replace(attempt, status=Status.SKIPPED, detail=detail)
    if missing := [name for name in candidate.needs if not importlib.util.find_spec(name)]:
        detail = f"it needs `pip install {' '.join(missing)}`"
        return replace(attempt, status=Status.SKIPPED, detail=detail)
    saving = (1 if reach is None else reach) * candidate.likely_gain(situation)
    if candidate.family is Family.EQUAL and situation.provider.compiles:
        saving *= _LEFT_BY_A_COMPILER
    return replace(attempt, likely_saving=saving)
