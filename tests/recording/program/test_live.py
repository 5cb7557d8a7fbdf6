"""A service that is read while it is recorded, sampled, thinned, killed or cut off."""

import asyncio
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import msgspec
import psutil
import pytest
import slow_models
from driving import drive, text_of
from programs import profiled_runs, watched, write_program
from support import chain, cli, finding, process, warning_ids

import ortview
from ortview.core.manifest import RECORD_FILES, Manifest

pytestmark = pytest.mark.slow

SERVICE = """
import multiprocessing
def serve():
    options = ort.SessionOptions(); options.intra_op_num_threads = 1
    session = make("scorer.onnx", options)
    print(os.getpid(), flush=True)
    for run in range(10**9):
        rows = int(sys.argv[1]) if run % 25 == 7 else 16
        session.run(None, {"x": np.ones((rows, 256), np.float32)})
        time.sleep(0.005)
if sys.argv[2:]:
    multiprocessing.get_context("fork").Process(target=serve, daemon=True).start()
serve()
"""


def wait_until(find, limit_s=90):
    deadline_s = time.monotonic() + limit_s
    while not (found := find()):
        assert time.monotonic() < deadline_s
        time.sleep(0.1)
    return found


@contextmanager
def serving(folder, *arguments, options=("--max-events", "200"), **settings):
    write_program(folder, SERVICE)
    (folder / "scorer.onnx").write_bytes(slow_models.row_scorer())
    command = [sys.executable, "-m", "ortview", "run", "-o", "out", *options, "--", sys.executable]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(
        [*command, "app.py", *arguments], cwd=folder, text=True, **pipes, **settings
    ) as running:
        try:
            assert "to watch this live, run in another terminal" in running.stderr.readline()
            yield running
        finally:
            running.terminate()
            running.communicate(timeout=60)


def with_runs(folder, count):
    def enough():
        app = ortview.load(folder)
        assert set(warning_ids(app)) <= {"no-nodes"}
        return app.sessions()["runs"].sum() >= count and not app.warnings and app

    return wait_until(enough)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """What was seen of a service with two workers while it ran, and the folder afterwards."""
    folder, seen = tmp_path_factory.mktemp("service"), {}

    def until(text):
        async def step(pilot):
            for _ in range(600):
                if text(text_of(pilot.app)):
                    return
                await asyncio.sleep(0.1)

        return step

    async def stay(_):
        await asyncio.sleep(1.5)

    with serving(folder, "2048", "two workers"):
        seen["app"] = with_runs(folder / "out", 1500)
        seen["check"] = cli("check", folder / "out", "--fail-on", "tail-latency")
        first = []
        moved = until(lambda text: first.append(text) or text != first[0])
        seen["screens"] = drive(
            [folder / "out"], [], moved, ["p"], stay, stay, ["3"], ["enter"], size=(100, 30)
        )
    return folder / "out", seen


def test_a_snapshot_of_a_running_service_names_the_cause_of_its_tail(stopped):
    folder, seen = stopped
    app = seen["app"]
    assert app.to_dict()["application"]["is_live"]
    assert app.sessions()["pid"].n_unique() == 2
    assert "have inputs 128× as large" in finding(app, "tail-latency").title
    assert seen["check"].status == 1
    after = ortview.load(folder)
    assert (after.to_dict()["application"]["is_live"], after.warnings) == (False, [])
    assert "wall time" not in str(after)
    assert "tune --save tuned --" not in str(after)


def test_the_terminal_follows_pauses_and_opens_a_slow_run(stopped):
    first, moved, _, paused, still, slowest, opened = stopped[1]["screens"]
    assert "● live" in first
    assert "RSS" in first
    assert first != moved
    assert (paused == still, "PAUSED" in paused) == (True, True)
    assert "524,288" in slowest
    assert "2048" in opened.replace(",", "")
    assert " only" in opened.splitlines()[0]  # its figures are not those of the typical run


def test_sampled_runs_lie_within_their_calls_and_include_the_rare_size(stopped):
    app = ortview.load(stopped[0])
    stored = json.loads((stopped[0] / "application.json").read_text())["sessions"][0]
    calls = app.runs().filter(session=stored["name"]).drop_nulls("profile_run")
    runs = app[stored["name"]].runs()
    assert len(calls) == len(runs) < stored["run_count"] / 4
    start_us = runs["start_us"][calls["profile_run"]] + stored["offset_us"]
    assert (start_us >= calls["start_us"] - 200).all()
    assert (runs["dur_us"][calls["profile_run"]] <= calls["dur_us"] + 1).all()
    assert set(calls.filter(calls["run"] > 100)["input_size"]) == {16 * 256, 2048 * 256}
    json.loads((stopped[0] / stored["file"]).read_text())


