import importlib.util
import json
from xml.etree import ElementTree

import plotly.graph_objects as go
import pytest
from support import FALLBACK, FP32, HOSTILE_NAMES, INT8, built, cases, node

import ortview

PLOTLY = "application/vnd.plotly.v1+json"


def long_run(calls, name="n{}"):
    return built([[node(name.format(n), 5 + n % 7) for n in range(calls)]])


def test_every_figure_is_a_plain_figure_with_no_cloud_button():
    for plots in (ortview.load(FALLBACK).plot, built([]).plot, ortview.compare(FP32, INT8).plot):
        for name in (name for name in dir(plots) if not name.startswith("_")):
            figure = getattr(plots, name)()
            assert type(figure) is go.Figure
            assert "sendChartToCloud" in figure.layout.modebar.remove


def test_the_timeline_has_the_calls_of_the_table():
    p = ortview.load(FALLBACK, runs=5)
    figure, calls = p.plot.timeline(), p.calls().filter(provider="CPUExecutionProvider")
    lane = next(trace for trace in figure.data if trace.name == "CPU")
    assert list(figure.layout.yaxis.ticktext)[-4:] == ["WebGPU", "copies", "CPU", "device"]
    assert [x * 1000 for x in lane.x] == pytest.approx(calls["dur_us"].to_list())
    assert [x * 1000 for x in lane.base] == pytest.approx(
        (calls["start_us"] - p.runs()["start_us"][5]).to_list()
    )
    assert all(
        text in lane.hovertext[0]
        for text in ("/layer.0/router/Hardmax", "Hardmax on CPU", "float[1,32,4]")
    )


def test_other_figures_equal_their_tables():
    p = ortview.load(FP32)
    assert sorted(y * 1000 for trace in p.plot.runs().data for y in trace.y) == pytest.approx(
        sorted(p.runs()["dur_us"])
    )
    drawn_ns = sorted(p.plot.modules().data[0].values[1:])
    assert drawn_ns == pytest.approx(sorted(p.modules()["run_time_us"] * 1000), abs=20)
    assert list(p.plot.threads().data[-1].x) == p.threads()["tasks"][1:].to_list()
    assert max(p.plot.memory().data[0].y) * 1e6 == pytest.approx(p.memory()["in_use_bytes"].max())


def test_the_waterfall_leads_from_a_to_b():
    a_us, *deltas_us, b_us = ortview.compare(FP32, INT8).plot.waterfall().data[0].customdata
    assert a_us + sum(deltas_us) == pytest.approx(b_us)


def test_a_figure_does_not_grow_with_the_file():
    figures = [long_run(calls).plot.timeline() for calls in (2_000, 3_000, cases(60_000))]
    assert [figure.data[0].type for figure in figures] == ["bar", "heatmap", "heatmap"]
    assert len(figures[2].to_json()) < 1.2 * len(figures[1].to_json())


@pytest.mark.parametrize("name", ["n{}", "/m.{0}/" + "<层>" * 100 + "{0}"])
def test_the_overview_and_the_report_stay_small(name, tmp_path):
    p = long_run(2_000, name)
    for shown in (p, ortview.compare(p, p)):
        assert len(json.dumps(shown._repr_mimebundle_(), indent=1)) < 700_000
        assert shown.save_html(tmp_path / "r.html").stat().st_size < 8e6


def test_the_overview_has_a_figure_a_picture_and_text():
    bundle = ortview.load(FALLBACK)._repr_mimebundle_()
    go.Figure(bundle[PLOTLY]["data"], bundle[PLOTLY]["layout"])
    picture = "".join(ElementTree.fromstring(bundle["image/svg+xml"]).itertext())
    for said in ("Hardmax nodes fell back to the CPU", "Slowest ops"):
        assert said in picture
        assert said in bundle["text/plain"]
        assert said in json.dumps(bundle[PLOTLY])


def test_names_stay_text_in_the_picture():
    p = built([[node(name, 500, name) for name in HOSTILE_NAMES[:7]]])
    picture = "".join(ElementTree.fromstring(p._repr_mimebundle_()["image/svg+xml"]).itertext())
    for text in ("<b>x</b>", "$x$", "%{y}", '">y</a>', "/script>", "[bold]z"):
        assert text in picture


def test_explore_says_what_to_install(monkeypatch):
    p = ortview.load(FP32)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ortview.OrtviewError, match="pip install anywidget"):
        p.explore()


def test_the_overview_gives_the_top_findings_remedy():
    picture = ortview.load(FALLBACK)._repr_mimebundle_()["image/svg+xml"]
    assert "Export Hardmax" in picture


def test_findings_are_a_list_that_displays():
    findings = ortview.load(FALLBACK).findings()
    assert isinstance(findings, list)
    assert "Export Hardmax" in findings._repr_mimebundle_()["text/html"]
