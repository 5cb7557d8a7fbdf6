import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt
from support import (
    FALLBACK,
    FP32,
    HOSTILE_NAMES,
    INT8,
    ROOT,
    SAMPLES,
    as_bytes,
    cli,
    events_of,
    node,
    process,
)

import ortview
from ortview.cli.main import cli as group


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    imported = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ortview", "--help"],
        capture_output=True,
        text=True,
    ).stderr
    assert "click" in imported
    assert not re.search(r"\| +(polars|textual|numpy|plotly|onnx)\b", imported)


@pytest.mark.slow
def test_version_and_completion():
    assert cli("--version").out == f"ortview {ortview.__version__}\n"
    completing = {"_ORTVIEW_COMPLETE": "bash_complete", "COMP_CWORD": "1"}
    assert process(environment=completing | {"COMP_WORDS": "ortview su"}).out.split() == [
        "plain,summary"
    ]
    assert process(environment=completing | {"COMP_WORDS": "ortview pro"}).out.split() == [
        "file,pro"
    ]


def test_with_no_terminal_it_prints_the_summary_or_the_comparison():
    assert cli(FP32).out == cli("summary", FP32).out
    assert cli(FP32, INT8).out == cli("compare", FP32, INT8).out
    assert cli(SAMPLES).err.endswith(" and 3 more.\n")


def test_the_summary_fits_about_one_screen():
    for path in SAMPLES.glob("*.json*"):
        lines = cli("summary", path).out.splitlines()
        assert len(lines) <= 50
        assert max(map(len, lines)) <= 100


def test_top_cuts_the_lists():
    whole, top = (
        cli("summary", FP32, "--format", "json", *more).json for more in ([], ["--top", "3"])
    )
    assert (top["nodes"], top["ops"]) == (whole["nodes"][:3], whole["ops"][:3])
    assert len(whole["nodes"]) == whole["providers"][0]["nodes"]


@pytest.mark.slow
def test_a_legacy_encoding_is_no_crash():
    assert "µs" in process("summary", FP32, environment={"PYTHONIOENCODING": "cp1251"}).out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["sumary"], "Did you mean 'summary'"),
        (["summary", FP32, "--runs", "99"], "selects no run"),
        (["summary", FP32, "--model", FP32], "not an ONNX model"),
        (["compare", FP32, INT8, "--fail-above", "0.05"], "as in 5%"),
        (["check", FP32, "--max-latency", "5"], "Give a unit"),
        (["check", FP32, "--fail-on", "slow"], "cpu-fallback, fragmented"),
        (["report", FP32, "-o", "missing/x.html"], "does not exist"),
        (["export", FP32, "-o", "x.xlsx"], ".parquet"),
        (["record", "m.onnx", "-o", "x.json", "--dim", "8"], "NAME=VALUE"),
        ([], "no ONNX Runtime profile in"),
    ],
)
def test_bad_arguments(arguments, said, here):
    result = cli(*arguments)
    assert (result.status, result.out) == (2, "")
    assert said in result.err


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ("--provider webgpu", 1),
        ("--provider WEBGPU --provider CPUExecutionProvider", 0),
        ("--max-latency 10s", 0),
        ("--max-latency 10us", 1),
        ("--fail-on cpu-fallback", 1),
        ("--fail-on fp16-casts", 0),
    ],
)
def test_check(options, status):
    assert cli("check", FALLBACK, *options.split()).status == status


def test_check_names_the_nodes_and_lets_shape_arithmetic_pass(here):
    failed = cli("check", FALLBACK, "--provider", "webgpu", "--format", "json").json
    assert sorted(failed["checks"][0]["nodes"]) == [f"/layer.{n}/router/Hardmax" for n in range(3)]
    for name, runs in (
        ("harmless", [[node("a", 9, on="CUDA"), node("s", 9, "Shape")]]),
        ("only", [[node("s", 9, "Shape")]]),
        ("none", []),
    ):
        (here / name).write_bytes(as_bytes(events_of(runs)))
    assert [
        cli("check", name, "--provider", "cuda").status for name in ("harmless", "only", "none")
    ] == [0, 1, 1]


