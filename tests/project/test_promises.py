"""What programs and stored files rely on."""

import inspect
import json
import os
import pkgutil
from pathlib import Path

import msgspec
import pytest
from support import FALLBACK, FP32, INT8, cli, warning_ids

import ortview
from ortview.cli.main import cli as group
from ortview.core.manifest import Manifest

HERE = Path(__file__).parent
SURFACE = HERE / "public_surface.txt"


def _keys(value, path):
    if isinstance(value, list):
        return {key for item in value for key in _keys(item, f"{path}[]")} or {f"{path}[]"}
    if not isinstance(value, dict) or path.endswith(".facts"):
        return {path}
    return {key for name, item in value.items() for key in _keys(item, f"{path}.{name}")}


def _described(name, member):
    if not inspect.isfunction(member):
        return name
    parameters = [
        p.replace(annotation=p.empty) for p in inspect.signature(member).parameters.values()
    ]
    return f"{name}{inspect.Signature(parameters)}"


def _public_members():
    p, c = ortview.load(FALLBACK), ortview.compare(FP32, INT8)
    owners = {
        "Profile": type(p),
        "Profile.plot": type(p.plot),
        "Comparison": type(c),
        "Comparison.plot": type(c.plot),
        "Tuning": ortview.Tuning,
        "Application": ortview.Application,
        "ApplicationComparison": ortview.ApplicationComparison,
    }
    members = {name: getattr(ortview, name) for name in ortview.__all__}
    return members | {
        f"{title}.{name}": member
        for title, owner in owners.items()
        for name, member in inspect.getmembers_static(owner)
        if not name.startswith("_")
    }


def test_the_public_surface():
    """Set ORTVIEW_UPDATE_SNAPSHOTS=1 to write it anew. What goes needs an upgrade step."""
    p, c = ortview.load(FP32), ortview.compare(FP32, INT8)
    app = ortview.load(HERE / "application_version_1")
    lines = [_described(name, member) for name, member in _public_members().items()]
    for name, command in group.commands.items():
        lines.append(
            f"ortview {name} {' '.join(o for param in command.params for o in param.opts)}"
        )
    for owner, tables in (
        (p, "runs calls nodes ops providers modules threads memory"),
        (p, "layers"),
        (app, "sessions runs host"),
        (c, "nodes ops modules providers"),
    ):
        lines += [
            f"{type(owner).__name__}.{t}: {' '.join(getattr(owner, t)().columns)}"
            for t in tables.split()
        ]
    documents = [ortview.load(FALLBACK).to_dict(), p.to_dict()]
    lines += sorted(set().union(*(_keys(document, "summary") for document in documents)))
    lines += sorted(_keys(app.to_dict(), "application"))
    both = _keys(ortview.compare(app, app).to_dict(), "applications")
    lines += sorted(key for key in both if ".comparison." not in key)
    lines += sorted(key for key in _keys(c.to_dict(), "compare") if ".findings." not in key)
    lines += sorted(
        _keys(cli("check", FALLBACK, "--provider", "cuda", "--format", "json").json, "check")
    )
    if os.environ.get("ORTVIEW_UPDATE_SNAPSHOTS"):
        SURFACE.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    assert lines == SURFACE.read_text("utf-8").splitlines()


def test_public_names_explain_themselves():
    assert [name for name, member in _public_members().items() if not inspect.getdoc(member)] == []


def test_no_module_hides_a_public_name():
    assert not {module.name for module in pkgutil.iter_modules(ortview.__path__)} & set(
        ortview.__all__
    )


def test_stored_facts_of_version_1_open_whole():
    path = HERE / "facts_version_1.json"
    p = ortview.load(path)
    assert (
        json.loads(json.dumps(p.to_dict()["facts"]))
        == json.loads(path.read_bytes())[0]["args"]["facts"]
    )
    assert (p.warnings, p.findings()[0].id) == ([], "provider-not-loaded")
    assert p.nodes().filter(name="det").select("cpu_cause", "module").row(0) == (
        "declined",
        "/head",
    )


@pytest.mark.parametrize(
    "change", [(b'"version" : "1"', b'"version" : "2"'), (b'"warmup_runs":1', b'"warmup_runs":[]')]
)
def test_facts_that_cannot_be_read_cost_only_themselves(change):
    p = ortview.load((HERE / "facts_version_1.json").read_bytes().replace(*change))
    assert (warning_ids(p), len(p.nodes())) == (["facts-unread"], 2)


def test_a_stored_application_of_version_1_opens_whole():
    folder = HERE / "application_version_1"
    content = (folder / "application.json").read_bytes()
    decoded = msgspec.json.decode(content, type=Manifest)
    assert _keys(json.loads(content), "") <= _keys(json.loads(msgspec.json.encode(decoded)), "")
    app = ortview.load(folder)
    assert app.sessions()["name", "runs", "total_us"].rows() == [
        ("detect", 6, 6000),
        ("read", 6, 5988),
    ]
    assert (app.warnings, app.host()["function"][0]) == ([], "resize")
    assert app["read"].nodes()["name"].to_list() == ["/read/Conv"]


def test_a_stored_application_of_version_2_opens_whole():
    app = ortview.load(HERE / "application_version_2")
    assert app.sessions()["name", "runs", "total_us"].rows() == [("one", 40, 3361)]
    assert (app.warnings, app.host()["line"][0]) == ([], 5)
    assert app.runs()["profile_run"].drop_nulls().to_list() == list(range(6))
    assert app.to_dict()["application"]["peak_rss_bytes"] == 59_756_544
