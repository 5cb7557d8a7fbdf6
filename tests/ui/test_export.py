import csv
import json
import shutil
from collections import defaultdict

import polars as pl
import pytest
from support import FALLBACK, FP32, HOSTILE_NAMES, ROOT, SAMPLES, cli, hostile_profile

import ortview
from ortview.ui.export import tabular
from ortview.views.profile.document import EXPORTS


@pytest.mark.parametrize("table", sorted(EXPORTS.keys() - {"sources"}))
def test_tables_are_those_of_python_with_the_files_name(table, here):
    for target in ("x.parquet", "x.csv"):
        assert cli("export", FALLBACK, "-o", target, "--table", table).status == 0
    written = pl.read_parquet("x.parquet")
    assert written["file"].unique().to_list() == [FALLBACK.name]
    assert written.drop("file").equals(getattr(ortview.load(FALLBACK), table)())
    assert pl.read_csv("x.csv").shape == written.shape


@pytest.mark.parametrize("table", EXPORTS)
def test_every_column_is_in_the_manual(table):
    manual = (ROOT / "docs/data.md").read_text("utf-8")
    assert [
        column
        for column in ortview.load(FP32)._subject.table(table).columns
        if f"`{column}`" not in manual
    ] == []


def test_a_formula_stays_text_in_csv(here):
    (here / "x.json").write_bytes(hostile_profile())
    cli("export", "x.json", "-o", "x.csv", "--table", "nodes")
    with (here / "x.csv").open(encoding="utf-8", newline="") as file:
        assert {row["name"] for row in csv.DictReader(file)} == {*HOSTILE_NAMES, "'=cmd()"} - {
            "=cmd()"
        }


@pytest.mark.parametrize("sample", [FALLBACK, SAMPLES / "loop.json"])
def test_perfetto_has_a_track_for_each_provider_and_slices_that_nest(sample, here):
    cli("export", sample, "-o", "x.perfetto.json", "--runs", "4:6")
    events, p = (
        json.loads((here / "x.perfetto.json").read_bytes())["traceEvents"],
        ortview.load(sample, runs="4:6"),
    )
    tracks = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = defaultdict(list)
    for e in (e for e in events if e["ph"] == "X"):
        slices[tracks[e["tid"]]].append((e["ts"], e["ts"] + e["dur"]))
    assert len(slices["runs"]) == 2
    for provider, calls in p.providers().select("provider", "calls").rows():
        assert len(slices[provider.removesuffix("ExecutionProvider")]) == calls
    assert not [
        (a, b) for own in slices.values() for a in own for b in own if a[0] < b[0] < a[1] < b[1]
    ]


@pytest.mark.parametrize("command", ["export", "report"])
def test_the_input_is_never_overwritten(command, here):
    shutil.copy(FALLBACK, "x.json")
    assert "it is an input" in cli(command, "x.json", "-o", here / "x.json").err
    assert (here / "x.json").read_bytes() == FALLBACK.read_bytes()


def test_a_failed_write_leaves_the_old_file(here, monkeypatch):
    def fail(rows, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (here / "x.csv").write_text("file,run,phase,selected")
    monkeypatch.setattr(tabular, "write_csv", fail)
    assert "No space left" in cli("export", FP32, "-o", "x.csv").err
    assert {path.name: path.read_text() for path in here.iterdir()} == {
        "x.csv": "file,run,phase,selected"
    }


def test_every_export_replaces_an_earlier_one(here):
    tables = [(FALLBACK, name) for name in EXPORTS]
    tables += [
        (ROOT / "tests/project/application_version_1", name)
        for name in ("sessions", "runs", "host", "ops")
    ]
    assert {
        cli("export", source, "-o", "x.csv", "--table", name).status for source, name in tables
    } == {0}


def test_a_file_of_another_kind_is_replaced_only_by_force(here):
    (here / "notes").write_text("thesis")
    assert cli("export", FALLBACK, "-o", "notes", "--to", "csv").status == 2
    assert (here / "notes").read_text() == "thesis"
    assert cli("export", FALLBACK, "-o", "notes", "--to", "csv", "--force").status == 0
