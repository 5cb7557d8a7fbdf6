"""Real profiles from many releases and providers, against figures from an independent reader."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest
from driving import drive
from support import cli, finding, warning_ids

import ortview

CORPUS = Path(os.environ.get("ORTVIEW_CORPUS", "no corpus"))
EXPECTED = json.loads((CORPUS / "expected.json").read_text()) if CORPUS.is_dir() else {}
every_file = pytest.mark.parametrize("file", list(EXPECTED) or ["none"])


def near(value):
    """Ties in nesting can fall either way."""
    return pytest.approx(value, rel=0.005, abs=3)


def workers_listed(path):
    """The most entries in any `sub_threads`, and whether some of them share a key."""
    lists = re.findall(rb'"sub_threads": \{(.*?)\}\}', path.read_bytes())
    keys = max((re.findall(rb'"([^"]*)": \{', text) for text in lists), key=len, default=[])
    return len(keys), len(set(keys)) < len(keys)


@every_file
def test_figures(corpus, file):
    want, got = (
        EXPECTED[file],
        cli("summary", corpus / file, "--runs", "all", "--format", "json").json,
    )
    assert (got["events"], got["device_events"], got["runs"]["count"]) == (
        want["events"],
        want["device_events"],
        want["runs"],
    )
    assert sum(row["calls"] for row in got["providers"]) == want["node_calls"]
    assert got["runs"]["total_us"] == near(want["run_us"]) == sum(got["budget"].values())
    assert {row["provider"]: row["self_us"] for row in got["providers"]} == near(
        want["self_us_by_provider"]
    )
    by_op = Counter()
    for row in got["ops"]:
        by_op[row["op"]] += row["self_us"]
    assert {op: by_op[op] for op in want["self_us_of_top_ops"]} == near(want["self_us_of_top_ops"])
    if want["threads"] is None:
        assert got["threads"] is None
        return
    # A JSON parser merges workers that share a key, so there the pool is counted from the text.
    workers, share_a_key = workers_listed(corpus / file)
    assert got["threads"]["pool_size"] == (
        workers + 1 if share_a_key else want["threads"]["pool_size"]
    )
    times = ("distribution_us", "run_us", "wait_us")
    assert [got["threads"][key] for key in times] == near([want["threads"][key] for key in times])


@every_file
def test_every_tab_opens(corpus, file):
    tabs = [[key] for key in "12ggg34567"]
    for screen in drive([corpus / file], *tabs):
        assert screen.splitlines()[-1].rstrip().endswith("q quit")
        assert "\x1b" not in screen


@every_file
def test_every_figure_builds_and_agrees_with_the_tables(corpus, file):
    p = ortview.load(corpus / file)
    for name in ("timeline", "threads", "runs", "modules", "memory"):
        assert getattr(p.plot, name)().to_json()
    assert len(json.dumps(p._repr_mimebundle_(), indent=1)) < 1e6
    if len(p.ops()):
        ops, by_provider = p.plot.slowest(top=5), p.plot.providers()
        assert drawn_us(ops) == pytest.approx(
            p.ops()["run_time_us"].top_k(5).sort(descending=True).to_list()
        )
        assert sum(drawn_us(by_provider)) == pytest.approx(p.providers()["run_time_us"].sum())


def drawn_us(figure):
    scale = {" µs": 1, " ms": 1e3, " s": 1e6}[figure.layout.xaxis.ticksuffix]
    return [x * scale for x in figure.data[0].x]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("killed_process_ort1.32.0", "end_profiling"),
        ("empty_0_bytes", "end_profiling"),
        ("onnx_genai_perfetto_ort_cpu", "Chrome trace"),
        ("pytorch_kineto_alexnet", "PyTorch"),
    ],
)
def test_refused(named, name, said):
    result = cli("summary", named(name))
    assert (result.status, said in result.err) == (2, True)


def test_every_foreign_file_is_named(corpus):
    kinds = {
        cli("summary", path).err.partition("It looks like ")[2]
        for path in (corpus / "foreign").iterdir()
    }
    assert len(kinds - {""}) == len(list((corpus / "foreign").iterdir()))


def test_repaired_files(named):
    grouped = ortview.load(named("locale_grouped_digits_ort1.32.0"))
    assert (
        grouped.to_dict()["events"],
        grouped.runs()["dur_us"].to_list(),
        len(grouped.nodes()),
    ) == (11, [14_765], 7)
    assert grouped.nodes().filter(name="b2/Tanh")["self_us"].to_list() == [5_605]
    old, new = (
        ortview.load(named(f"names_hostile_ort{release}")) for release in ("1.24.4", "1.32.0")
    )
    assert sorted(old.nodes()["name"]) == sorted(new.nodes()["name"])
    assert warning_ids(grouped) == warning_ids(old) == ["repaired"]
    limited = ortview.load(named("event_limit_EXCERPT_ort1.32.0"))
    assert (limited.runs()["phase"].to_list(), warning_ids(limited)) == (
        ["steady", "incomplete"],
        ["event-limit"],
    )


@pytest.mark.parametrize(
    ("name", "phases"),
    [
        ("tensorrt_distilbert_fp32", {"warm-up": 16, "steady": 94}),
        ("minilm_same_b", {"steady": 20}),
        ("decoder_prefill_then_decode", {"prefill": 1, "decode": 24}),
        ("webgpu_graph_capture_ort1.32.0", {"warm-up": 1, "replay": 3}),
    ],
)
def test_phases(named, name, phases):
    assert Counter(ortview.load(named(name)).runs()["phase"]) == phases


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("attention_on_cpu_cuda_requested", ["CPU", "Attention_0 takes 65%"]),
        (
            "cuda_cupti_yolov8n_a",
            ["CUDA launch time 95%", "cuDNN searching"],
        ),
        (
            "webgpu_minilm",
            ["MatMul 1×32×384 → 1×32×384 (24 nodes) takes 28%", "encoder/layer ×6", "ortview tune"],
        ),
        ("webgpu_graph_capture_ort1.32.0", ["3 of 4 runs", "that of graph replays"]),
    ],
)
def test_the_first_screen_answers(named, name, said):
    (screen,) = drive([named(name)], [])
    assert [text for text in said if text not in screen] == []


@pytest.mark.parametrize(
    ("name", "has", "lacks"),
    [
        ("cuda_cupti_yolov8n_a", "cpu-fallback", "launch-bound"),
        ("webgpu_mixed_ort1.32.0", "cpu-fallback", "fragmented"),
        ("webgpu_minilm", "warm-up", "cpu-fallback outside-nodes"),
        ("attention_on_cpu_cuda_requested", "all-cpu", "outside-nodes"),
        ("vulkan_plugin_phi35_dev0", "fragmented", "cpu-fallback"),
        ("cuda_fallback_memcpy_groupnorm", "launch-time", "all-cpu"),
        ("webgpu_cnn_ort1.32.0", "outside-nodes", "cpu-fallback"),
        ("webgpu_graph_capture_ort1.32.0", "launch-time", "outside-nodes"),
        ("tensorrt_distilbert_fp32", "warm-up", "launch-time"),
        ("minilm_fp32_busy_machine", "noisy", "oversubscribed"),
        ("minilm_8threads_on_2cores", "oversubscribed", "noisy"),
        ("minilm_fp32_1thread", "serial-nodes", "oversubscribed"),
        ("parallel_mode_ort1.32.0", "parallel-mode", "noisy"),
        ("concurrent_runs_ort1.32.0", "all-cpu", "parallel-mode noisy"),
        ("cpu_rpi5_resnet50_int8", "quant-overhead", "layout-overhead"),
        ("fp16_on_cpu", "fp16-casts", "quant-overhead"),
        ("minilm_int8_one_token", "profiler-overhead", "noisy"),
        ("no_runs_init_120s", "slow-startup", "all-cpu"),
    ],
)
def test_findings(named, name, has, lacks):
    ids = {found.id for found in ortview.load(named(name)).findings()}
    assert has in ids
    assert not ids & set(lacks.split())


def test_fallbacks_name_real_work_only(named):
    assert sorted(finding(ortview.load(named("cuda_cupti_yolov8n_a")), "cpu-fallback").nodes) == [
        "/model.10/Resize",
        "/model.13/Resize",
    ]
    assert sorted(finding(ortview.load(named("webgpu_mixed_ort1.32.0")), "cpu-fallback").nodes) == [
        "/Det",
        "/Hardmax",
    ]


@pytest.mark.parametrize(
    "name",
    [
        "minilm_fp32",
        "minilm_int8",
        "minilm_same_b",
        "decoder_prefill_then_decode",
        "cpu_rpi5_resnet50_fp32",
    ],
)
def test_healthy_profiles_have_no_warning(named, name):
    assert [
        found.id for found in ortview.load(named(name)).findings() if found.severity == "warning"
    ] == []


@pytest.mark.parametrize(
    ("name", "provider", "status", "said"),
    [
        ("attention_on_cpu_cuda_requested", "cuda", 1, "Attention"),
        ("webgpu_minilm", "webgpu", 0, "pass"),
        ("webgpu_mixed_ort1.32.0", "webgpu", 1, "Hardmax"),
    ],
)
def test_check(named, name, provider, status, said):
    result = cli("check", named(name), "--provider", provider)
    assert (result.status, said in result.out) == (status, True)


@pytest.mark.parametrize(
    ("a", "b", "verdict", "ratio", "matched", "caveat"),
    [
        ("minilm_fp32", "minilm_int8", "faster", 1 / 1.9, 0.9, None),
        ("minilm_fp32_1thread", "minilm_fp32", "faster", 1 / 1.44, 1, "pool-size"),
        ("minilm_fp32_busy_machine", "minilm_int8_busy_machine", "unclear", 1, 0.9, "noisy"),
        ("minilm_same_a", "minilm_same_b", "unclear", 0.9, 1, "like-shift"),
        ("minilm_same_b", "minilm_same_a", "unclear", 1.1, 1, "like-shift"),
        ("minilm_same_b", "minilm_same_b", "same", 1, 1, None),
        ("tensorrt_distilbert_fp32", "tensorrt_distilbert_fp16", "faster", 1 / 1.75, 1, None),
        ("cpu_rpi5_resnet50_fp32", "cpu_rpi5_resnet50_int8", "unclear", 0.93, 0.85, "few-runs"),
        ("cnn_ort1.14.1", "cnn_ort1.32.0", "unclear", 0.88, 1, "few-runs"),
        ("cpu_groupnorm", "dml_groupnorm", "unclear", 19.8, 1, "launch-time"),
    ],
)
def test_pairs(named, a, b, verdict, ratio, matched, caveat):
    found = cli("compare", named(a), named(b), "--format", "json").json
    assert (found["verdict"], found["ratio"]) == (verdict, pytest.approx(ratio, rel=0.03))
    assert min(found["matched_share"].values()) >= matched
    assert caveat in ([one["id"] for one in found["caveats"]] or [None])
    for row in found["rows"]:
        assert len(set(re.findall(r"layer\d*\.\d+", " ".join(row["a"] + row["b"])))) <= 1
