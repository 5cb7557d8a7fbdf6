"""The stopping rule, on simulated times."""

import math

import numpy as np
import pytest
from support import cases

from ortview.core.statistics import Verdict, from_log_ratios, t_quantile
from ortview.recording.model.session_process import RunBlock
from ortview.tuning.timing.paired import log_times
from ortview.tuning.timing.stopping import StoppingRule

RULE = StoppingRule(budget_s=60, smallest_change=0.05, limit=0.05)


@pytest.mark.parametrize(
    ("risk", "freedom", "table"),
    [(0.05, 1, 12.706), (0.05, 2, 4.303), (0.05, 7, 2.365), (0.002, 4, 7.173), (0.01, 30, 2.750)],
)
def test_students_t_equals_the_tables(risk, freedom, table):
    assert t_quantile(risk, freedom) == pytest.approx(table, abs=0.001)


def simulated(rng, ratio, spread, round_s=6):
    """The estimate, and the rounds that it took."""
    rounds = []
    while True:
        rounds.append(rng.normal(math.log(ratio), spread))
        if found := RULE.early(rounds):
            return found, len(rounds)
        if not RULE.has_room(len(rounds), round_s * len(rounds)):
            return RULE.last(rounds), len(rounds)


def test_looking_early_raises_no_more_false_alarms():
    rng, tries = np.random.default_rng(0), cases(1000)
    intervals = [simulated(rng, 1, 0.2, round_s=2)[0].interval for _ in range(tries)]
    assert sum(not low <= 1 <= high for low, high in intervals) <= 0.05 * tries + 3

    def peeks_and_finds(rounds):
        return any(
            from_log_ratios(rounds[:n]).verdict(0) is not Verdict.UNCLEAR for n in range(4, 30)
        )

    assert sum(peeks_and_finds(rng.normal(0, 0.2, 30)) for _ in range(100)) > 12


def test_a_sixth_more_work_shows_through_a_busy_machines_noise():
    rng = np.random.default_rng(0)
    words = [simulated(rng, 1.15, 0.07)[0].verdict(0.05) for _ in range(100)]
    assert words.count(Verdict.SLOWER) >= 95


@pytest.mark.parametrize(
    ("ratio", "word"), [(1, Verdict.SAME), (0.5, Verdict.FASTER), (2, Verdict.SLOWER)]
)
def test_a_quiet_machine_stops_early(ratio, word):
    found, rounds = simulated(np.random.default_rng(0), ratio, 0.005)
    assert (found.verdict(0.05), rounds) == (word, 4)


def test_it_goes_on_while_the_gates_limit_is_in_the_interval():
    rounds = np.log([1.29, 1.3, 1.31, 1.3])
    assert StoppingRule(60, 0.05).early(rounds)
    assert not StoppingRule(60, 0.05, limit=0.3).early(rounds)


def test_drift_and_a_stall_cancel_within_a_round():
    def block(wall_us):
        return RunBlock(*np.full((3, 4), wall_us))

    pairs = [(block(machine), block(1.2 * machine)) for machine in range(100, 1000, 100)]
    pairs.append((block(100), block(50_000)))
    a_log, b_log = log_times(pairs)
    assert math.exp(b_log - a_log) == pytest.approx(1.2)
