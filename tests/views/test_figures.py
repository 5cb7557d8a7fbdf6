import importlib.util
import json
from xml.etree import ElementTree

import plotly.graph_objects as go
import polars as pl
import pytest
from support import FALLBACK, FP32, HOSTILE_NAMES, INT8, as_bytes, built, cases, events_of, node

import ortview
from ortview.render.svg import svg
from ortview.ui.notebook import inline

PLOTLY = "application/vnd.plotly.v1+json"


def long_run(calls, name="n{}"):
    return built([[node(name.format(n), 5 + n % 7) for n in range(calls)]])


def test_every_figure_is_a_plain_figure_with_no_cloud_button():
    for plots in (ortview.load(FALLBACK).plot, built([]).plot, ortview.compare(FP32, INT8).plot):
        for name in (name for name in dir(plots) if not name.startswith("_")):
            figure = getattr(plots, name)()
            assert isinstance(figure, go.Figure)
            ElementTree.fromstring(svg(figure.to_dict()))
            assert "sendChartToCloud" in figure.layout.modebar.remove


def test_the_timeline_has_the_calls_of_the_table():
    p = ortview.load(FALLBACK, runs=5)
    figure, calls = p.plot.timeline(), p.calls().filter(provider="CPUExecutionProvider")
    lane = next(trace for trace in figure.data if trace.name == "CPU")
    assert list(figure.layout.yaxis.ticktext)[:4] == ["WebGPU", "copies", "CPU", "device"]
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
    large = p.modules().filter(pl.col("run_share") >= 0.001)
    assert p.plot.modules().data[0].x == pytest.approx((large["run_time_us"] / 1000).to_list())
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
        assert len(json.dumps(inline.outputs(shown._subject), indent=1)) < 700_000
        assert shown.save_html(tmp_path / "r.html").stat().st_size < 8e6


def test_the_overviews_text_is_html_and_its_charts_have_still_pictures():
    first, chart, last = inline.outputs(ortview.load(FALLBACK)._subject)
    go.Figure(chart[PLOTLY]["data"], chart[PLOTLY]["layout"])
    assert "Timeline" in "".join(ElementTree.fromstring(chart["image/svg+xml"]).itertext())
    assert "per run" in first["text/html"]
    for said in ("Hardmax nodes fell back to the CPU", "Export Hardmax"):
        assert said in last["text/html"]
        assert said not in json.dumps(chart)


def test_names_stay_text_in_the_picture():
    p = built([[node(name, 500, name) for name in HOSTILE_NAMES[:7]]])
    picture = "".join(ElementTree.fromstring(svg(p.plot.slowest().to_dict())).itertext())
    for text in ("<b>x</b>", "$x$", "%{y}", '">y</a>', "/script>", "[bold]z"):
        assert text in picture


def test_a_shape_is_charted_with_its_op_and_its_kernel_size():
    shapes = "float[1,512,128,128] float[512,512,{0},{0}] float[512]"
    p = built([[node(f"c{k}", 500 * k, "ConvTranspose", inputs=shapes.format(k)) for k in (3, 5)]])
    labels = p.plot.slowest(by="shape").layout.yaxis.ticktext
    assert [label.split()[0] for label in labels] == ["ConvTranspose"] * 2
    assert [label[-3:] for label in labels] == ["5×5", "3×3"]


def test_explore_says_what_to_install(monkeypatch):
    p = ortview.load(FP32)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(ortview.OrtviewError, match="pip install anywidget"):
        p.explore()


def test_findings_are_a_list_that_displays():
    findings = ortview.load(FALLBACK).findings()
    assert isinstance(findings, list)
    assert "Export Hardmax" in findings._repr_mimebundle_()["text/html"]


def test_a_group_of_changed_ops_is_labelled_with_all_that_it_holds():
    conv = {"inputs": "float[1,8,9,9] float[8,8,3,3]", "outputs": "float[1,8,7,7]"}
    a = built([[node("/c/Conv", 5000, "FusedConv", **conv)]] * 5)
    quantised = [
        node("/c/Conv_input_QuantizeLinear", 9000, "DynamicQuantizeLinear"),
        node("/c/Conv_quant", 4000, "ConvInteger", **conv),
    ]
    figure = ortview.compare(a, built([quantised] * 5)).plot.changes(by="op")
    label, change = figure.layout.yaxis.ticktext[0], figure.data[0].text[0]
    assert "DynamicQuantizeLinear" in label
    assert change == "+8.00 ms"


def test_a_runs_timeline_has_none_of_another_callers_calls():
    events = [
        one | {"tid": thread, "ts": one["ts"] + 100 * thread}
        for thread in (1, 2)
        for one in events_of([[node(f"of caller {thread}", 900)]])[thread - 1 :]
    ]
    drawn = ortview.load(as_bytes(events)).plot.timeline(run=0).to_json()
    assert "of caller 1" in drawn
    assert "of caller 2" not in drawn
