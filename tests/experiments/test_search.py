"""The search's decisions. Only the slow part is replaced: a bench looks its times up."""

import math
from dataclasses import replace
from pathlib import Path

import onnx_models
import pytest
from support import built, node

from ortview.candidates import declared
from ortview.candidates.candidate import Situation
from ortview.capture.job import make_job
from ortview.capture.models.timed_process import OutOfTime
from ortview.capture.workload import Workload
from ortview.comparison.measured import Difference, OutputCheck, SideTimes, Timing
from ortview.core.statistics import Estimate
from ortview.experiments import planning
from ortview.experiments.attempt import Attempt, Status
from ortview.experiments.bench import Built, calibration_numbers, skipped_numbers
from ortview.experiments.planning import SearchOptions
from ortview.experiments.search import Search
from ortview.ort.settings import Settings
from ortview.render import console, tuning_documents
from ortview.views import search as search_view

NODES = [node("m", 600), node("c", 200, "Conv"), node("a", 200, "Add")]
CUDA = "CUDAExecutionProvider"


class TableBench:
    """`ratios` and `errors` are by a change's name, and a ratio may also be of a combination.
    `lucky` ratios show only in a brief timing. An error of None is an unchecked output."""

    round_s = 1.0

    def __init__(self, ratios=(), errors=(), lucky=(), build_s=1, nodes=NODES, removed=()):
        self.ratios, self.errors, self.lucky = dict(ratios), dict(errors), dict(lucky)
        self.build_s, self.nodes, self.removed = build_s, nodes, removed
        self.job = make_job(onnx_models.mlp(1, 4, 1))
        self.baseline = Workload(self.job.model)
        self.clock_s, self.deadline_s = 0.0, math.inf
        self.screened, self.timed = [], []

    def now_s(self):
        return self.clock_s

    def set_deadline(self, deadline_s=math.inf):
        self.deadline_s = deadline_s

    def _spend(self, seconds):
        if self.clock_s + seconds > self.deadline_s:
            self.clock_s = self.deadline_s
            raise OutOfTime("The budget ran out.")
        self.clock_s += seconds

    def profile(self, attempt):
        return Situation(built([self.nodes] * 3)._scope, attempt.settings)

    def build(self, attempt):
        self._spend(self.build_s)
        return Built(Path(), True, self.removed)

    def forget(self, attempt):
        pass

    def check(self, attempt):
        errors = [self.errors.get(name, 0) for name in attempt.names]
        if None in errors:
            return OutputCheck([Difference("y", None, None, why_unchecked="it is all zero")], 8)
        return OutputCheck([Difference("y", sum(errors), 1)], 8)

    def _timing(self, attempt, beside, ratios, rounds):
        self._spend(rounds)
        a, b = (
            ratios.get(one.title, math.prod(ratios.get(name, 1) for name in one.names))
            for one in (beside, attempt)
        )
        estimate = Estimate(b / a, (0.99 * b / a, 1.01 * b / a))
        sides = SideTimes(1000 * a, 0), SideTimes(1000 * b, 0)
        return Timing(estimate, *sides, 9, [(1000 * a, 1000 * b)] * rounds, 0)

    def screen(self, attempt, beside):
        self.screened.append(attempt.title)
        return self.check(attempt), self._timing(attempt, beside, self.ratios | self.lucky, 1)

    def time(self, attempt, beside, rule, progress):
        self.timed.append((attempt.title, beside.title))
        return self._timing(attempt, beside, self.ratios, 4)


def search(bench, names=("equal", "lossy", "arena", "memory-pattern"), **options):
    return Search(bench, SearchOptions(names, **options), 0, lambda _: None).run()


def text_of(result):
    return " ".join(console.plain(search_view.lead(result) + search_view.details(result)).split())


def attempt_called(result, title):
    return next(attempt for attempt in result.attempts if attempt.title == title)


def test_winners_are_combined_and_then_timed_afresh_against_the_baseline():
    bench = TableBench({"conv-affine": 0.8, "int8": 0.5, "int4": 0.7, "arena": 1.3})
    result = search(bench)
    assert (result.best.names, result.best.ratio) == (["int8", "conv-affine"], pytest.approx(0.4))
    assert ("int8 + conv-affine", "int8") in bench.timed
    assert bench.timed[-1] == ("int8 + conv-affine", "baseline")
    assert "2.50× faster 1.00 ms → 400 µs per run" in text_of(result)


def test_lucky_gains_are_not_combined_into_a_winner():
    result = search(TableBench(lucky={"arena": 0.94, "memory-pattern": 0.95, "onnxscript": 0.94}))
    assert result.best.names == []
    assert tuning_documents.search(result)["best"]["ratio"] == 1
    assert "No speed-up was proven" in text_of(result)


def test_a_change_that_adds_nothing_to_the_others_is_dropped():
    ratios = {"int8": 0.5, "conv-affine": 0.8, "int8 + conv-affine": 0.5}
    result = search(TableBench(ratios))
    assert result.best.names == ["int8"]
    assert "no gain when combined" in text_of(result)


def test_a_gain_that_there_was_no_time_to_confirm_is_not_proven():
    result = search(TableBench({"conv-affine": 0.5}), ["conv-affine"], budget_s=2.5)
    assert result.best.names == []
    assert attempt_called(result, "conv-affine").verdict == "unclear"
    assert "looks faster, not confirmed" in text_of(result)


