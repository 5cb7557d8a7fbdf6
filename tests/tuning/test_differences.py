"""Outputs are called equal only if they are."""

import math

import numpy as np
import pytest
from support import cases

from ortview.analysis.comparison.measured import OutputCheck
from ortview.recording.standalone.arrays import Unreadable
from ortview.render import console
from ortview.tuning.checking.differences import BaselineOutputs
from ortview.views.comparison.experiment import outputs_summary


def check(baseline, candidate, **options):
    baseline, candidate = (o if isinstance(o, tuple) else (o,) for o in (baseline, candidate))
    expected, actual = ({f"y{n}": v for n, v in enumerate(o)} for o in (baseline, candidate))
    return OutputCheck(BaselineOutputs([expected]).differences({0: actual}), **options)


def sentence(outputs):
    return " ".join(console.plain(outputs_summary(outputs, 0.01)).split())


@pytest.mark.parametrize("mask", [-1e4, -1e9, -np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize("masked", [1, 50, 95])
def test_a_mask_does_not_set_the_scale(mask, masked):
    logits = np.linspace(1, 5, 100, dtype=np.float32)
    wrong = logits * np.float32(1.23)
    logits[:masked] = wrong[:masked] = mask
    assert check(logits, wrong).error == pytest.approx(0.23, abs=1e-3)


@pytest.mark.parametrize(
    ("value", "reason"), [(0.0, "all zero"), (np.nan, "all NaN"), (0.1, "the same value")]
)
def test_a_baseline_that_shows_nothing_is_not_checked(value, reason):
    outputs = check(np.full(10, value), np.full(10, value))
    assert (outputs.error, outputs.is_complete) == (None, False)
    assert reason in sentence(outputs)
    assert "identical" not in sentence(outputs)


def test_only_the_compared_input_sets_can_show_that_outputs_agree():
    silent, informative = {"y": np.zeros(10)}, {"y": np.arange(10.0)}
    baseline = BaselineOutputs([silent, informative])
    assert not OutputCheck(baseline.differences({0: silent})).is_complete
    assert OutputCheck(baseline.differences({0: silent, 1: informative})).is_complete


def test_scores_that_are_lost_beside_large_boxes_are_pointed_out():
    detections = np.array([300, 120, 40, 8, *[0.01] * 8, 0.9])
    broken = np.where(detections > 1, detections, 0)
    by_cosine = sentence(check(detections, broken, metric="cosine"))
    assert "within the error limit" in by_cosine
    assert "Single values differ by up to 90%. In y0, 0.9 became 0." in by_cosine
    assert "In y0, 0.9 became 0. The limit is 1%." in sentence(check(detections, broken))


def test_a_difference_from_an_all_zero_baseline_still_counts():
    assert check(np.zeros(10), np.full(10, 0.5)).exceeds(0.01)


def test_maps_are_compared_beside_an_equal_label():
    label = np.array([1])
    outputs = check((label, [{0: 0.1, 1: 0.9}]), (label, [{0: 0.4, 1: 0.6}]))
    assert outputs.error == pytest.approx(0.3 / 0.9)


def test_an_output_that_cannot_be_read_is_named():
    both = np.arange(3.0), Unreadable("sparse_tensor(float)")
    assert "Not checked: y1 (ortview cannot read its type" in sentence(check(both, both))


@pytest.mark.parametrize(
    ("a", "b"), [(np.inf, np.nan), (np.inf, -np.inf), (np.nan, 1), (1, np.inf)]
)
def test_special_values_differ_from_each_other(a, b):
    assert check(np.array([2.0, 3, a]), np.array([2.0, 3, b])).error == math.inf


def test_the_error_is_the_largest_and_not_the_mean():
    baseline = np.linspace(1, 2, 1000)
    candidate = baseline.copy()
    candidate[-1] = 3
    assert check(baseline, candidate).error == pytest.approx(0.5)


def test_the_measure_for_integers_is_named():
    text = sentence(check(np.array([1, 2, 3, 4]), np.array([1, 2, 3, 5])))
    assert "25% of the values in y0 differ" in text
    assert "fewer than the 8 input sets" in text


def test_the_other_metrics():
    baseline, candidate = np.array([[3.0, 4], [1, 0]]), np.array([[4.0, 3], [1, 0]])
    assert check(baseline, candidate, metric="top1").error == 0.5
    assert check(baseline, candidate, metric="cosine").error == pytest.approx(1 - 25 / 26)


def test_one_changed_element_is_always_noticed():
    rng = np.random.default_rng(0)
    for _ in range(cases(500)):
        size = int(rng.integers(4, 400)) * 2
        values = rng.normal(0, 10 ** rng.uniform(-6, 1), size).astype(np.float32)
        is_ordinary = rng.random(size) > rng.choice([0, 0.1, 0.9])
        is_ordinary[:2] = True
        values[~is_ordinary] = rng.choice([-1e4, -1e9, np.nan, np.inf], (~is_ordinary).sum())
        changed = values.copy()
        changed[rng.choice(np.flatnonzero(is_ordinary))] += np.abs(values[is_ordinary]).max() / 10
        as_output = rng.choice(
            [
                lambda array: array.reshape(2, -1),
                lambda array: [array, array[:2]],
                lambda array: [dict(enumerate(array.tolist()))],
            ]
        )
        assert check(as_output(values), as_output(values.copy())).error == 0
        assert check(as_output(values), as_output(changed)).exceeds(0.01)


@pytest.mark.parametrize("scores_axis", [1, 2])
@pytest.mark.parametrize(("largest_box", "largest_score"), [(640, 1), (60, 1), (1e5, 1e-3)])
def test_each_quantity_is_judged_on_its_own_scale(scores_axis, largest_box, largest_score):
    detections = np.random.default_rng(0).uniform(0, 1, (1, 50, 5))
    detections *= [*[largest_box] * 4, largest_score]
    inverted = detections.copy()
    inverted[..., 4] = largest_score - detections[..., 4]
    a, b = (np.moveaxis(tensor, 2, scores_axis) for tensor in (detections, inverted))
    assert check(a, b).error > 0.9
    assert check(a, a * (1 + 1e-6)).error < 2e-6


def test_a_place_in_a_long_vector_that_is_small_by_chance_is_not_its_own_quantity():
    vector = np.random.default_rng(0).normal(size=(1, 400))
    alike = [{"y": vector * (1 + n / 100)} for n in range(8)]
    shifted = {n: {"y": one["y"] + 1e-5} for n, one in enumerate(alike)}
    assert OutputCheck(BaselineOutputs(alike).differences(shifted)).error < 1e-5
