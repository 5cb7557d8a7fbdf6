"""From an unchanged program to a tuned folder, and back into the program."""

import shutil
import sys
from unittest.mock import Mock

import onnx_models
import pytest
import slow_models
from programs import write_program
from support import ROOT, cli, process

import ortview
from ortview.analysis.application.folder import open_folder
from ortview.analysis.comparison.measured import SideTimes
from ortview.core.statistics import Estimate
from ortview.render import console
from ortview.tuning.candidates import mixing
from ortview.tuning.program import sessions
from ortview.tuning.program.running import ProgramTiming
from ortview.tuning.program.whole import ProgramResult
from ortview.tuning.views import program as program_tuning

PROGRAM = """
options = ort.SessionOptions()
options.intra_op_num_threads = 1
options.add_session_config_entry("session.use_env_allocators", "0")
session = make("slow.onnx", options)
random = np.random.default_rng(0)
for _ in range(int(sys.argv[1])):
    result = session.run(None, {"x0": random.random((1, 512, 2, 2), np.float32)})[0]
used = session.get_session_options()
entry = used.get_session_config_entry("session.use_env_allocators")
print(result.shape, used.intra_op_num_threads, entry)
if len(sys.argv) > 2:  # this raises, since the program's own options did not change
    options.get_session_config_entry("session.disable_quant_qdq")
"""
RELEASED = ROOT / "tests/project/tuned_version_1"


@pytest.fixture
def folder(tmp_path):
    write_program(tmp_path, PROGRAM)
    (tmp_path / "slow.onnx").write_bytes(slow_models.dequantised_weights())
    return tmp_path


def run_with(folder, tuned, *arguments, options=()):
    command = [sys.executable, "app.py", *arguments]
    return process("run", "--apply", tuned, *options, "--", *command, cwd=folder)


@pytest.mark.slow
def test_one_command_records_tunes_and_times_the_program(folder):
    options = "--try", "fold-dequantize", "--budget", "25s", "--format", "json", "--save", "tuned"
    result = process("tune", *options, "--", sys.executable, "app.py", 1500, cwd=folder)
    assert "at most 50" in result.err
    (session,), program = result.json["sessions"], result.json["program"]
    assert (session["name"], session["best"]["changes"]) == ("slow", ["fold-dequantize"])
    assert program["rounds"] >= 3
    assert [check["passed"] for check in result.json["checks"]] == [True]
    assert [path.name for path in (folder / "tuned").iterdir()] == ["tuned.json"]
    assert str(folder) not in (folder / "tuned/tuned.json").read_text()
    assert not list(folder.rglob("*.npz"))

    applied = run_with(folder, "tuned", 3, options=("-o", "after"))
    assert (applied.status, applied.out.strip()) == (0, "(1, 512, 2, 2) 1 0")
    assert "DequantizeLinear" not in ortview.load(folder / "after")["slow"].ops()["op"]
    assert "does not have configuration" in run_with(folder, "tuned", 3, "check").err

    (folder / "slow.onnx").write_bytes(slow_models.dequantised_weights())  # with other weights
    assert "slow.onnx has changed since it was tuned" in run_with(folder, "tuned", 3).err


@pytest.mark.slow
def test_a_recording_is_tuned_without_running_its_program(folder):
    process("run", "-o", "out", "--keep-inputs", "--", sys.executable, "app.py", 20, cwd=folder)
    (folder / "app.py").unlink()
    tuning = ortview.tune(folder / "out", try_="int4", save=folder / "tuned")
    assert repr(tuning).startswith("Nothing was tuned")
    assert (tuning.to_dict()["program"], tuning.to_dict()["sessions"][0]["best"]) == (None, None)


RELOADING = """
for number in range(10):
    for name in ("slow.onnx", "other.onnx"):
        make(name).run(None, {"x0": np.full((1, 512, 2, 2), number, np.float32)})
"""


@pytest.mark.slow
def test_a_program_that_reloads_its_models_is_told_so_and_their_inputs_are_pooled(folder):
    write_program(folder, RELOADING)
    (folder / "other.onnx").write_bytes(slow_models.dequantised_weights())
    process("run", "-o", "out", "--keep-inputs", "--", sys.executable, "app.py", cwd=folder)
    models = sessions.models_of(open_folder(folder / "out"))
    assert {m.name: len(m.job.inputs.real_sets) for m in models} == {"slow": 10, "other": 10}
    said = " ".join(repr(ortview.tune(folder / "out", try_="int4")).split())
    assert "tuning cannot change this" in said
    assert "are loaded 20 times in all" in said
    assert cli("summary", folder / "out").out.count("[weights-dequantized]") <= 2


