"""Every ordinary form of a file gives the result of the clean one."""

import gzip
import io
import json
import random
import re
import subprocess
import sys

import pytest
from support import SAMPLES, as_bytes, events_of, node, process, warning_ids, zstd

import ortview

CLEAN = (SAMPLES / "loop.json").read_bytes()
EVENTS = json.loads(CLEAN)


def dumped(events, **settings):
    return json.dumps(events, **settings).encode()


def with_times(convert):
    return dumped([e | {"ts": convert(e["ts"]), "dur": convert(e["dur"])} for e in EVENTS])


def figures(source):
    found = ortview.load(source, runs="all").to_dict()
    return {key: value for key, value in found.items() if key not in ("file", "warnings")}


SILENT_FORMS = {
    "gzip": lambda: gzip.compress(CLEAN),
    "gzip in two members": lambda: gzip.compress(CLEAN[:999]) + gzip.compress(CLEAN[999:]),
    "zstd": lambda: zstd.compress(CLEAN),
    "bom": lambda: b"\xef\xbb\xbf" + CLEAN,
    "utf-16": lambda: CLEAN.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no bom": lambda: CLEAN.decode().encode("utf-16-be"),
    "crlf": lambda: CLEAN.replace(b"\n", b"\r\n"),
    "indented": lambda: dumped(EVENTS, indent=4),
    "sorted keys": lambda: dumped(EVENTS, sort_keys=True),
    "one line": lambda: dumped(EVENTS, separators=(",", ":")),
    "traceEvents": lambda: dumped({"traceEvents": EVENTS, "displayTimeUnit": "ms"}),
    "json lines": lambda: b"\n".join(map(dumped, EVENTS)),
    "sorted by time": lambda: dumped(sorted(EVENTS, key=lambda e: e["ts"])),
    "shuffled": lambda: dumped(random.Random(0).sample(EVENTS, len(EVENTS))),
    "strings": lambda: with_times(str),
    "floats": lambda: with_times(float),
    "metadata": lambda: dumped(
        [{"name": "process_name", "ph": "M", "pid": 1, "args": {"name": "x"}}, *EVENTS]
    ),
    "trailing comma": lambda: CLEAN.rstrip(b"]\n") + b",\n]",
    "no closing bracket": lambda: CLEAN.rstrip(b"]\n") + b"\n",
}
PASTED_FORMS = {
    "bug report": lambda: b"It is slow [see below]:\n```json\n" + CLEAN + b"```\nAny ideas?",
    "console": lambda: re.sub(rb"(?m)^", b"ort.wasm.js:12 ", CLEAN),
    "quoted mail": lambda: re.sub(rb"(?m)^", b"> ", CLEAN),
}


@pytest.mark.parametrize("form", [*SILENT_FORMS, *PASTED_FORMS])
def test_form(form, tmp_path):
    path = tmp_path / "profile.json"
    path.write_bytes((SILENT_FORMS | PASTED_FORMS)[form]())
    assert figures(path) == figures(CLEAN)
    assert warning_ids(ortview.load(path)) == (["other-text"] if form in PASTED_FORMS else [])


@pytest.mark.slow
def test_open_files_and_standard_input():
    assert figures(io.BytesIO(CLEAN)) == figures(io.StringIO(CLEAN.decode())) == figures(CLEAN)
    piped = process(
        "summary", "-", "--runs", "all", "--format", "json", input=gzip.compress(CLEAN)
    ).json
    assert piped["nodes"] == figures(CLEAN)["nodes"]


@pytest.mark.slow
def test_workers_do_not_run_a_script_without_a_main_guard_again(tmp_path):
    path, script = tmp_path / "large.json", tmp_path / "script.py"
    path.write_bytes(as_bytes(events_of([[node("a", 5, padding="x" * 40_000)]] * 1000)))
    script.write_text(f"import ortview\nprint(len(ortview.load({str(path)!r}).runs()))\n")
    assert subprocess.check_output([sys.executable, script]).split() == [b"1000"]