def test_the_error_limit_decides_whether_a_lossy_change_may_win():
    def best(max_error):
        bench = TableBench({"int4": 0.3, "conv-affine": 0.9}, {"int4": 0.2})
        return search(bench, max_error=max_error)

    assert best(0.01).best.names == ["conv-affine"]
    assert "int4 is 3.33× faster, but its max error of 20% is over" in text_of(best(0.01))
    assert best(0.25).best.names == ["int4", "conv-affine"]


def test_a_change_whose_outputs_were_not_checked_cannot_win():
    result = search(TableBench({"int8": 0.3}, {"int8": None}), max_error=10)
    assert result.best.names == []
    assert "Not checked: y (it is all zero)" in text_of(result)


def test_a_change_of_scheduling_may_win_without_a_check():
    assert search(TableBench({"arena": 0.7}, {"arena": None})).best.names == ["arena"]


def test_a_combination_stays_within_the_error():
    bench = TableBench({"int8": 0.5, "conv-affine": 0.8}, {"int8": 0.007, "conv-affine": 0.007})
    assert search(bench).best.names == ["int8"]


@pytest.mark.parametrize("build_s", [1, 7, 100])
def test_the_budget_includes_building(build_s):
    bench = TableBench({"conv-affine": 0.5, "int8": 0.6}, build_s=build_s)
    result = search(bench, budget_s=20)
    assert bench.clock_s <= 22
    assert "the budget ran out" in text_of(result).lower()


def test_int4_with_int8_arithmetic_comes_first_where_weights_are_streamed():
    product = node("m", 900, inputs="float[1,1,4096]", outputs="float[1,1,4096]")
    bench = TableBench(nodes=[product])
    search(bench)
    assert bench.screened[0] == "int4-accuracy-4"


def test_an_input_that_is_fed_is_never_removed():
    result = search(TableBench({"conv-affine": 0.5}, removed=("x",)))
    assert result.best.names == []
    assert "it would remove the input x, which is fed" in text_of(result)


def test_a_removed_input_is_mentioned_beside_the_result():
    result = search(TableBench({"conv-affine": 0.5}, removed=("scale",)))
    assert "removes 1 input with a default value (scale)" in text_of(result)


@pytest.mark.parametrize(
    ("ratios", "sentence"),
    [({}, "Using it gains nothing."), ({"arena": 0.5}, "only from the session settings")],
)
def test_a_saved_copy_is_said_to_be_unchanged(ratios, sentence):
    text = text_of(replace(search(TableBench(ratios)), saved=Path("best.onnx")))
    assert "The model did not change: best.onnx is a copy of the original." in text
    assert sentence in text


def test_without_the_extra_the_rest_is_tried(monkeypatch):
    lacking = [replace(one, needs=("absent",)) if one.needs else one for one in declared.CANDIDATES]
    monkeypatch.setattr(declared, "CANDIDATES", lacking)
    result = search(TableBench({"int8": 0.5}))
    assert result.best.names == ["int8"]
    assert "pip install absent" in text_of(result)


def test_in_a_ranking_ties_share_a_rank_and_fewer_threads_win(monkeypatch):
    monkeypatch.setattr(planning, "provider_attempts", lambda *_: [])
    bench = TableBench({"threads-2": 0.55, "threads-4": 0.54, "threads-8": 0.8})
    result = search(bench, [], threads=[1, 2, 4, 8])
    ranks = [(rank, attempt.title) for rank, attempt in result.ranked]
    assert ranks == [(1, "threads-2"), (1, "threads-4"), (3, "threads-8"), (4, "baseline")]


@pytest.mark.parametrize(
    ("on_cuda_us", "error", "status"),
    [(900, 0, "ok"), (900, 0.2, "wrong-output"), (100, 0, "fell-to-cpu"), (0, 0, "fell-to-cpu")],
)
def test_only_a_provider_that_did_the_work_right_is_credited(
    monkeypatch, on_cuda_us, error, status
):
    base = Attempt((), Settings())
    cuda = planning.with_change(base, declared.provider(CUDA), Settings({CUDA: {}}))
    monkeypatch.setattr(planning, "provider_attempts", lambda *_: [cuda])
    nodes = [node("d", 1000 - on_cuda_us, "Det")]
    if on_cuda_us:
        nodes.append(node("m", on_cuda_us, on="CUDA"))
    result = search(TableBench({"cuda": 0.5}, {"cuda": error}, nodes=nodes), [], threads=[1])
    assert attempt_called(result, "cuda").status == status
    assert (result.best.title == "cuda") == (status == Status.OK)


@pytest.mark.parametrize("count", range(2, 40))
def test_calibration_leaves_enough_inputs_for_the_check(count):
    numbers = calibration_numbers(count)
    assert 0 < len(set(numbers)) == len(numbers) < count
    assert count <= 8 or count - len(numbers) >= 8


@pytest.mark.parametrize(
    ("count", "run_s", "checked"), [(32, 0.001, 32), (32, 0.05, 20), (32, 3, 8), (5, 3, 5)]
)
def test_a_slow_model_is_still_checked_on_eight_input_sets(count, run_s, checked):
    assert count - len(skipped_numbers(count, run_s)) == checked