@pytest.mark.slow
def test_a_recording_without_inputs_says_what_is_missing():
    result = cli("tune", ROOT / "tests/project/application_version_1")
    assert (result.status, "--keep-inputs" in result.err) == (2, True)


@pytest.mark.slow
def test_a_folder_of_version_1_is_applied(tmp_path):
    write_program(tmp_path, 'print(make("model.onnx").get_session_options().intra_op_num_threads)')
    shutil.copyfile(RELEASED.with_suffix(".onnx"), tmp_path / "model.onnx")
    assert run_with(tmp_path, RELEASED).out.strip() == "3"


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda folder: (folder / "tuned.json").unlink(), "is not a folder that"),
        (lambda folder: (folder / "tuned.json").write_text("{"), "is damaged"),
        (lambda folder: (folder / "tuned.json").write_text('{"version": 2}'), "newer ortview"),
        (lambda folder: (folder / "model.onnx").unlink(), "model.onnx is missing"),
        (lambda folder: (folder / "model.onnx").write_bytes(b"x"), "model.onnx has changed"),
    ],
)
def test_a_damaged_folder_is_refused_before_the_program_starts(tmp_path, damage, said):
    damage(shutil.copytree(RELEASED, tmp_path / "tuned"))
    marker = tmp_path / "ran"
    result = cli("run", "--apply", tmp_path / "tuned", "--", "touch", marker)
    assert (result.status, said in result.err, marker.exists()) == (2, True, False)


def test_a_folder_with_other_files_is_never_replaced(tmp_path):
    shutil.copytree(RELEASED, tmp_path / "tuned")
    (tmp_path / "tuned/notes.txt").write_text("mine")
    result = cli("tune", "--save", tmp_path / "tuned", "--", "false")
    assert (result.status, "it has notes.txt" in result.err) == (2, True)


def test_mixed_precision_keeps_the_most_error_per_weight_in_float():
    errors, sizes = (
        {"a": 0.001, "b": 0.02, "c": 0.004, "d": 0.004},
        {"a": 1, "b": 1, "c": 1, "d": 9},
    )
    chosen = mixing.mixtures(sizes, lambda names: sum(map(errors.get, names)), 0.008, print)
    assert [list(mixture.in_float) for mixture in chosen] == [["b", "c"], ["b", "c", "a"]]


@pytest.mark.slow
def test_mixed_precision_finds_the_sensitive_product_of_a_real_model(tmp_path):
    import numpy as np

    from ortview.recording.model.job import make_job
    from ortview.tuning.attempt import Attempt
    from ortview.tuning.bench import ModelBench
    from ortview.tuning.checking.reference import error_metric
    from ortview.tuning.comparing import workload_of

    b, random = onnx_models.Builder(), np.random.default_rng(0)
    x = b.add("MatMul", "first", b.input("x", [8, 64]), b.weight(64, 64))
    # One huge activation, which the next product ignores, sets the scale for all the others.
    spike, ignoring = np.zeros(64, np.float32), random.normal(0, 0.1, (64, 64)).astype(np.float32)
    spike[0], ignoring[0] = 500, 0
    x = b.add(
        "MatMul", "fragile", b.add("Max", "spike", x, b.constant(spike)), b.constant(ignoring)
    )
    model = b.model(b.add("MatMul", "last", x, b.weight(64, 64)))
    job = make_job(model, [{"x": random.normal(size=(8, 64)).astype("f")} for _ in range(12)])
    with ModelBench(job, workload_of(job), error_metric("cosine"), 60, "model.onnx") as bench:
        mixture = bench.mixtures(0.005, print)[0]
        outputs = bench.check(Attempt((mixing.candidate(mixture),), job.settings))
    assert (list(mixture.in_float), outputs.input_sets) == (["fragile"], 8)
    assert 0 < outputs.error < 0.005


@pytest.mark.parametrize(
    ("interval", "said"),
    [
        ((0.7, 0.9), "The program is 1.25× faster"),
        ((0.65, 0.99), "The program looks 1.25× faster, but that is not proven"),
        ((0.6, 1.1), "It is unclear whether the whole program is faster"),
    ],
)
def test_the_headline_follows_the_interval_of_the_proof(interval, said):
    proof = ProgramTiming(Estimate(0.8, interval), 5, SideTimes(1e6, 2e6), SideTimes(8e5, 3e6))
    result = ProgramResult(Mock(), [], 300, sessions=[Mock()], proof=proof)
    text = console.plain(program_tuning.lead(result))
    assert text.startswith(said)
    assert "CPU time 2.00 s → 3.00 s" in text
