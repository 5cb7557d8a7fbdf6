"""Real programs under `ortview run` and `watch`."""

import json
import signal
import sys
import threading
import time
import traceback

import numpy as np
import onnx
import onnx_models
import onnxruntime
import pytest
from programs import profiled_runs, watched, write_program
from support import chain, cli, process, warning_ids

import ortview

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("raise ValueError('its own')", 1),
        ("os.kill(os.getpid(), signal.SIGINT); time.sleep(60)", 128 + signal.SIGINT),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)", 128 + signal.SIGTERM),
        ("os._exit(7)", 7),
    ],
)
def test_what_was_recorded_survives_each_way_of_ending(tmp_path, ending, status):
    result, app = watched(tmp_path, f"session = make(); go(session); {ending}")
    assert result.status == status
    assert profiled_runs(app) == {"mnist": (3, 3)}
    assert app.warnings == []


def test_a_killed_process_keeps_its_timings(tmp_path):
    body = """
        session = make(); go(session)
        log = next(entry.path for entry in os.scandir(os.environ["ORTVIEW_WATCH_FOLDER"])
                   if entry.name.endswith(".log"))
        while '"runs"' not in open(log).read(): time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    result, app = watched(tmp_path, body)
    assert (result.status, warning_ids(app)) == (128 + signal.SIGKILL, ["no-nodes"])
    assert app.sessions()["runs"][0] > 0


def test_a_server_is_stopped_after_the_duration(tmp_path):
    result, app = watched(tmp_path, "s = make(); go(s); time.sleep(600)", "--duration", "6s")
    assert (result.status, profiled_runs(app)) == (0, {"mnist": (3, 3)})


def test_threads_children_subclasses_and_bytes(tmp_path):
    body = """
        import multiprocessing, shutil, threading

        class Own(ort.InferenceSession):
            pass

        def in_child(name):
            go(make(shutil.copy("mnist.onnx", name)), 2)

        if __name__ == "__main__":
            options = ort.SessionOptions()
            options.intra_op_num_threads = 1
            shared = make(options=options)
            go(shared, 1)
            for way, target, argument in (
                ("fork", in_child, "forked.onnx"), ("spawn", in_child, "spawned.onnx"),
                ("fork", go, shared),
            ):
                child = multiprocessing.get_context(way).Process(target=target, args=[argument])
                child.start(); child.join()
            threads = [threading.Thread(target=go, args=[shared, 2]) for _ in range(2)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
            go(Own(open("mnist.onnx", "rb").read()), 4)
    """
    result, app = watched(tmp_path, body)
    runs = profiled_runs(app)
    assert (result.status, app.warnings) == (0, [])
    assert [runs.pop(name) for name in ("mnist", "mnist-2", "forked", "spawned")] == [
        (5, 5),
        (3, 3),
        (2, 2),
        (2, 2),
    ]
    assert list(runs.values()) == [(4, 4)]
    assert app.sessions()["pid"].n_unique() == 4


def test_the_program_behaves_as_before(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("MINE = 1")
    body = """
        import json, sitecustomize, threading, weakref
        options = ort.SessionOptions()
        session = make(options=options); go(session)
        gone = weakref.ref(session); unasked = session.end_profiling(); del session
        own = ort.SessionOptions()
        own.enable_profiling, own.profile_file_prefix = True, "own"
        second = make(options=own); go(second, 2)
        path = second.end_profiling()
        print(json.dumps([
            sys.argv[1:], sys.stdin.read(), sitecustomize.MINE, options.enable_profiling, unasked,
            gone() is None, signal.getsignal(signal.SIGTERM) == signal.SIG_DFL,
            threading.active_count(), path[:4], open(path).read().count("model_run"),
            "ortview" in sys.modules,
        ]))
        os.remove(path)
    """
    result, app = watched(
        tmp_path,
        body,
        arguments=["-o", "a b"],
        input=b"typed",
        environment={"PYTHONPATH": str(tmp_path / "site")},
    )
    assert result.json == [["-o", "a b"], "typed", 1, False, "", True, True, 1, "own_", 2, False]
    assert profiled_runs(app) == {"mnist": (3, 3), "mnist-2": (2, 2)}


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    body = """
        def prepare():
            time.sleep(0.05)

        session = ort.InferenceSession(
            "mnist.onnx", providers=["CUDAExecutionProvider", "CPUExecutionProvider"]
        )
        brackets = []
        for _ in range(10):
            prepare()
            before = time.time_ns(); go(session, 1); brackets.append((before, time.time_ns()))
        print(list(map(list, brackets)))
    """
    folder = tmp_path_factory.mktemp("pipeline")
    return folder, *watched(folder, body, "--keep-inputs")


def test_each_run_lies_in_the_programs_own_bracket(pipeline):
    folder, result, app = pipeline
    stored = json.loads((folder / "out/application.json").read_text())
    brackets_us = (np.array(result.json) - stored["started_unix_ns"]) / 1000
    of_ort = app["mnist"].runs()
    for runs, offset_us in ((app.runs(), 0), (of_ort, stored["sessions"][0]["offset_us"])):
        start_us = runs["start_us"].to_numpy() + offset_us
        assert np.all(start_us >= brackets_us[:, 0] - 200)
        assert np.all(start_us + runs["dur_us"].to_numpy() <= brackets_us[:, 1] + 200)


def test_time_outside_goes_to_the_programs_function(pipeline):
    _, result, app = pipeline
    assert app.host().row(0)[:2] == ("prepare", "app.py")
    assert "outside-sessions" in [finding.id for finding in app.findings()]
    assert "of which prepare takes the most" in " ".join(result.err.split())


def test_a_session_is_an_ordinary_profile_with_metadata(pipeline):
    folder, _, _ = pipeline
    assert ortview.load(folder / "out/mnist.json").findings()[0].id == "provider-not-loaded"
    assert all(str(folder) not in path.read_text() for path in (folder / "out").glob("*.json"))
    assert len(list((folder / "out/mnist.inputs").glob("*.npz"))) == 10
    assert [array.shape for array in np.load(folder / "out/mnist.npz").values()] == [(1, 1, 28, 28)]


def test_a_list_is_kept_in_the_type_that_the_model_takes(here):
    model = chain(["t"], "Abs", onnx.TensorProto.INT32)
    with ortview.watch("out", keep_inputs=True):
        onnxruntime.InferenceSession(model).run(None, {"x": [1, -2]})
    assert np.load(next((here / "out").glob("*.npz")))["x"].dtype == np.int32


def test_without_a_session_it_says_why(tmp_path):
    write_program(tmp_path, "go(make()); sys.exit(3)")
    result = process("run", "-o", "out", "--", sys.executable, "-I", "app.py", cwd=tmp_path)
    assert result.status == 3
    assert "no ONNX Runtime session was seen" in result.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["app.py", "mnist.onnx"]


def test_it_will_not_write_among_other_files(here):
    (here / "notes.txt").write_text("mine")
    assert "Will not write into" in cli("run", "-o", ".", "--", "true").err
    assert "Did you mean `python app.py`" in cli("run", "-o", "out", "--", "app.py").err


def test_a_real_library_on_python_3_9_without_ortview(tmp_path, envs):
    command = [envs / "library/bin/python", "-c", "import magika; m = magika.Magika()\n"]
    command[-1] += "for _ in range(3): print(m.identify_bytes(b'def f():\\n  pass\\n' * 9).ok)"
    result = process("run", "-o", "out", "--", *command, cwd=tmp_path)
    assert (result.status, result.out.split()) == (0, ["True"] * 3)
    assert "Most time: model" in result.err
    assert profiled_runs(ortview.load(tmp_path / "out")) == {"model": (3, 3)}


def _mnist(folder):
    (folder / "mnist.onnx").write_bytes(onnx_models.mnist_cnn())
    session = onnxruntime.InferenceSession(str(folder / "mnist.onnx"))
    feeds = {session.get_inputs()[0].name: np.ones((1, 1, 28, 28), np.float32)}
    return lambda: session.run(None, feeds)


def test_watch(tmp_path):
    earlier, run_before = _mnist(tmp_path), onnxruntime.InferenceSession.run
    with pytest.raises(ZeroDivisionError), ortview.watch() as app:
        earlier()
        later = _mnist(tmp_path)
        later(), later(), 1 / 0
    assert profiled_runs(app) == {"mnist": (1, 1), "mnist-2": (2, 2)}
    assert onnxruntime.InferenceSession.run is run_before
    assert len(later()) == 1


@pytest.fixture
def shell(tmp_path):
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance(user_ns={"mnist": lambda: _mnist(tmp_path)})
    ortview.load_ipython_extension(shell)
    yield shell
    InteractiveShell.clear_instance()


def test_the_cell_magic_awaits_and_shows_the_last_value(shell, tmp_path):
    cell = f"%%ortview app -o {tmp_path / 'kept'}\nimport asyncio\nrun = mnist()\nrun()\n"
    assert shell.run_cell(f"{cell}await asyncio.sleep(0)\n6 * 7").result == 42
    assert profiled_runs(shell.user_ns["app"]) == {"mnist": (1, 1)}
    assert "<svg" in shell.user_ns["app"]._repr_mimebundle_()["text/html"]
    assert (tmp_path / "kept/application.json").is_file()


def test_an_error_in_a_watched_cell_has_its_own_line_number(shell):
    error = shell.run_cell("%%ortview app\nmnist()()\n1 / 0").error_in_exec
    assert traceback.extract_tb(error.__traceback__)[-1].lineno == 3
    assert profiled_runs(shell.user_ns["app"]) == {"mnist": (1, 1)}


def test_the_cell_magic_shows_no_line_of_its_own_and_works_with_time(shell, capsys):
    shell.run_cell("%%ortview app\n1 / 0")
    assert "import" not in capsys.readouterr().out
    for cell in ("%%ortview app\n%%time\n", "%%time\n%%ortview app\n"):
        assert shell.run_cell(f"{cell}mnist()()").success
        assert "Wall time" in capsys.readouterr().out
        assert profiled_runs(shell.user_ns.pop("app")) == {"mnist": (1, 1)}
    assert not shell.run_cell("%%ortview --max-inputs 0\nhas_run = True").success
    assert "has_run" not in shell.user_ns


def test_a_thread_has_the_same_number_in_the_program_and_in_its_session(tmp_path):
    body = """
        import threading
        session, other, turn = make(), make(), threading.Barrier(2)
        go(other, 1)

        def call(runs):
            turn.wait()
            go(session, runs)
            turn.wait()

        threads = [threading.Thread(target=call, args=[runs]) for runs in (2, 5)]
        for thread in threads:
            thread.start()
    """
    app = watched(tmp_path, body)[1]
    runs = app.runs().filter(session="mnist")
    in_the_session = app["mnist"].select("all").calls().unique("run")
    assert sorted(runs["thread"].unique()) == [1, 2]
    assert sorted(in_the_session["thread"]) == sorted(runs["thread"])


def test_the_cell_magic_blames_neither_the_notebooks_threads_nor_its_traceback(shell, monkeypatch):
    def heartbeat():
        while not has_ended.is_set():
            time.sleep(0.002)

    def format_slowly(*_, **__):
        time.sleep(0.3)

    has_ended = threading.Event()
    threading.Thread(target=heartbeat).start()
    monkeypatch.setattr(shell, "showtraceback", format_slowly)
    shell.run_cell("%%ortview app\nimport threading\nmnist()()\nthreading.Event().wait(0.3)\n1 / 0")
    has_ended.set()
    blamed = {place["function"] for place in shell.user_ns["app"].to_dict()["host"]}
    assert "<module>" in blamed
    assert not [name for name in blamed if name.endswith(("heartbeat", "format_slowly"))]


def test_a_run_is_placed_at_its_nodes_when_the_wait_came_first(tmp_path):
    body = """
        import threading
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()

        class SlowFeeds(dict):
            def keys(self):
                time.sleep(0.1)  # to the watcher, this is like a wait for the GIL
                return super().keys()

        session, image = make(), np.ones((1, 1, 28, 28), np.float32)
        time.sleep(0.1)
        for kind in (dict, SlowFeeds, dict):
            session.run(None, kind({session.get_inputs()[0].name: image}))
    """
    app = watched(tmp_path, body)[1]
    offsets_us = app.runs()["start_us"] - app["mnist"].runs()["start_us"]
    assert offsets_us.max() - offsets_us.min() < 50_000
