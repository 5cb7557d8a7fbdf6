"""Every view describes the same typical run, so two figures for one thing are equal."""

import json
import random
import re

import polars as pl
import pytest
from support import SAMPLES, built, cases, node

import ortview
from ortview.analysis.comparison.changes import steps
from ortview.analysis.profile import modules
from ortview.analysis.profile.budget import breakdown, timed_on_device, typical_run
from ortview.analysis.profile.scope import Scope
from ortview.core import units
from ortview.render.blocks import Table
from ortview.views.comparison import changes
from ortview.views.profile import header
from ortview.views.profile.colouring import ColourBy

SAMPLE_FILES = sorted(path for path in SAMPLES.rglob("*.json*") if path.name != "application.json")


def generated(seed):
    """With outliers, nested nodes, and copies to and from a GPU."""
    chance = random.Random(seed)
    has_gpu, usual = chance.random() < 0.5, [chance.randint(5, 900) for _ in range(6)]

    def run():
        a, b, c, d, e, f = (
            round(us * chance.uniform(0.9, 1.1)) + (20_000 if chance.random() < 0.03 else 0)
            for us in usual
        )
        body = [[node("/loop/inner", b, "Add")]] * 2
        nodes = [node("/a/first", a), node("/loop/Loop", 2 * b + 10 + c, "Loop", inside=body)]
        if has_gpu:
            nodes.append(node("up", d, "MemcpyFromHost", "CUDA", kernels=[2]))
            nodes.append(node("/b/conv", e, "Conv", "CUDA", kernels=[max(e // 2, 1)]))
        return [*nodes, node("/b/last", f, "Relu")]

    return built([run() for _ in range(chance.randint(1, 30))], outside=chance.randint(1, 500))


def check(profile):
    scope: Scope = profile._scope
    latency_us, parts = typical_run(scope).latency_us, breakdown(scope)
    assert latency_us == profile.to_dict()["runs"]["median_us"]
    for by in ColourBy:
        bar = header.coloured_bar(profile._scope, by)
        assert sum(part.value for part in bar.parts) == pytest.approx(latency_us, rel=1e-3)
        assert all(part.text == units.share(part.value / latency_us) for part in bar.parts)
    not_nodes = "outliers", "between nodes", "input/output handling"
    nodes_us = sum(time_us for part, time_us in parts.items() if part not in not_nodes)
    nodes, ops = profile.nodes(), profile.ops()
    for rows in (nodes, ops, profile.providers()):
        assert rows["run_time_us"].is_sorted(descending=True)
        assert not {"per_run_us", "share", "typical_us"} & set(rows.columns)
    assert ops["run_host_us"].sum() == pytest.approx(nodes["run_host_us"].sum())
    for section in profile._subject.sections():
        for table in (block for block in section.blocks("") if isinstance(block, Table)):
            rows, shown = table.rows, {column.key for column in table.columns}
            assert "self_us" not in shown
            if "run_share" in shown and len(rows):
                shares = (rows["run_time_us"] / latency_us).to_list()
                assert rows["run_share"].to_list() == pytest.approx(shares)
            if section.title in ("node", "op", "shape"):
                assert rows["run_host_us"].sum() == pytest.approx(nodes_us)
            if section.is_tree and len(rows):
                all_us = profile.nodes()["run_time_us"].sum()
                assert rows.filter(depth=0)["run_time_us"].sum() == pytest.approx(all_us)
                for parent, time_us in (
                    rows.group_by("parent").agg(pl.col("run_time_us").sum()).rows()
                ):
                    assert time_us == pytest.approx(
                        all_us if parent < 0 else rows["run_time_us"][parent]
                    )
    if not timed_on_device(scope):
        assert modules.by_module(scope).filter(depth=0)["run_time_us"].sum() == pytest.approx(
            nodes_us
        )
    for found in profile.findings():
        if stated := re.search(r"([\d.,]+ \S+) per run \(([<\d.]+%)\)", found.title):
            assert stated.groups() == (
                units.duration(found.cost_us),
                units.share(found.cost_us / latency_us),
            )
    json.dumps(profile.to_dict())


@pytest.mark.parametrize("path", SAMPLE_FILES, ids=lambda path: path.name)
def test_a_samples_views_agree(path):
    check(ortview.load(path))


@pytest.mark.parametrize("seed", range(cases(30)))
def test_generated_profiles_views_agree(seed):
    check(generated(seed))


@pytest.mark.parametrize("seed", range(cases(20)))
def test_a_comparisons_ratio_and_steps_come_from_its_two_medians(seed):
    a, b = generated(seed), generated(seed + 1000)
    pair = ortview.compare(a, b)._subject.pair
    a_us, b_us = (typical_run(scope).latency_us for scope in pair.scopes)
    assert a_us + sum(change_us for _, change_us in steps(pair, 3)) == pytest.approx(b_us)
    sentence = changes.sentence(pair)
    if (ratio := re.search(r"[\d.]+×", sentence)) and not sentence.startswith("Excluding"):
        assert ratio[0] == units.times(max(a_us / b_us, b_us / a_us))
