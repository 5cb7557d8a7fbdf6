"""What is said of an application."""

import json

import polars as pl
import pytest
from browsers import ChromiumTab
from built_applications import write_application
from driving import cursor_line, drive
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES, as_bytes, cli, events_of, node, warning_ids

import ortview
from ortview.analysis.application.application import App, Session
from ortview.analysis.application.lanes import of_the_program
from ortview.analysis.application.records import plain_runs
from ortview.analysis.application.wall_time import wall_time
from ortview.render import palette


@pytest.fixture
def folder(tmp_path):
    return write_application(tmp_path / "app")


def test_overlapping_runs_count_once(folder):
    document = cli("summary", folder, "--format", "json").json
    times = document["application"]
    assert [times[f"{part}_us"] for part in ("startup", "in_runs", "outside")] == [
        10_000,
        6 * 1498,
        120_000 - 6 * 1498,
    ]
    detect = document["sessions"][0]
    assert (detect["name"], detect["runs"], detect["total_us"]) == ("detect", 6, 6000)
    assert detect["share"] == pytest.approx(6 * 750 / 130_000)
    assert document["host"][0] == {
        "function": "resize",
        "file": "app.py",
        "line": 7,
        "us": pytest.approx(times["outside_us"] * 5 / 6),
    }
    assert [(one["id"], one["cost_us"]) for one in document["findings"]] == [
        ("outside-sessions", times["outside_us"])
    ]


_COLUMNS = dict.fromkeys(("start_us", "dur_us", "thread"), pl.Int64)
_span = st.tuples(st.integers(-5, 120), st.integers(0, 40))


@given(st.lists(st.tuples(st.none() | _span, st.lists(_span, max_size=5)), max_size=14))
def test_the_parts_add_up(spans):
    sessions = [
        Session(
            f"s{n}",
            None,
            None,
            0,
            plain_runs(pl.DataFrame([(*run, 0) for run in sorted(runs)], _COLUMNS, orient="row")),
            created,
            "",
        )
        for n, (created, runs) in enumerate(spans)
    ]
    app = App("app", 100, sessions, [], [])
    spent = wall_time(app)
    in_a_run = {us for _, runs in spans for at, length in runs for us in range(at, at + length)}
    assert spent.in_runs_us == len(in_a_run & set(range(100)))
    assert spent.startup_us + spent.in_runs_us + spent.outside_us == 100
    assert sum(spent.by_session_us) == pytest.approx(spent.in_runs_us)
    own = of_the_program(app)
    assert (own.end_us - own.start_us).sum() == 100 - spent.in_runs_us


def test_a_process_that_only_waits_gets_no_blame(folder):
    stored = json.loads((folder / "application.json").read_text())
    stored["places"].append({"function": "join", "file": "main.py", "line": 1, "is_waiting": True})
    stored["samples"] += [
        [start_us, length_us, 2, 1] for start_us, length_us, *_ in stored["samples"]
    ]
    (folder / "application.json").write_text(json.dumps(stored))
    assert ortview.load(folder).host()["function"].to_list() == ["resize", "<b>save"]


def test_overlapping_runs_are_set_beside_their_part_of_the_wall_time(folder):
    said = " ".join(cli("summary", folder).out.split())
    assert "6.00 ms in 6 runs, which overlap and so take 4.50 ms of the wall time" in said


def test_the_program_is_not_blamed_for_the_time_that_profiling_took(tmp_path):
    folder = write_application(tmp_path / "app", save_us=900_000)
    manifest = folder / "application.json"
    assert "outside-sessions" in [found.id for found in ortview.load(folder).findings()]
    text = manifest.read_text().replace("<b>save", "(profiling)").replace("resize", "(profiling)")
    manifest.write_text(text)
    assert "outside-sessions" not in [found.id for found in ortview.load(folder).findings()]


def test_a_model_that_is_loaded_again_and_again(tmp_path):
    found = ortview.load(write_application(tmp_path / "app", loads=5)).findings()
    assert {one.id: one.cost_us for one in found}["session-churn"] == 3 * 9000
    said = " ".join(cli("summary", tmp_path / "app").out.split())
    assert "again-1 (4 sessions)" in said
    assert "Create each session once" in said


@pytest.mark.parametrize("content", [None, b"", b"\0garbage"])
@pytest.mark.parametrize(
    ("file", "warning"), [("read", "no-nodes"), ("application", "no-manifest")]
)
def test_a_damaged_folder_opens_with_a_warning(folder, file, warning, content):
    (folder / f"{file}.json").unlink()
    if content is not None:
        (folder / f"{file}.json").write_bytes(content)
    app = ortview.load(folder)
    if file == "application" and content is None:
        warning = "no-clock"  # these profiles do not say that they had one
    assert warning in warning_ids(app)
    assert app.sessions()["runs"].to_list() == [6, 6]


