"""Run a decoder as it is used: a prompt, then one token a step, with its cache fed back."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ortview.core import units
from ortview.core.errors import OrtviewError
from ortview.reader.model.graph import GraphInput
from ortview.recording.model.session_process import Feeds
from ortview.recording.standalone.runner import RunTime, runners

if TYPE_CHECKING:
    from ortview.recording.model.job import Job


_PROMPT_TOKENS = 128
_CACHE = re.compile("past|cache(?!_(branch|position))")
_TOKENS = re.compile("input_ids|tokens|^ids$|inputs_embeds")


class GenerationPlan(NamedTuple):
    prompts: tuple[int, ...]  # their lengths
    steps: int  # after each
    tokens: str  # the input
    caches: dict[str, int]  # inputs, each with the axis that grows


def _growing_axis(value: GraphInput) -> int | None:
    symbolic = [axis for axis, dim in enumerate(value.dims or ()) if isinstance(dim, str)]
    lengths = [axis for axis in symbolic if re.search("past|seq", str((value.dims or ())[axis]))]
    return max(lengths or symbolic, default=None)


def plan_generation(job: "Job", prompts: Sequence[int], steps: int) -> GenerationPlan:
    graph = job.graph
    tokens = next((value.name for value in graph.inputs if _TOKENS.search(value.name)), None)
    caches = [value for value in graph.inputs if _CACHE.search(value.name)]
    axes = {value.name: axis for value in caches if (axis := _growing_axis(value)) is not None}
    if tokens is None or not axes:
        has = units.listing([value.name for value in graph.inputs], 6)
        raise OrtviewError(
            "Generating needs a decoder with a cache: an input such as input_ids, and inputs named "
            f"past… whose length can vary. This model has {has}."
        )
    if not prompts:
        given = job.inputs.feeds[tokens].shape[1]
        prompts = [given if given > 1 else _PROMPT_TOKENS]
    if steps < 1 or min(prompts) < 1:
        raise OrtviewError("Generate at least one step, after a prompt of at least one token.")
    return GenerationPlan(tuple(prompts), steps, tokens, axes)


def without_lengths(job: "Job", plan: GenerationPlan) -> "Job":
    """Drop the lengths that were assumed for one run, which say nothing of a generation."""
    kept = {dim: size for dim, size in job.inputs.assumed_dims.items() if "batch" in dim.lower()}
    values = {name: made for name, made in job.inputs.synthetic.items() if name == plan.tokens}
    return replace(job, inputs=replace(job.inputs, assumed_dims=kept, synthetic=values))


def _outputs_for_caches(caches: list[str], outputs: list[str]) -> dict[str, int]:
    """For each cache, the place of the output that is its next value, return by name, or else in
    order.
    """

    def stem(name: str) -> str:
        return re.sub(r"past_key_values|past|present(_key_values)?|[._]", "", name)

    presents = [place for place, name in enumerate(outputs) if place and "logits" not in name]
    by_stem = {stem(outputs[place]): place for place in presents}
    if all(stem(cache) in by_stem for cache in caches):
        return {cache: by_stem[stem(cache)] for cache in caches}
    if len(presents) != len(caches):
        raise OrtviewError("Cannot tell which outputs are the next values of the cache.")
    return dict(zip(caches, presents, strict=True))


def _for_tokens(base: Feeds, plan: GenerationPlan, count: int, past: int) -> Feeds:
    """Return the inputs that depend on how many tokens there are, new and past."""
    tokens = base[plan.tokens]
    batch, total = len(tokens), past + count
    made: Feeds = {
        plan.tokens: np.resize(tokens, (batch, count, *tokens.shape[2:])),
        "attention_mask": np.ones((batch, total)),
        "position_ids": np.tile(np.arange(past, total), (batch, 1)),
        "cache_position": np.arange(past, total),
    }
    scalars = {"use_cache_branch": past > 0, "seqlens_k": total - 1, "total_sequence_length": total}
    made |= {
        name: np.full_like(base[name], value) for name, value in scalars.items() if name in base
    }
    return base | {name: made[name].astype(base[name].dtype) for name in made if name in base}


def generate(
    plan: GenerationPlan, prompt: int, steps: int, device: tuple[str, int]
) -> list[RunTime]:
    """Time the steps after one prompt. This runs in the worker of a `SessionProcess`."""
    runner, (base,) = runners[0]
    runner.output_device = None if device[0] == "cpu" else device
    places = _outputs_for_caches(list(plan.caches), [o.name for o in runner.session.get_outputs()])
    caches: dict[str, Any] = {
        name: np.take(base[name], [], axis) for name, axis in plan.caches.items()
    }
    times = []
    outputs: list[Any] = []
    for step in range(steps + 1):
        count, past = (1, prompt + step - 1) if step else (prompt, 0)
        runner.feed(_for_tokens(base, plan, count, past) | caches)
        times.append(runner.timed_run(outputs))
        caches = {name: outputs[place] for name, place in places.items()}
    return times[1:]
