"""Two recordings of a program, in every frontend."""

import json
import re

import pytest
from browsers import ChromiumTab
from built_applications import write_application
from driving import click_on, drive
from support import FALLBACK, cli

import ortview


@pytest.fixture
def before(tmp_path):
    return write_application(tmp_path / "before")


@pytest.fixture
def slower(tmp_path):
    """Its function `save` takes a second longer."""
    return write_application(tmp_path / "after", save_us=1_000_000)


def test_slower_python_fails_the_gate_and_is_named(before, slower):
    result = cli("compare", before, slower, "--fail-above", "5%")
    assert (result.status, "wall time measured 8.69× slower" in result.err) == (1, True)
    assert result.out.startswith("B is 8.69× slower than A   wall time 130 ms → 1.13 s")
    assert "clear changes are in the function <b>save (+1.09 s)" in result.out
    assert cli("compare", slower, before, "--fail-above", "5%").status == 0


def test_the_document(before, slower):
    comparison = ortview.compare(before, ortview.load(slower))
    document = comparison.to_dict()
    assert (document["verdict"], document["wall_ratio"]) == ("slower", pytest.approx(1130 / 130))
    assert document["host"][0]["function"] == "<b>save"
    assert comparison.parts()["a_us", "b_us"].sum().row(0) == pytest.approx((130_000, 1_130_000))
    assert comparison["detect"].verdict == "same"
    assert "<svg" in comparison._repr_mimebundle_()["text/html"]


def test_a_small_change_in_one_recording_is_unclear(before, tmp_path):
    after = write_application(tmp_path / "after", save_us=20_000)
    assert ortview.compare(before, after).verdict == "unclear"
    gates = "--fail-above", "5%"
    assert cli("compare", before, after, *gates).status == 3
    assert cli("compare", before, after, *gates, "--fail-unclear").status == 1


@pytest.mark.parametrize(
    ("ending", "verdict", "status"),
    [({"exit_status": 1}, "unclear", 1), ({"was_stopped": True}, "same", 0)],
)
def test_a_program_that_ended_early_is_not_faster(slower, tmp_path, ending, verdict, status):
    short = write_application(tmp_path / "short", **ending)
    result = cli("compare", slower, short, "--fail-above", "5%", "--format", "json")
    assert (result.json["verdict"], result.status) == (verdict, status)


def test_a_slower_session_fails_the_gate_although_the_wall_time_is_the_same(before, tmp_path):
    after = write_application(tmp_path / "after", 3000)
    (after / "detect.json").write_text((after / "detect.json").read_text().replace("Conv", "Gemm"))
    result = cli("compare", before, after, "--fail-above", "5%")
    assert (result.status, "detect: B measured 3.00× slower" in result.err) == (1, True)
    assert re.search(r"detect .* slower: 1.00 ms → 3.00 ms", result.out)


@pytest.mark.parametrize("command", [["report"], ["report", "--app"], ["compare"]])
def test_a_report_compares_and_never_merges(before, slower, tmp_path, command):
    assert cli(*command, before, slower, "-o", tmp_path / "r.html").status == 0
    assert "B is 8.69× slower than A" in (tmp_path / "r.html").read_text()


def test_an_application_is_not_mixed_with_a_profile(before):
    assert "compared with one other application" in cli("compare", before, FALLBACK).err


def test_the_terminal_opens_a_sessions_comparison(before, slower):
    first, session, _, swapped = drive(
        [before, slower], [], click_on("detect  ", 1), ["A"], ["escape", "x"], size=(100, 36)
    )
    assert ("B is 8.69× slower" in first, "B is 8.69× faster" in swapped) == (True, True)
    assert re.search(r"▶.* detect +\S+ ms +\S+ ms", session)
    (opened,) = drive([before, slower], ["down", "enter"], size=(100, 36))
    assert "B is as fast as A" in opened


def test_the_browser_opens_a_sessions_comparison(before, slower, browser, tmp_path):
    tab = ChromiumTab(browser)
    tab.open(ortview.compare(before, slower).save_html(tmp_path / "r.html").as_uri())
    assert tab.window_us() == (0, 1_130_000)
    tab.click(".ov-body .ov-row", "read")
    tab.until_text(".ov-body", "Conv")
    assert tab.errors == []


def test_findings_are_the_same_in_python_and_in_the_json():
    app = ortview.load(FALLBACK.parent / "ocr")
    listed = [
        (finding["session"], finding["id"])
        for finding in json.loads(json.dumps(app.to_dict()))["findings"]
    ]
    assert [(finding.session, finding.id) for finding in app.findings()] == listed
    assert any(session for session, _ in listed)
