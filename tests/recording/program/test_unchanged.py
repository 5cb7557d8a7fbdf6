"""A program behaves under `ortview run` as it does alone, and its recording is never lost."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from programs import profiled_runs, watched, write_program
from support import chain, run_program, warning_ids

import ortview

pytestmark = pytest.mark.slow

SIGTERM_SOON = """
        session = make(); go(session)
        import subprocess; time.sleep(1)
        subprocess.Popen(["sh", "-c", f"sleep 0.5; kill {os.getpid()}"])
"""
# Each has the runs that its one session should have: timed, and with nodes.
PROGRAMS = {
    "mocks": (
        (3, 3),
        """
        from unittest import mock
        real_sleep = time.sleep
        names = "time.sleep builtins.open time.perf_counter_ns os.listdir os.getcwd json.dumps"
        mocks = [mock.patch(name).start() for name in names.split()]
        go(make()); real_sleep(0.7)
        mock.patch.stopall()
        print([one.call_count for one in mocks])
        """,
    ),
    "closes its descriptors": (
        (6, 6),
        """
        session = make(); go(session)
        os.closerange(3, 2048)
        files = [open(f"own{n}.txt", "w") for n in range(12)]
        go(session); time.sleep(0.6); del session
        for file in files:
            file.write("mine"); file.close()
        """,
    ),
    "is near its descriptor limit": (
        (3, None),
        """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        files = []
        try:
            while True: files.append(open(os.devnull))
        except OSError:
            files.pop().close()
        go(make()); time.sleep(0.6)
        print(len(files))
        """,
    ),
    "gets SIGTERM in a native call": (
        (3, 3),
        SIGTERM_SOON + "        import hashlib; hashlib.pbkdf2_hmac('sha1', b'', b'', 2**31 - 1)",
    ),
    "gets SIGTERM while holding the GIL": ((3, None), SIGTERM_SOON + "        sum(range(10**13))"),
    "handles SIGTERM itself": (
        (3, 3),
        SIGTERM_SOON
        + """
        signal.signal(signal.SIGTERM, lambda *_: print("handled"))
        time.sleep(2.8)
        """,
    ),
    "replaces itself": ((3, 3), "s = make(); go(s); os.execvp('echo', ['echo', 'replaced'])"),
    "catches a failed run": (
        (4, 3),
        """
        session = make(); go(session)
        try: session.run(None, {"image": np.ones(3, np.float32)})
        except Exception as error: print(type(error).__name__)
        """,
    ),
}


def own_files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_behaves_as_it_does_alone(tmp_path, name):
    runs, body = PROGRAMS[name]
    (alone := tmp_path / "alone").mkdir()
    (recorded := tmp_path / "recorded").mkdir()
    write_program(alone, body)
    expected = run_program(sys.executable, "app.py", cwd=alone)
    status = expected.status if expected.status >= 0 else 128 - expected.status
    result, app = watched(recorded, body, timeout=120)
    assert "Traceback" not in expected.err
    assert (result.status, result.out) == (status, expected.out)
    assert own_files(recorded) == own_files(alone)
    timed, with_nodes = profiled_runs(app)["mnist"]
    assert (timed, with_nodes and min(with_nodes, runs[1])) == runs
    assert "watcher" not in warning_ids(app)


def start_recording(folder, body):
    write_program(folder, body)
    command = [sys.executable, "-m", "ortview", "run", "-o", "out", "--", sys.executable, "app.py"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, cwd=folder, text=True, start_new_session=True, **pipes)


WAITING = "s = make(); go(s); print(os.getpid(), flush=True); time.sleep(600)"


def test_the_program_ends_when_ortview_is_killed(tmp_path):
    with start_recording(tmp_path, WAITING) as running:
        program = psutil.Process(int(running.stdout.readline()))
        running.kill()
        running.communicate(timeout=60)  # the pipes close only when the program has ended
    with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
        program.wait(2)
    assert not program.is_running() or program.status() == "zombie"


def test_more_ctrl_c_does_not_lose_the_recording(tmp_path):
    with start_recording(tmp_path, WAITING) as running:
        running.stdout.readline()
        running.send_signal(signal.SIGINT)
        assert any("KeyboardInterrupt" in line for line in running.stderr)
        for _ in range(10):
            time.sleep(0.1)
            running.send_signal(signal.SIGINT)
        errors = running.stderr.read()
    assert profiled_runs(ortview.load(tmp_path / "out"))["mnist"][0] == 3
    assert "Open it with: ortview out" in errors


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_name_that_was_taken_meanwhile(tmp_path, force):
    body = "go(make()); os.mkdir('out'); open('out/mnist.json', 'w').write('mine')"
    write_program(tmp_path, body)
    command = [sys.executable, "-m", "ortview", "run", "-o", "out", *force, "--", sys.executable]
    result = run_program(*command, "app.py", cwd=tmp_path)
    assert (result.status, "out-2" in result.err) == (0, True)
    assert (tmp_path / "out/mnist.json").read_text() == "mine"
    assert profiled_runs(ortview.load(tmp_path / "out-2")) == {"mnist": (3, 3)}


def test_after_max_events_runs_are_still_timed(tmp_path):
    _, app = watched(tmp_path, "go(make(), 200)", "--max-events", "300")
    timed, with_nodes = profiled_runs(app)["mnist"]
    assert (timed, with_nodes < 100) == (200, True)


def test_three_million_events_stay_within_the_memory_limit(tmp_path):
    (tmp_path / "chain.onnx").write_bytes(chain([f"t{n}" for n in range(98)]))
    body = """
        import resource
        session, feeds = make("chain.onnx"), {"x": np.ones(4, np.float32)}
        before_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for _ in range(30_000): session.run(None, feeds)
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kb) // 1000)
    """
    result, app = watched(tmp_path, body)
    assert int(result.out) < 300
    assert profiled_runs(app)["chain"][0] == 30_000


def test_waiting_for_the_gil_is_not_the_sessions_time(tmp_path):
    body = """
        import threading
        def spin():
            while True: pass
        options = ort.SessionOptions(); options.intra_op_num_threads = 1
        session = make(options=options)
        sys.setswitchinterval(0.05)
        for _ in range(2): threading.Thread(target=spin, daemon=True).start()
        feeds = {"image": np.ones((32, 1, 28, 28), np.float32)}
        time.sleep(0.2)
        for _ in range(20): session.run(None, feeds)
    """
    _, app = watched(tmp_path, body)
    session = app.sessions().row(0, named=True)
    assert session["median_us"] < app["mnist"].runs()["dur_us"].median() + 10_000
    assert session["gil_wait_us"] > 50_000
    assert "gil-wait" in [finding.id for finding in app.findings()]


def test_a_parent_and_the_start_up_have_function_names(tmp_path):
    body = """
        import subprocess
        def work(seconds):
            end = time.process_time() + seconds
            while time.process_time() < end: pass
        def load_table():
            end = time.process_time() + 0.5
            while time.process_time() < end: pass
        if sys.argv[1:]:
            load_table(); go(make())
        else:
            subprocess.run([sys.executable, "app.py", "child"]); work(0.5)
    """
    document = watched(tmp_path, body)[1].to_dict()
    assert document["host"][0]["function"] == "work"
    assert "load_table" in [row["function"] for row in document["startup_host"][:3]]
    assert document["application"]["cpu_us"] > 1e6


def test_a_native_ort_is_mentioned(tmp_path):
    import onnxruntime

    folder = os.path.join(os.path.dirname(onnxruntime.__file__), "capi")  # noqa: PTH118, PTH120
    body = f"""
        import ctypes, glob
        ctypes.CDLL(glob.glob({folder!r} + "/libonnxruntime.so*")[0])
        go(make()); time.sleep(0.5)
    """
    _, app = watched(tmp_path, body)
    assert warning_ids(app) == ["unseen-sessions"]
    assert "outside-sessions" not in [finding.id for finding in app.findings()]


def test_run_async_is_timed_and_counts_towards_the_limit(tmp_path):
    body = """
        import threading
        options, done = ort.SessionOptions(), threading.Semaphore(0)
        options.intra_op_num_threads = 2
        session, feeds = make(options=options), {"image": np.ones((1, 1, 28, 28), "f")}
        for _ in range(300):
            session.run_async(None, feeds, lambda *_: done.release(), None)
            done.acquire()
    """
    timed, with_nodes = profiled_runs(watched(tmp_path, body, "--max-events", 100)[1])["mnist"]
    assert timed == 300
    assert with_nodes < 30


def test_a_program_may_patch_the_default_options(tmp_path):
    body = """
        capped = ort.SessionOptions()
        capped.intra_op_num_threads = 3
        ort.capi._pybind_state.get_default_session_options = lambda: capped
        print(make().get_session_options().intra_op_num_threads)
    """
    assert watched(tmp_path, body)[0].out == "3\n"
