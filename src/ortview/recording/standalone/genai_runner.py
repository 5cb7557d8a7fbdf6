"""Generate text with onnxruntime-genai. As a script, this is the program that `record` profiles."""

from __future__ import annotations

import json
import sys
import time
from typing import Any, NamedTuple

_DEFAULT_PROMPT_TOKENS = 32


class Generating(NamedTuple):
    """Plain data, so that it passes to a worker, or as JSON to the script."""

    folder: str
    prompt: str | None  # None for synthetic tokens
    tokens: int  # to generate
    provider: str | None = None  # as genai names it; None keeps the configuration's
    overlay: str = "{}"


class GenaiRunner:
    def __init__(self, generating: Generating) -> None:
        import onnxruntime_genai as genai

        config = genai.Config(generating.folder)
        config.overlay(generating.overlay)
        if generating.provider:
            config.clear_providers()
            if generating.provider != "cpu":
                config.append_provider(generating.provider)
        self._genai, self._model, self._tokens = genai, genai.Model(config), generating.tokens
        self._prompt = list(range(1, _DEFAULT_PROMPT_TOKENS + 1))
        if generating.prompt is not None:
            self._prompt = list(genai.Tokenizer(self._model).encode(generating.prompt))

    def generate(self) -> list[int]:
        """Always the same number of tokens, each the likeliest."""
        length, options = len(self._prompt) + self._tokens, self._genai.GeneratorParams(self._model)
        options.set_search_options(do_sample=False, min_length=length, max_length=length)
        generator = self._genai.Generator(self._model, options)
        generator.append_tokens(self._prompt)
        while not generator.is_done():
            generator.generate_next_token()
        return [int(token) for token in generator.get_sequence(0)[len(self._prompt) :]]

    def feed(self, feeds: dict[str, Any]) -> None:
        """Accept a set of inputs and ignore it, since the prompt is the only input."""

    def outputs(self) -> dict[str, Any]:
        import numpy as np

        return {"the generated tokens": np.array(self.generate())}

    def timed_run(self) -> tuple[float, float, float]:
        """Microseconds of wall, process and thread time, per generated token."""
        clocks = time.perf_counter_ns, time.process_time_ns, time.thread_time_ns
        starts_ns = [clock() for clock in clocks]
        self.generate()
        wall, cpu, thread = (
            (clock() - start) / 1e3 / self._tokens for clock, start in zip(clocks, starts_ns)
        )
        return wall, cpu, thread


def main() -> None:
    try:
        runner = GenaiRunner(Generating(*json.loads(sys.argv[1])))
        for _ in range(2):  # the first pays for warming up
            runner.generate()
    except RuntimeError as error:
        sys.exit(f"onnxruntime-genai: {error}")


if __name__ == "__main__":
    main()
