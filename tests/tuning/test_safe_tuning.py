"""Tuning a program never changes its results or harms its files.

Every run and every check of outputs is real. Only the clock is not: `timings` decides how fast
each change is, so that no result depends on the machine's load.
"""

import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx_models
import pytest
from programs import PRELUDE, write_program
from support import process, run_program

import ortview
from ortview.analysis.comparison.measured import SideTimes, Timing
from ortview.core.statistics import Estimate
from ortview.recording.program import tuned_folder
from ortview.tuning.bench import Bench
from ortview.tuning.candidates.candidate import Situation
from ortview.tuning.program.running import ProgramTiming

pytestmark = pytest.mark.slow

WIDTH = 192
HEAD = f"""
options = ort.SessionOptions()
options.intra_op_num_threads = 1
start = np.random.default_rng(1).normal(size=(1, {WIDTH})).astype("f")
"""
STEPS = """
session, state = make("step.onnx", options), start
for _ in range(int(sys.argv[1])):
    state = session.run(None, {"x": state})[0]
"""


@pytest.fixture(autouse=True)
def timings(monkeypatch):
    """Any rewritten model is twice as fast, and so is a program with it."""

    def timing(_, attempt, beside):
        ratio = 0.5 if attempt.changes_model and not beside.changes_model else 1
        times = SideTimes(1000, 1000), SideTimes(1000 * ratio, 1000 * ratio)
        return Timing(Estimate(ratio, (ratio * 0.99, ratio * 1.01)), *times, 9, [], 0)

    def timed_program(program, forms, *_):
        ends = [program.run(form) for form in forms]
        if ends[0].failure:
            return ProgramTiming(None, failure="The program failed without the changes")
        ratio = 1 if forms[0].is_applied else 0.5
        return ProgramTiming(Estimate(ratio, (ratio * 0.99, ratio * 1.01)), 3)

    monkeypatch.setattr(Bench, "screen", lambda b, a, other: (b.check(a), timing(b, a, other)))
    monkeypatch.setattr(Bench, "time", lambda bench, a, other, *_: timing(bench, a, other))
    monkeypatch.setattr("ortview.tuning.program.whole.time_program", timed_program)
    monkeypatch.setattr(Situation, "share", lambda *_: 0.9)


@pytest.fixture
def tune(here):
    """Writes a program around a model that slowly rotates its input, and tunes it."""
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0]
    b = onnx_models.Builder()
    x = b.input("x", [1, WIDTH])
    step = b.add("MatMul", "m", x, b.constant((0.008 * (turn - turn.T)).astype("f")))
    (here / "step.onnx").write_bytes(b.model(b.add("Add", "a", x, step)))

    def tune(body, steps=20, **options):
        write_program(here, HEAD + body)
        options = {"try_": "int8-reduced-range", "save": "T", **options}
        return ortview.tune([sys.executable, "app.py", steps], **options)

    return tune


def saved_changes(folder="T"):
    return [session.changes for session in tuned_folder.checked(Path(folder)).sessions]


def said(tuning):
    return " ".join(repr(tuning).split())


def test_a_lossy_change_is_saved_if_the_whole_program_stays_within_the_limit(tune):
    tuning = tune(STEPS + 'np.save("result.npy", state)', steps=12)
    assert saved_changes() == [["int8-reduced-range"]], said(tuning)
    assert "Its results stayed within 1%" in said(tuning)


def test_an_error_that_builds_up_is_a_trade_off_and_is_not_saved(tune, here):
    tuning = tune(STEPS + 'np.save("result.npy", state)', steps=1500)
    left = np.load("result.npy")
    run_program(sys.executable, "app.py", 1500)
    assert saved_changes() == []
    assert "but was not saved. The program's results changed: over its whole run" in said(tuning)
    assert np.array_equal(left, np.load("result.npy"))


def test_other_text_is_shown_and_not_saved_and_the_programs_files_are_put_right(tune, here):
    word = 'word = f"w{state.view(np.uint32).sum()}"\n'
    files = 'print(word); print(word, file=open("log.txt", "a")); open(word + ".out", "w").close()'
    tuning = tune(STEPS + word + files)
    assert saved_changes() == []
    assert "1 of 1 line differ" in said(tuning)
    assert len(set((here / "log.txt").read_text().split())) == 1
    assert len(list(here.glob("*.out"))) == 1


def test_results_that_cannot_be_checked_keep_a_lossy_change_out(tune):
    tuning = tune("start += np.random.rand(*start.shape)" + STEPS)
    assert saved_changes() == []
    assert "could not be checked" in said(tuning)


def test_a_recording_alone_cannot_vouch_for_a_lossy_change(tune, here):
    write_program(here, HEAD + STEPS)
    process("run", "-o", "out", "--keep-inputs", "--", sys.executable, "app.py", 20)
    tuning = ortview.tune("out", try_="int8-reduced-range", save="T")
    assert saved_changes() == []
    assert "The whole program's results were not checked" in said(tuning)
    for path in [here / "out/step.npz", *(here / "out/step.inputs").iterdir()]:
        assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("v = ort.OrtValue.ortvalue_from_numpy(start); options.add_initializer('q', v)", "add_ini"),
        ("options.add_session_config_entry('my.token', 'SECRET123')", "the option my.token"),
        ("options.optimized_model_filepath = 'mine.onnx'", "optimized_model_filepath"),
        ("options = make('step.onnx').get_session_options()", "come from another session"),
    ],
)
def test_a_session_that_is_not_fully_understood_is_left_alone(tune, line, reason):
    tuning = tune(line + STEPS)
    assert saved_changes() == []
    assert reason in said(tuning)


