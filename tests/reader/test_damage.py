"""Damage is recovered and reported; foreign files and those past a limit are refused."""

import gzip
import sys

import pytest
from support import FALLBACK, as_bytes, chain, cli, event, events_of, node, process, warning_ids

import ortview
from ortview.reader import damage, schema

CLEAN = as_bytes(events_of([[node("a", 1097), node("b", 20)]] * 3))


def names(profile):
    return profile.nodes().sort("node")["name"].to_list()


@pytest.mark.parametrize(
    ("raw", "name"),
    [
        (b'say "hi"', 'say "hi"'),
        (b"two\nlines", "two\nlines"),
        (b"C:\\dir\\x", "C:\\dir\\x"),
        (b"caf\xe9", "caf�"),
        (b"\x1b[0m", "\x1b[0m"),
    ],
)
def test_names_that_ort_did_not_escape(raw, name):
    p = ortview.load(CLEAN.replace(b'"a_kernel', b'"%s_kernel' % raw))
    assert (names(p), warning_ids(p)) == ([name, "b"], ["repaired"])


@pytest.mark.parametrize("mark", [",", ".", "'", "\u202f"])
def test_digits_grouped_by_a_locale(mark):
    raw = CLEAN.replace(b":1097", f":1{mark}097".encode()).replace(
        b'"tid" :1,', f'"tid" :4{mark}001,'.encode()
    )
    p = ortview.load(raw)
    assert (p.nodes()["median_us"][0], warning_ids(p)) == (1097, ["repaired"])


def test_a_stray_comma_in_a_shape_list():
    p = ortview.load(CLEAN.replace(b"8192]}]", b"8192]},]"))
    assert (p.nodes()["inputs"][0], warning_ids(p)) == ("float[1,8192]", ["repaired"])


def test_one_bad_event_costs_only_itself():
    p = ortview.load(CLEAN.replace(b'"dur" :20', b'"dur" :?', 1), runs="all")
    assert p.runs()["calls"].to_list() == [1, 2, 2]
    assert p.warnings[0].id == "bad-events"
    assert "1 event " in p.warnings[0].message


def test_a_cut_gzip_keeps_what_it_can():
    p = ortview.load(gzip.compress(FALLBACK.read_bytes())[:20_000])
    assert warning_ids(p) == ["cut-off"]
    assert 0 < len(p.runs()) < len(ortview.load(FALLBACK).runs())


def test_the_event_limit_with_and_without_its_marker(monkeypatch):
    events = events_of([[node("a", 5)]] * 2)[:-1]
    marker = event("profile_truncated", 999, 0, dropped_event_count="1234")
    assert "1,234 later events" in ortview.load(as_bytes([*events, marker])).warnings[0].message
    assert warning_ids(ortview.load(as_bytes(events))) == []
    monkeypatch.setattr(damage, "ORT_EVENT_LIMIT", len(events))
    assert warning_ids(ortview.load(as_bytes(events))) == ["event-limit"]


def test_the_warning_is_in_every_view(here):
    (here / "cut.json").write_bytes(CLEAN[:-200])
    p, printed = ortview.load("cut.json"), cli("summary", "cut.json", "--format", "markdown")
    views = [
        repr(p),
        str(p._repr_mimebundle_()["text/html"]),
        p.save_html("r.html").read_text("utf-8"),
        printed.out,
        printed.err,
    ]
    views += [
        repr(ortview.compare(p, CLEAN)),
        cli("check", "cut.json").err,
        cli("export", "cut.json", "-o", "x.csv").err,
    ]
    assert all("is cut off after" in view for view in views)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "end_profiling"),
        (b"[\n]\n", "no events"),
        (b'[\n{"cat" : "Sess', "cut off"),
        (chain("a"), "an ONNX model"),
        (
            b'{"traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "aten::mm"}]}',
            "PyTorch",
        ),
        (b'{"hidden_size": 3}', "JSON of some other kind"),
        (b"<!DOCTYPE html>", "web page"),
        (b"a,b\n1,2\n", "CSV"),
        (b"PK\x03\x04", "zip"),
    ],
)
def test_other_files_are_named(content, said, here):
    (here / "x.json").write_bytes(content)
    result = cli("summary", "x.json")
    assert (result.status, result.out) == (2, "")
    assert said in result.err


def test_missing_file_and_folder(here):
    assert "does not exist" in cli("summary", "nope.json").err
    assert "is a folder" in cli("summary", here).err


@pytest.mark.parametrize(
    ("limit", "value", "said"),
    [("EVENTS", 5, "more than 5 events"), ("DECOMPRESSED_BYTES", 100, "limit")],
)
def test_limits_on_size(limit, value, said, monkeypatch):
    monkeypatch.setattr(schema, limit, value)
    with pytest.raises(ortview.OrtviewError, match=said):
        ortview.load(gzip.compress(CLEAN))


def _cap():
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)


BOMBS = {
    "zeros": (lambda: gzip.compress(bytes(1 << 24)) * 600, "not an ONNX Runtime profile"),
    "one endless event": (
        lambda: gzip.compress(CLEAN[:200]) + gzip.compress(b"a" * (1 << 24)) * 600,
        "limit for one event",
    ),
    "brackets": (lambda: b"[" * 5_000_000, "not an ONNX Runtime profile"),
    "nested calls": (
        lambda: as_bytes([event("n_kernel_time", n, 10**6 - 2 * n, "Node") for n in range(20_000)]),
        "nested more than",
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("kind", BOMBS)
@pytest.mark.slow
def test_refusals_stay_under_a_cap_on_memory_and_time(kind, tmp_path):
    make, said = BOMBS[kind]
    (tmp_path / "x.json").write_bytes(make())
    result = process("summary", tmp_path / "x.json", preexec_fn=_cap)
    assert result.status == 2
    assert said in result.err
