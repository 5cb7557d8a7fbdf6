"""Programs that use ONNX Runtime's C API."""

import os
import re
import subprocess
from pathlib import Path

import onnx_models
import pytest
from programs import profiled_runs
from support import process, run_program

import ortview
from ortview.capture.native import library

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
    subprocess.run(["g++", *STRICT, "-isystem", headers, source, "-o", made, *linking], check=True)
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
        if n != "RunOptionsEnableProfiling"
    ]
    (tmp_path / "slots.c").write_text(
        "\n".join(["#include <stddef.h>", "#include <onnxruntime_c_api.h>", *checks])
    )
    assert len(slots) == 20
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


def test_without_a_compiler_it_runs_and_says_how_to_profile_it(record, tmp_path):
    result = record("plain", environment={"PATH": "", "XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert (result.status, bool(result.out)) == (0, True)
    assert all(said in result.err for said in ("needs a C compiler", "EnableProfiling", "--app"))