def test_plain_files_go_on_one_clock_by_their_names(here):
    for name, at in (("a", "10-00-00_000"), ("b", "10-00-02_500")):
        events = events_of([[node(name, 100)]] * 2)
        (here / f"{name}_2026-01-01_{at}.json").write_bytes(as_bytes(events))
    files = sorted(here.iterdir())
    assert "use --app" in cli("summary", *files).err
    assert "to within 1.00 ms" in cli("summary", "--app", *files).out
    runs = ortview.load(here).runs().filter(run=0)
    assert runs["start_us"].to_list() == [110, 2_500_110]


def test_check_gates_every_session(folder):
    assert cli("check", folder, "--max-latency", "2ms").status == 0
    gates = cli("check", folder, "--max-latency", "999us", "--format", "json")
    assert gates.status == 1
    assert [(g["session"], g["passed"]) for g in gates.json["checks"] if "999" in g["message"]] == [
        ("detect", False),
        ("read", True),
    ]
    assert cli("check", folder, "--fail-on", "outside-sessions").status == 1


def test_exports_are_on_one_clock(folder, here):
    for table in ("sessions", "calls", "host"):
        assert cli("export", folder, "-o", "t.csv", "--table", table).status == 0
    assert cli("export", folder, "-o", "t.parquet").status == 0
    calls = pl.read_parquet("t.parquet").filter(run=1)
    assert calls.select("session", "start_us").rows() == [("detect", 30_000), ("read", 30_500)]
    cli("export", folder, "-o", "t.json")
    events = json.loads((here / "t.json").read_text())["traceEvents"]
    assert min(event["ts"] for event in events if event["name"] == "/read/Conv") == 10_500


def test_the_cursor_starts_on_the_first_finding_and_survives_a_resize():
    async def resize(pilot):
        await pilot.resize_terminal(80, 45)

    first, moved, resized = drive([SAMPLES / "ocr"], ["6"], ["down"] * 2, resize, size=(160, 45))
    assert "The idle threads" in cursor_line(first)
    assert "det_infer" in cursor_line(moved)
    assert "det_infer" in cursor_line(resized)


def test_the_terminal_steps_through_a_sessions_runs_and_opens_one(folder):
    first, stepped, opened, back = drive(
        [folder], [], ["/", *"read", "enter", "]", "]"], ["enter"], ["escape"]
    )
    assert "Most time: detect" in first
    assert "run 1   998 µs   at 30.5 ms   in read" in stepped
    assert "read.json" in opened
    assert "run 1," in opened
    assert "read" in cursor_line(back)


def test_the_browser_opens_a_session_and_comes_back(folder, browser, tmp_path):
    tab = ChromiumTab(browser)
    tab.open(ortview.load(folder).save_html(tmp_path / "app.html").as_uri())
    assert tab.window_us() == (0, 130_000)
    tab.click(".ov-body .ov-row", "read")
    tab.until_text("header", "/read/Conv")
    tab.click(".ov-back")
    tab.click("[role=tab]", "Functions")
    tab.until_text(".ov-body", "<b>save")
    assert tab.errors == []


def test_a_model_that_was_swapped_for_another_is_paired_with_it(folder, tmp_path):
    manifest = write_application(tmp_path / "b") / "application.json"
    manifest.write_text(manifest.read_text().replace('"name":"detect"', '"name":"fast"'))
    sessions = cli("compare", folder, manifest.parent, "--format", "json").json["sessions"]
    assert {one["name"]: one["comparison"]["verdict"] for one in sessions} == {
        "detect → fast": "same",
        "read": "same",
    }


def test_start_up_has_its_own_colour_in_the_notebooks_figure(folder):
    program = ortview.load(folder).plot().data[0]
    assert program.marker.color[:2] == (palette.STARTUP, palette.PROGRAM)


def test_a_session_answers_to_the_short_name_in_the_legend():
    app = ortview.load(SAMPLES / "ocr")
    assert app["PP-OCRv4_rec"].nodes().equals(app["ch_PP-OCRv4_rec_infer"].nodes())


def test_a_thread_has_one_number_in_all_of_a_programs_plain_files(here):
    for name, at, ids in (("a", "000", (70, 90)), ("b", "500", (80, 90))):
        events = [
            one | {"tid": tid, "ts": one["ts"] + 10 * place}
            for place, tid in enumerate(ids)
            for one in events_of([[node(f"on {tid}", 900)]])[place:]
        ]
        (here / f"{name}_2026-01-01_10-00-00_{at}.json").write_bytes(as_bytes(events))
    app = ortview.load(here)
    assert app.runs().sort("start_us")["thread"].to_list() == [0, 1, 2, 1]
    assert dict(app["b"].select("all").calls()["name", "thread"].rows()) == {"on 80": 2, "on 90": 1}
