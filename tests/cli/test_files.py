"""Nothing that the user has is lost, and no fault of the machine ends in a traceback."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import onnx
import onnx_models
import pytest
from built_applications import write_application
from support import FALLBACK, FP32, cli, process

import ortview

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


@pytest.fixture
def files(here):
    shutil.copy(FALLBACK, "a.json")
    shutil.copy(FALLBACK, "b.json")
    Path("model.onnx").write_bytes(onnx_models.mlp(layers=1))
    return here


@pytest.mark.parametrize("command", ["report", "export"])
@pytest.mark.parametrize("force", [[], ["--force"]])
def test_a_profile_is_never_replaced(files, command, force):
    assert "it is an ONNX Runtime profile" in cli(command, "a.json", "-o", "b.json", *force).err
    assert Path("b.json").read_bytes() == FALLBACK.read_bytes()


@pytest.mark.slow
def test_nor_one_that_comes_on_standard_input(files):
    with Path("a.json").open("rb") as profile:
        assert process("export", "-", "-o", "a.json", stdin=profile).status == 2
    assert Path("a.json").read_bytes() == FALLBACK.read_bytes()


@pytest.mark.parametrize(
    "command", ["report a.json -o x.txt", "record model.onnx --repeat 1 -o x.json"]
)
@pytest.mark.slow
def test_only_an_empty_file_or_one_of_the_kind_is_replaced(files, command):
    target = Path(command.split()[-1])
    target.write_text('{"mine": 1}')
    assert ("--force" in cli(*command.split()).err, target.read_text()) == (True, '{"mine": 1}')
    assert cli(*command.split(), "--force").status == 0
    target.write_text("")
    assert cli(*command.split()).status == 0


@posix_only
def test_a_link_stays_a_link_and_the_mode_stays(files):
    Path("real.csv").touch(0o600)
    Path("link.csv").symlink_to("real.csv")
    cli("export", "a.json", "-o", "link.csv")
    assert (Path("link.csv").is_symlink(), Path("real.csv").stat().st_mode & 0o777) == (True, 0o600)
    assert Path("real.csv").read_text("utf-8").startswith("file,run")


@pytest.mark.slow
def test_standard_output(files):
    assert cli("report", "a.json", "-o", "-").out.startswith("<!doctype html>")
    assert cli("export", "a.json", "-o", "-", "--table", "ops").out.startswith("file,op,")
    assert cli("export", "a.json", "-o", "-", "--to", "perfetto").json["traceEvents"]
    assert "not text" in cli("export", "a.json", "-o", "-", "--to", "parquet").err
    assert len(ortview.load(cli("record", "model.onnx", "-o", "-").out.encode()).runs()) == 23
    assert not Path("-").exists()


@pytest.mark.parametrize(
    "command", ["report a.json -o x.pdf", "report a.json -o x.csv", "record model.onnx -o x.html"]
)
def test_a_suffix_that_lies_is_refused(files, command):
    assert "End the name in" in cli(*command.split(), "--force").err


@pytest.mark.parametrize("name", ["~$a.json", "x" * 300, "x" * 300 + ".json"])
@pytest.mark.parametrize(
    "command", ["{}", "summary {}", "summary a.json --model {}", "record {} -o x.json"]
)
def test_odd_names(files, command, name):
    result = cli(*command.format(name).split())
    assert (result.status, result.err.count("\n")) == (2, 1)


def test_odd_names_that_exist_open_and_are_written(files):
    shutil.copy("a.json", "~$a.json")
    assert cli("report", "~$a.json", "-o", "~$a.html").status == 0
    assert "too long" in cli("report", "a.json", "-o", "x" * 300 + ".html").err


@posix_only
@pytest.mark.parametrize(
    "command",
    ["export a.json -o x.parquet", "record model.onnx -o x.json", "tune model.onnx --try all"],
)
@pytest.mark.parametrize("limit_bytes", [2_000, 200_000])
@pytest.mark.slow
def test_a_full_disk(files, command, limit_bytes):
    import resource

    Path("a.json").write_bytes(FP32.read_bytes())
    Path("model.onnx").write_bytes(onnx_models.loop(iterations=500, width=8))
    if "export" in command:
        limit_bytes = min(limit_bytes, 9_000)
    result = process(
        *command.split(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit_bytes, limit_bytes)),
    )
    assert (result.status, "Traceback" in result.err) == (2, False)
    assert any(cause in result.err for cause in ("File too large", "disk is probably full"))
    assert sorted(path.name for path in files.iterdir()) == ["a.json", "b.json", "model.onnx"]


@posix_only
@pytest.mark.slow
def test_closed_streams(files):
    no_output = process("summary", "a.json", preexec_fn=lambda: os.close(1))
    assert (no_output.status, "standard output is closed" in no_output.err) == (2, True)
    assert process("a.json", preexec_fn=lambda: os.close(1)).status == 2
    assert process("summary", "-", preexec_fn=lambda: os.close(0)).status == 2
    assert process("check", "a.json", preexec_fn=lambda: os.close(2)).status == 0


def test_an_unreadable_folder(files, monkeypatch):
    def refuse(path, **_):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr(Path, "stat", refuse)  # permissions do not bind root, who runs CI
    for command in (
        "summary a.json",
        ".",
        "report a.json -o x.html",
        "record model.onnx -o x.json --plugin p",
    ):
        result = cli(*command.split())
        assert (result.status, "Permission denied" in result.err) == (2, True)


def test_a_fault_of_our_own_is_no_failed_gate(files, monkeypatch):
    monkeypatch.delenv("ORTVIEW_TRACEBACK")
    monkeypatch.setattr("ortview.analysis.findings.gates.check", lambda *_: 1 / 0)
    result = cli("check", "a.json")
    assert (result.status, "fault in ortview: ZeroDivisionError" in result.err) == (2, True)


@posix_only
@pytest.mark.slow
def test_sigterm_leaves_no_temporary_file(files, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")
    command = [sys.executable, "-m", "ortview", "record", "model.onnx", "-o", "x.json"]
    running = subprocess.Popen(
        [*command, "--warmup", "99999999"], env=os.environ | {"TMPDIR": str(scratch)}
    )
    while not list(scratch.glob("ortview-*")):
        time.sleep(0.05)
    running.terminate()
    assert (running.wait(), list(scratch.iterdir())) == (128 + signal.SIGTERM, [])


@pytest.mark.parametrize(
    "command",
    [
        "record big.onnx -o big.data",
        "report a.json --model big.onnx -o big.data",
        "export a.json --model big.onnx --to csv -o big.data",
        "compare model.onnx big.onnx --budget 1s -o big.data",
        "tune big.onnx --try all --save big.data",
    ],
)
@pytest.mark.slow
def test_a_models_external_weights_are_never_replaced(files, command):
    model = onnx.load("model.onnx")
    onnx.save(model, "big.onnx", save_as_external_data=True, location="big.data")
    weights = Path("big.data").read_bytes()
    assert "it is an input" in cli(*command.split(), "--force").err
    assert Path("big.data").read_bytes() == weights


@pytest.mark.parametrize("command", ["report", "export"])
def test_an_applications_own_files_are_never_replaced(files, command):
    write_application(files / "app")
    assert cli(command, "app", "-o", "app/application.json", "--force").status == 2
    assert ortview.load("app").warnings == []
