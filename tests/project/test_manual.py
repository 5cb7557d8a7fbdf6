"""Run the manual's commands and snippets, and follow its links."""

import gzip
import re
import shlex
import shutil
import sys

import duckdb
import onnx_models
import pytest
from built_layers import partition, trtexec
from programs import PRELUDE
from support import FP32, INT8, ROOT, SAMPLES, as_bytes, cli, events_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
by_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def without_bars(text):
    """Bars and line breaks depend on the terminal's width."""
    return " ".join(re.sub("[█▓▒░#▄▖▗]", " ", text).split())


@by_page
@pytest.mark.slow
def test_commands_and_snippets(page, here):
    """Blocks marked sh install or benchmark, and are not run. Those marked console show output."""
    (here / "model.onnx").write_bytes(onnx_models.mnist_cnn())
    for name in ("webgpu_fallback.json", "openvino_layers.json"):
        shutil.copy(SAMPLES / name, here)
    shutil.copytree(SAMPLES / "ocr", here / "ocr")
    (here / "profile.json").write_bytes((SAMPLES / "mnist_cnn.json").read_bytes())
    for name, sample in (("before.json", FP32), ("after.json", INT8)):
        (here / name).write_bytes(gzip.decompress(sample.read_bytes()))
    (here / "app.py").write_text(f"{PRELUDE}go(make('model.onnx'))")
    (here / "trt.json").write_bytes(as_bytes(events_of([[partition("Tensorrt", 400)]])))
    (here / "times.json").write_bytes(trtexec({"/a/Conv": 0.3}))
    (here / "info.json").write_text('{"Layers": ["/a/Conv"]}')
    names = {}
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
        elif language == "console":
            command, *lines = code.splitlines()
            printed = without_bars(cli(*shlex.split(command)[2:]).out)
            assert [line for line in lines if without_bars(line) not in printed] == []
        elif language == "sql":
            assert sorted(row[0] for row in duckdb.sql(code).fetchall()) == [
                "after.json",
                "before.json",
            ]
        for line in code.splitlines() if language == "bash" else ():
            program, *arguments = shlex.split(line, comments=True)
            if arguments[0] == "tune":
                arguments[1:1] = ["--budget", "1s"]
            if program == "ortview":
                result = cli(*(sys.executable if word == "python" else word for word in arguments))
                assert result.status == 0, (line, result.err)


@by_page
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings
            ]
