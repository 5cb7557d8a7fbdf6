"""Which candidates a search tries, and in which order."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ortview.candidates import declared
from ortview.candidates.candidate import Candidate, Family, Situation, Skip
from ortview.capture import child
from ortview.capture.machine import availability
from ortview.comparison.measured import DEFAULT_MAX_ERROR
from ortview.core import processes
from ortview.experiments.attempt import Attempt, Status
from ortview.ort import providers
from ortview.ort.settings import Settings, provider_chain

# A provider that compiles the model does most such fusions itself.
_LEFT_BY_A_COMPILER = 0.1


@dataclass(frozen=True)
class SearchOptions:
    names: Sequence[str]  # of candidates, groups or families; with none, it is a ranking
    budget_s: float = 300
    max_error: float = DEFAULT_MAX_ERROR
    providers: Settings = field(default_factory=Settings)  # if it has none, all here are tried
    threads: Sequence[int] = ()
    rounds: int = 3  # of a ranking's first timings
    is_for_a_program: bool = False  # which must work unchanged, on its own provider

    @property
    def is_ranking(self) -> bool:
        return not self.names


def thread_counts(cores: int) -> list[int]:
    """Half the cores is often the number of physical ones."""
    powers = [count for count in (1, 2, 4, 8, 16, 32) if count < cores]
    return sorted({*powers, max(cores // 2, 1), cores})


def ranked_thread_counts(options: SearchOptions) -> list[int]:
    return sorted(set(options.threads or thread_counts(processes.usable_cores())))


def thread_candidates(options: SearchOptions) -> list[Candidate]:
    """A single count that was given stays, unless others are asked for by name."""
    counts = options.threads[1:]
    if not counts and (not options.threads or declared.THREADS in options.names):
        counts = thread_counts(processes.usable_cores())
    return list(map(declared.thread_count, counts))


def with_change(base: Attempt, candidate: Candidate, change: Settings) -> Attempt:
    settings = base.settings.changed_by(change)
    if candidate.slot == declared.PROVIDERS:
        settings = replace(settings, providers=change.providers, plugins=change.plugins)
    # Fixing the change lets it be put on top of other changes later.
    return Attempt((*base.changes, replace(candidate, change=lambda _: change)), settings)


def thread_attempts(baseline: Attempt, options: SearchOptions) -> list[Attempt]:
    """For a ranking, whose baseline has the fewest threads."""
    return [
        with_change(baseline, declared.thread_count(count), Settings(threads=count))
        for count in ranked_thread_counts(options)[1:]
    ]


def provider_attempts(baseline: Attempt, options: SearchOptions) -> list[Attempt]:
    """Every other provider that was named, or else that is installed."""
    if not options.is_ranking and not {"all", "settings", declared.PROVIDERS} & set(options.names):
        return []
    if options.is_for_a_program:
        return []
    named, build = options.providers, availability.this_build()
    listed = list(named.providers) or [*build.available, *build.plugins, *named.plugins]
    if options.is_ranking:  # the baseline's thread count is only for the CPU's row
        baseline = replace(baseline, settings=replace(baseline.settings, threads=None))
    attempts = []
    # A search that starts on an accelerator has better things to try than the CPU.
    wants_cpu = options.is_ranking or declared.PROVIDERS in options.names
    cpu = [providers.CPU] if wants_cpu or providers.CPU in named.providers else []
    for name in dict.fromkeys([*filter(providers.is_accelerator, listed), *cpu]):
        if name == baseline.settings.first_provider:
            continue
        chain = provider_chain(name, named.providers.get(name))
        resolved = availability.resolve(Settings(chain, named.plugins), build)
        if name in resolved.missing:
            attempt = with_change(baseline, declared.provider(name), Settings(chain))
            reason = resolved.missing[name].detail
            attempts.append(replace(attempt, status=Status.NOT_LOADED, detail=reason))
        else:
            attempts.append(with_change(baseline, declared.provider(name), resolved.settings))
    return attempts


def chosen_candidates(options: SearchOptions, baseline: Attempt) -> list[Candidate]:
    candidates = [*thread_candidates(options), *declared.CANDIDATES]
    if options.is_for_a_program:
        is_on_tensorrt = providers.key(baseline.settings.first_provider) == "tensorrt"
        candidates = [
            candidate
            for candidate in candidates
            if candidate.fits_any_program
            if candidate.name != declared.TENSORRT_FP16 or is_on_tensorrt
        ]
    return [candidate for candidate in candidates if declared.is_chosen(candidate, options.names)]


def planned(base: Attempt, candidates: Sequence[Candidate], situation: Situation) -> list[Attempt]:
    """The one that is likely to save the most comes first, since the budget may not reach all."""
    attempts = []
    for candidate in candidates:
        attempt = with_change(base, candidate, candidate.change(situation))
        reach = candidate.reach(situation)
        if isinstance(reach, Skip):
            attempt = replace(
                attempt, status=Status.SKIPPED, detail=reach.reason, does_apply=reach.could_apply
            )
        elif not child.is_at_least(candidate.oldest_ort):
            detail = f"it needs ONNX Runtime {'.'.join(map(str, candidate.oldest_ort))}"
            attempt = replace(attempt, status=Status.SKIPPED, detail=detail)
        elif missing := [name for name in candidate.needs if not importlib.util.find_spec(name)]:
            detail = f"it needs `pip install {' '.join(missing)}`"
            attempt = replace(attempt, status=Status.SKIPPED, detail=detail)
        else:
            attempt = replace(attempt, share=reach)
        attempts.append(attempt)

    def likely_saving(attempt: Attempt) -> float:
        share = 1 if attempt.share is None else attempt.share
        if attempt.changes[-1].family is Family.EQUAL and situation.provider.compiles:
            share *= _LEFT_BY_A_COMPILER
        return share * attempt.changes[-1].likely_gain(situation)

    return sorted(attempts, key=likely_saving, reverse=True)