@pytest.mark.parametrize("command", ["summary", "compare"])
def test_names_stay_text_in_markdown_and_on_stdout(command, here):
    events = events_of([[node(name, 500, name) for name in HOSTILE_NAMES]] * 2)
    (here / "_x_.json").write_bytes(as_bytes(events))
    page = (
        MarkdownIt("commonmark")
        .enable("table")
        .render(cli(command, "_x_.json", "--format", "markdown", "--top", "20").out)
    )
    assert set(re.findall(r"<(\w+)", page)) <= {
        "p",
        "strong",
        "code",
        "pre",
        "h4",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert all(text in page for text in ("&lt;b&gt;x&lt;/b&gt;", "a|b`c␊d", "_x_.json"))
    assert "\x1b" not in cli(command, "_x_.json", "--top", "20").out


def test_a_gate_does_not_pass_because_a_worse_finding_took_its_place():
    not_loaded = ROOT / "tests/project/facts_version_1.json"
    assert [
        cli("check", not_loaded, "--fail-on", one).status for one in ("all-cpu", "fp16-casts")
    ] == [
        1,
        0,
    ]


def test_a_misspelt_provider_is_a_usage_error():
    assert cli("check", FP32, "--provider", "cdua").status == 2


def test_files_of_different_models_are_not_merged_in_silence():
    assert "mix models" in cli("summary", FP32, FALLBACK).err
    assert cli("summary", FP32, FP32).err == ""


def test_progress_of_a_long_load_goes_to_standard_error(monkeypatch):
    monkeypatch.setattr("ortview.core.streams._QUIET_S", 0)
    result = cli("summary", FALLBACK, "--format", "json")
    progress, suggestion = result.err.splitlines()
    assert progress == f"ortview: reading: {result.json['events']:,} events, 100%"
    assert suggestion == f"ortview: to see the timeline, run: ortview {FALLBACK}"


def test_a_rule_that_cannot_be_evaluated_does_not_pass(here):
    (here / "p.json").write_bytes(as_bytes(events_of([[node("a", 9)]] * 3)))
    result = cli("check", "p.json", "--fail-on", "noisy", "--format", "json")
    (gate,) = result.json["checks"]
    assert (result.status, gate["passed"], gate["evaluated"]) == (1, False, False)
    assert gate["message"] == "Not evaluated: it needs 8 runs of equal shapes"


def test_max_latency_uses_the_unprofiled_time_and_says_so():
    unprofiled_us = ortview.load(FP32).to_dict()["facts"]["unprofiled_median_us"]
    results = [cli("check", FP32, "--max-latency", f"{unprofiled_us + us}us") for us in (-1, 1)]
    assert [result.status for result in results] == [1, 0]
    assert "median without the profiler" in results[0].out
    assert "The median, " in cli("check", FP32, "--max-latency", "1s", "--runs", "0").out


@pytest.mark.parametrize("command", ["", *group.commands])
def test_help_starts_with_an_example_and_fits_a_screen(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = cli(*command.split(), "--help").out.splitlines()
    assert (lines[0], lines[1].split()[0]) == ("Examples:", "ortview")
    assert len(lines) <= 32
    assert max(map(len, lines)) <= 80


def test_a_person_is_told_the_next_command(monkeypatch):
    monkeypatch.setattr("ortview.cli.output.is_terminal", lambda _: True)
    assert cli("check", FP32, "--provider", "cuda").err.endswith(f"ortview summary {FP32}\n")


def test_a_report_takes_three_files_as_one_application(here):
    assert cli("report", "--app", FP32, INT8, FALLBACK, "-o", "r.html").status == 0


@pytest.mark.parametrize("given", [{"runs": "nonsense"}, {"model": "missing.onnx"}])
def test_load_refuses_a_profiles_arguments_for_an_application(given):
    with pytest.raises(ortview.OrtviewError, match="is for one profile"):
        ortview.load(SAMPLES / "ocr", **given)