def test_io_binding_is_named_as_the_reason(tune):
    body = """
session = make("step.onnx", options)
binding = session.io_binding()
binding.bind_cpu_input("x", start)
binding.bind_output(session.get_outputs()[0].name)
session.run_with_iobinding(binding)
"""
    assert "It runs with I/O binding" in said(tune(body))


def test_an_earlier_result_is_replaced_only_by_a_better_one(tune, here):
    tune(STEPS, steps=12)
    before = (here / "T/step.onnx").stat().st_ino
    assert "T was left as it is" in said(tune(STEPS, try_="hardswish"))
    tune(STEPS, steps=12, try_="int8-per-channel", max_error=0.5)
    assert (here / "T/step.onnx").stat().st_ino == before
    assert saved_changes("T-2") == [["int8-per-channel"]]


def test_a_failure_in_the_last_stage_keeps_what_the_searches_found(tune):
    failing = 'os.system("printf x >> runs")\nsys.exit(os.path.getsize("runs") > 1)'
    document = tune(STEPS + failing).to_dict()
    assert "failed without the changes" in document["failure"]
    assert document["sessions"][0]["candidates"]


@pytest.mark.parametrize(("most", "changes"), [(1, [["int8-reduced-range"]]), (1e-9, [])])
def test_the_users_own_check_decides(tune, here, most, changes):
    write_program(here, HEAD + STEPS + 'np.save("right.npy", state)')
    run_program(sys.executable, "app.py", 1500)
    scoring = 'e = abs(state - np.load("right.npy")).mean()\n'
    scoring += f'print("off by", e); sys.exit(int(e > {most}))'
    (here / "check.py").write_text(PRELUDE + HEAD + STEPS + scoring)
    tuning = tune(STEPS, steps=1500, check=[sys.executable, "check.py", "1500"])
    assert saved_changes() == changes
    assert "baseline 1.00× passed off by 0.0" in said(tuning)


@pytest.mark.parametrize(
    ("code", "message"),
    [("exit(4)", "fails even without changes"), ("pass", "never loads a model")],
)
def test_a_check_that_cannot_judge_is_refused(tune, code, message):
    with pytest.raises(ortview.OrtviewError, match=message):
        tune(STEPS, check=[sys.executable, "-c", code])


def test_a_check_also_judges_a_single_model(tune, here):
    write_program(here, HEAD + STEPS)
    check = [sys.executable, "app.py", "3"]
    tuning = ortview.tune("step.onnx", try_="int8-reduced-range", check=check, save="fast.onnx")
    assert tuning.to_dict()["best"]["changes"] == ["int8-reduced-range"]
    saved = (here / "fast.onnx").read_bytes()
    ortview.tune("step.onnx", try_="hardswish", save="fast.onnx")
    assert (here / "fast.onnx").read_bytes() == saved


@pytest.mark.parametrize("source", ["pipe", "file"])
def test_every_run_gets_the_same_standard_input(here, source):
    (here / "lines").write_text("a\nb\n")
    code = """
import subprocess
from ortview.recording.scratch import Scratch
from ortview.tuning.program.running import Program
with Scratch() as scratch:
    program = Program(["cat"], scratch)
    with program.input.first() as first:
        subprocess.run(["cat"], stdin=first)
    print(program.run(None).printed + program.run(None).printed, end="")
"""
    with (here / "lines").open() as file:
        given = {"stdin": file} if source == "file" else {"input": b"a\nb\n"}
        assert run_program(sys.executable, "-c", code, **given).out == "a\nb\n" * 3


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
def test_kept_inputs_go_even_if_tune_is_killed(tune, here, number):
    write_program(here, HEAD + STEPS + 'print("ran", flush=True); time.sleep(60)')
    command = [sys.executable, "-m", "ortview", "tune", "--save", "T", "--"]
    with subprocess.Popen(
        [*command, sys.executable, "app.py", "9"], stderr=subprocess.PIPE
    ) as tuning:
        next(line for line in tuning.stderr if line.startswith(b"ran"))
        assert list(here.rglob("*.npz"))
        tuning.send_signal(number)
    deadline_s = time.monotonic() + 60
    while list(here.glob(".ortview-*")) and time.monotonic() < deadline_s:
        time.sleep(0.1)
    assert not list(here.rglob("*.npz"))


def test_a_model_that_was_not_saved_gets_advice_in_python_and_no_code_that_loads_it(tune):
    tuning = ortview.tune("step.onnx", try_="int8-reduced-range")
    assert tuning.to_dict()["best"]["changes"] == ["int8-reduced-range"]
    assert "tune again with `save=`" in said(tuning)
    assert ".onnx" not in tuning.code
