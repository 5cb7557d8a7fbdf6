"""Programs that use ONNX Runtime's C API."""

import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import onnx_models
import onnxruntime
import pytest
from programs import profiled_runs
from support import cli, process, run_program

import ortview
from ortview.recording.native import library

pytestmark = pytest.mark.slow
STRICT = "-Wall", "-Wextra", "-Werror"


@pytest.fixture(scope="module")
def ort():
    """ONNX Runtime's headers and shared library."""
    folder = Path(os.environ.get("ORTVIEW_ENVS", ".envs"), "native").absolute()
    if not folder.exists():
        pytest.skip("scripts/make_envs.sh makes ONNX Runtime's C library")
    return folder / "include/onnxruntime/core/session", folder / "lib"


@pytest.fixture(scope="module")
def program(ort, tmp_path_factory):
    (headers, libraries), made = ort, tmp_path_factory.mktemp("native") / "classify"
    source = Path(__file__).with_name("native_program.cpp")
    linking = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lonnxruntime", "-pthread"]
    subprocess.run(
        ["g++", *STRICT, "-fno-plt", "-isystem", headers, source, "-o", made, *linking], check=True
    )
    return made


@pytest.fixture
def record(program, tmp_path):
    (tmp_path / "digits.onnx").write_bytes(onnx_models.mnist_cnn())

    def record(variant, *options, runs=5, **settings):
        command = [program, "digits.onnx", runs, variant]
        return process("run", "-o", "out", *options, "--", *command, cwd=tmp_path, **settings)

    return record


def test_the_library_compiles_without_a_warning(tmp_path):
    subprocess.run(
        ["gcc", *library.FLAGS, *STRICT, "-o", tmp_path / "x.so", *library.SOURCES], check=True
    )


def test_the_slots_are_those_of_orts_header(ort, tmp_path):
    slots = re.findall(r"(\w+) = (\d+),", library.SOURCE.with_name("ort_slots.h").read_text())
    checks = [
        f'_Static_assert(offsetof(OrtApi, {n}) == {at} * sizeof(void *), "");'
        for n, at in slots
        if not n.startswith("RunOptions")
    ]
    (tmp_path / "slots.c").write_text(
        "\n".join(["#include <stddef.h>", "#include <onnxruntime_c_api.h>", *checks])
    )
    assert len(slots) == 23
    subprocess.run(["gcc", "-fsyntax-only", "-I", ort[0], tmp_path / "slots.c"], check=True)


@pytest.mark.parametrize(
    ("variant", "runs"),
    [
        ("plain", 5),
        ("memory", 5),
        ("exit", 5),
        ("end", 5),
        ("own", 5),
        ("fork", 5),
        ("threads", 35),
        ("async", 5),
    ],
)
def test_it_runs_unchanged_and_has_its_nodes(record, program, tmp_path, variant, runs):
    result = record(variant)
    own_profiles = len(list(tmp_path.glob("own_*.json")))
    plain = run_program(program, "digits.onnx", 5, variant, cwd=tmp_path)
    assert (result.status, result.out) == (plain.status, plain.out)
    app = ortview.load(tmp_path / "out")
    assert (profiled_runs(app), own_profiles) == ({"digits": (runs, runs)}, int(variant == "own"))
    assert "Relu" in app["digits"].ops()["op"]  # its own options kept ORT from fusing that


def test_runs_are_still_timed_after_the_limit_on_events(record, tmp_path):
    record("plain", "--max-events", 1000, runs=5000)
    timed, with_nodes = profiled_runs(ortview.load(tmp_path / "out"))["digits"]
    assert timed == 5000
    assert 3 < with_nodes < 2500


def test_a_duration_keeps_the_nodes(record, tmp_path):
    record("server", "--duration", "5s")
    assert profiled_runs(ortview.load(tmp_path / "out"))["digits"][1] > 0


def test_a_server_is_sampled_with_a_newer_ort(ort, tmp_path):
    (newer,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(newer)
    (tmp_path / "digits.onnx").write_bytes(onnx_models.mnist_cnn())
    source, linking = Path(__file__).with_name("native_program.cpp"), f"-Wl,-rpath,{tmp_path}"
    subprocess.run(["g++", "-isystem", ort[0], source, newer, linking], cwd=tmp_path, check=True)
    options = "--duration", "5s", "--max-events", 100, "--", "./a.out", "digits.onnx", 5, "server"
    process("run", "-o", "out", *options, cwd=tmp_path)
    app = ortview.load(tmp_path / "out")
    with_nodes = app.runs().drop_nulls("profile_run")
    assert len(with_nodes) < len(app.runs()) / 4
    assert (with_nodes["start_us"][-1] > 3e6, app.warnings) == (True, [])


def test_without_a_compiler_it_runs_and_says_how_to_profile_it(record, tmp_path):
    result = record("plain", environment={"PATH": "", "XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert (result.status, bool(result.out)) == (0, True)
    assert all(said in result.err for said in ("needs a C compiler", "EnableProfiling", "--app"))


def test_a_signal_handler_may_exit_at_any_moment(record):
    assert record("interrupted", "--max-events", 2000, timeout=120).status == 7


def test_many_sessions_fit_under_a_limit_on_descriptors(record):
    result = record(
        "many", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    )
    assert result.status == 0


def test_a_program_keeps_all_of_its_own_profiles(record, tmp_path):
    record("many-own")
    assert len(list(tmp_path.glob("own_*.json"))) == 40


@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_a_program_with_a_sanitizer_starts(tmp_path, sanitizer):
    (tmp_path / "p.c").write_text("int main(void) { return 7; }")
    subprocess.run(["gcc", f"-fsanitize={sanitizer}", "p.c", "-o", "p"], cwd=tmp_path, check=True)
    assert process("run", "--", "./p", cwd=tmp_path).status == 7


def test_a_preloaded_allocator_with_much_thread_local_storage_starts(tmp_path):
    source = '__thread char cache[9000] __attribute__((tls_model("initial-exec")));'
    (tmp_path / "a.c").write_text(source + "char *get(void) { return cache; }")
    subprocess.run(["gcc", "-shared", "-fPIC", "a.c", "-o", "a.so"], cwd=tmp_path, check=True)
    environment = {"LD_PRELOAD": str(tmp_path / "a.so")}
    result = process(
        "run", "--", sys.executable, "-c", "exit(7)", environment=environment, cwd=tmp_path
    )
    assert result.status == 7


def test_a_failed_run_fails_the_check(record, tmp_path):
    record("failing")
    assert cli("check", tmp_path / "out").status == 1
