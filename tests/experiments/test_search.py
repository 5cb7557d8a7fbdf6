"""The search's decisions, with a bench that looks its times up."""

import math
from dataclasses import replace

import onnx_models
import pytest
from support import built, node

from ortview.api.job import make_job
from ortview.candidates.candidate import Situation
from ortview.capture.workload import Workload
from ortview.comparison.measured import Difference, OutputCheck, SideTimes, Timing
from ortview.core.statistics import Estimate
from ortview.experiments.attempt import Status
from ortview.experiments.search import Brief, Search
from ortview.render import console, tuning_documents
from ortview.views import search as search_view

PROFILE = built([[node("m", 600), node("c", 200, "Conv"), node("a", 200, "Add")]] * 3)


class TableBench:
    """`lucky` ratios show in a first timing only."""

    def __init__(self, ratios, lucky, errors):
        self.ratios, self.lucky, self.errors, self.order = ratios, lucky, errors, []

    def forget(self, attempt):
        pass

    def measure(self, attempt, beside, rule, progress):
        self.order.append(attempt.title)
        known = self.ratios | self.lucky if rule.rounds else self.ratios
        a, b = (math.prod(known.get(name, 1) for name in one.names) for one in (beside, attempt))
        error = sum(self.errors.get(name, 0) for name in attempt.names)
        attempt.outputs = OutputCheck([Difference("y", error, 1)])
        if error > 0.01:
            attempt.status = Status.WRONG_OUTPUT
        estimate = Estimate(b / a, (0.99 * b / a, 1.01 * b / a))
        return Timing(estimate, SideTimes(1000 * a, 0), SideTimes(1000 * b, 0), 9, 3, 0)


@pytest.fixture
def search(monkeypatch):
    def run(ratios, lucky=(), errors=(), names=("equal", "lossy", "arena"), budget_s=300):
        job = make_job(onnx_models.mlp(1, 4, 1))
        situation = Situation(PROFILE._scope, job.settings)
        monkeypatch.setattr(Search, "_situation", lambda *_: situation)
        bench = TableBench(ratios, dict(lucky), dict(errors))
        brief = Brief(names, job.settings, (), budget_s, 10)
        return Search(job, Workload(job.model), bench, brief, print).run(), bench

    return run


def test_winners_are_combined_and_timed_afresh(search):
    found, bench = search({"conv-affine": 0.8, "int8": 0.5, "int4": 0.7, "arena": 1.3})
    assert (found.best.names, found.best.ratio) == (["int8", "conv-affine"], pytest.approx(0.4))
    assert bench.order[0] == "conv-affine"  # it keeps the outputs, and touches much
    assert bench.order[-2:] == ["int8 + conv-affine"] * 2


def test_a_lucky_first_timing_is_no_gain(search):
    found, _ = search({}, lucky={"arena": 0.7})
    assert found.best.names == []
    assert tuning_documents.search(found)["best"]["ratio"] == 1
    assert "No gain was proven" in console.plain(search_view.view(found, False))


def test_a_lossier_one_is_listed_and_does_not_win(search):
    found, _ = search({"int4": 0.3, "conv-affine": 0.9}, errors={"int4": 0.2})
    assert found.best.names == ["conv-affine"]
    text = console.plain(search_view.view(found, has_made_up_inputs=True))
    assert "int4 gives 3.33× the speed, with an error of 20%" in text
    assert "made-up inputs" in text
    assert "Skipped hardswish: the model has no Clip" in text


def test_a_combination_stays_within_the_error(search):
    errors = {"int8": 0.007, "conv-affine": 0.007}
    found, _ = search({"int8": 0.5, "conv-affine": 0.8}, errors=errors)
    assert found.best.names == ["int8"]


def test_what_the_budget_leaves_out_is_said(search):
    found, bench = search({}, budget_s=0)
    assert bench.order == ["conv-affine"]
    assert "untried or unconfirmed" in console.plain(search_view.view(found, False))
    assert "the budget ran out" in [attempt.detail for attempt in found.attempts]


def test_without_the_extra_the_rest_is_tried(search, monkeypatch):
    from ortview.candidates import declared

    lacking = [replace(one, needs=("absent",)) if one.needs else one for one in declared.CANDIDATES]
    monkeypatch.setattr(declared, "CANDIDATES", lacking)
    found, _ = search({"int8": 0.5})
    assert found.best.names == ["int8"]
    assert any("pip install absent" in str(attempt.detail) for attempt in found.attempts)