def test_a_fix_of_the_tail_leads_the_comparison(stopped, tmp_path):
    with serving(tmp_path, "16"):
        with_runs(tmp_path / "out", 500)
    assert ortview.compare(stopped[0], tmp_path / "out").verdict == "faster"
    first_line = cli("compare", stopped[0], tmp_path / "out").out.splitlines()[0]
    assert first_line.startswith("B's p99 is")
    assert cli("compare", tmp_path / "out", stopped[0], "--fail-above", "50%").status == 1


def test_every_output_of_a_service(stopped, here):
    for command in (
        "report -o r.html",
        "export -o t.perfetto.json",
        "export -o r.csv --table runs",
    ):
        name, *options = command.split()
        assert cli(name, stopped[0], *options).status == 0
    assert "Resident memory" in (here / "r.html").read_text()
    assert cli("compare", stopped[0], stopped[0], "-o", "c.html", "--format", "json").json[
        "service"
    ]
    assert "<svg" in ortview.load(stopped[0])._repr_mimebundle_()["text/html"]


def test_a_folder_that_has_only_just_been_claimed(here):
    stored = Manifest(2, "server", 10, time.time_ns(), is_live=True)
    (here / "application.json").write_bytes(msgspec.json.encode(stored))
    for kind in RECORD_FILES:
        (here / kind.name).touch()
    for screen in drive([here], *([str(tab)] for tab in range(1, 7))):
        assert "live, waiting for the first run" in screen


def test_a_folder_that_was_cut_off_at_random_bytes(stopped, tmp_path):
    rng, whole = random.Random(0), ortview.load(stopped[0]).sessions()["runs"].sum()
    for number in range(20):
        copy = shutil.copytree(stopped[0], tmp_path / str(number))
        cut = sorted(copy.iterdir())[number % len(list(copy.iterdir()))]
        os.truncate(cut, rng.randrange(cut.stat().st_size * 9 // 10))
        app = ortview.load(copy)
        assert str(app)
        assert app.warnings or cut.name in ("memory.bin", "samples.bin")
        if cut.name != "application.json":
            assert ("lost-runs" in warning_ids(app)) == (app.sessions()["runs"].sum() < whole)


def test_killing_the_service_loses_at_most_two_seconds(tmp_path):
    with serving(tmp_path, "16", options=()) as running:
        with_runs(tmp_path / "out", 600)
        os.kill(int(running.stdout.readline()), signal.SIGKILL)
        running.wait(60)
    app = ortview.load(tmp_path / "out")
    last_us = app.runs().drop_nulls("profile_run")["start_us"].max()
    assert app.to_dict()["application"]["wall_us"] - last_us < 2e6


def test_a_disk_that_refuses_more_stops_the_recording_and_not_the_service(tmp_path):
    with serving(tmp_path, "16") as running:
        service = psutil.Process(int(running.stdout.readline()))
        psutil.Process(running.pid).rlimit(psutil.RLIMIT_FSIZE, (1, 1))
        assert any("the recording has stopped (File too large)" in line for line in running.stderr)
        used_s = service.cpu_times().user
        wait_until(lambda: service.cpu_times().user > used_s + 0.05)
    assert ortview.load(tmp_path / "out").sessions()["runs"][0] > 0


def test_past_the_size_limit_counts_and_the_slowest_run_stay(tmp_path):
    (tmp_path / "chain.onnx").write_bytes(chain([f"t{n}" for n in range(20)]))
    body = """
        session, feeds = make("chain.onnx"), {"x": np.ones(4, np.float32)}
        for run in range(60_000):
            session.run(None, feeds)
            if run == 0: time.sleep(3)
    """
    _, app = watched(tmp_path, body, "--max-size", "3")
    assert sum(path.stat().st_size for path in (tmp_path / "out").iterdir()) < 3e6
    timed, with_nodes = profiled_runs(app)["chain"]
    assert (timed, app.runs()["weight"].sum(), app.warnings) == (60_000, 60_000, [])
    assert len(app.runs()) < 10_000
    assert 10 < with_nodes < 1000


def test_the_programs_own_run_options_keep_working(tmp_path):
    body = """
        import threading
        session, options = make(), ort.RunOptions()
        go(session); time.sleep(3)
        feeds = {"image": np.ones((1, 1, 28, 28), "f")}
        for _ in range(4): session.run(None, feeds, options)
        options.terminate = True
        try:
            session.run(None, feeds, run_options=options)
        except Exception as error:
            print("terminate" in str(error))
    """
    result, app = watched(tmp_path, body)
    assert (result.out, profiled_runs(app)["mnist"][0]) == ("True\n", 8)
    assert app["mnist"].runs()["calls"].gt(0).sum() == 7
    assert not list(tmp_path.glob("*.json"))


def test_an_old_ort_only_times_its_later_runs_and_says_so(tmp_path, envs):
    write_program(tmp_path, "go(make(), 3000)")
    command = ["--max-events", "100", "--", envs / "oldest/bin/python", "app.py"]
    said = " ".join(process("run", "-o", "out", *command, cwd=tmp_path).err.split())
    assert "all 3,000 runs were timed" in said
    assert "only from version 1.25" in said
