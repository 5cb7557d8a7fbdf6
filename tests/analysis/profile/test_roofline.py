"""Work and limits. FLOPs are checked against numpy's count of the same products."""

import numpy as np
import onnx
import onnx_models
import polars as pl
import pytest
from support import as_bytes, built, cli, events_of, node, recorded, with_metadata

import ortview
from ortview.core.metadata import Peaks
from ortview.render import console
from ortview.views.profile import roofline

CPU = "CPUExecutionProvider"
BATCH, TOKENS, PAST, HEADS, SIZE = 2, 5, 3, 4, 16
WIDTH = HEADS * SIZE
MICROSOFT = {"domain": "com.microsoft"}


def counted(equation, *shapes):
    """Twice the multiplications that numpy makes, found by multiplying ones."""
    return 2 * int(np.einsum(equation, *map(np.ones, shapes)).sum())


def attention_flops(keys):
    query, key = (BATCH, HEADS, TOKENS, SIZE), (BATCH, HEADS, keys, SIZE)
    scores = (BATCH, HEADS, TOKENS, keys)
    return counted("bhqd,bhkd->bhqk", query, key) + counted("bhqk,bhkd->bhqd", scores, key)


def flops_of(op, inputs, outputs=1, opset=17, **attributes):
    """A tuple is an input's shape; an array is a weight."""
    b, feeds = onnx_models.Builder(), {}
    names = []
    for number, given in enumerate(inputs):
        if isinstance(given, tuple):
            names.append(b.input(f"x{number}", given))
            feeds[names[-1]] = np.ones(given, np.float32)
        else:
            names.append("" if given is None else b.constant(given))
    results = [f"y{n}" for n in range(outputs)]
    b.nodes.append(onnx.helper.make_node(op, names, results, "n", **attributes))
    opsets = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid("com.microsoft", 1)]
    model = onnx.helper.make_model(b.graph(*results), opset_imports=opsets, ir_version=10)
    content = model.SerializeToString()
    return ortview.load(recorded(content, [feeds]), content).nodes().filter(name="n")["flops"][0]


def weight(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def test_the_attentions():
    x, heads = (BATCH, TOKENS, WIDTH), (BATCH, HEADS, TOKENS, SIZE)
    projections = counted("btw,wc->btc", x, (WIDTH, 3 * WIDTH))
    fused = [x, weight(WIDTH, 3 * WIDTH), weight(3 * WIDTH)]
    found = flops_of("Attention", fused, num_heads=HEADS, **MICROSOFT)
    assert found == projections + attention_flops(TOKENS)
    memory = (BATCH, 9, WIDTH)
    found = flops_of("MultiHeadAttention", [x, memory, memory], num_heads=HEADS, **MICROSOFT)
    assert found == attention_flops(9)
    keys = (BATCH, HEADS, 9, SIZE)
    assert flops_of("Attention", [heads, keys, keys], opset=23) == attention_flops(9)


def test_grouped_query_attention_counts_its_cache():
    shared, cache, total = (1, TOKENS, 2 * SIZE), (1, 2, PAST, SIZE), PAST + TOKENS
    lengths = [np.array([total - 1], np.int32), np.array(total, np.int32)]
    inputs = [(1, TOKENS, WIDTH), shared, shared, cache, cache, *lengths]
    found = flops_of("GroupQueryAttention", inputs, 3, num_heads=HEADS, kv_num_heads=2, **MICROSOFT)
    assert found == attention_flops(total) / BATCH


@pytest.mark.parametrize("equation", ["bij,bjk->bik", "...ij,...jk->...ik"])
def test_einsum(equation):
    shapes = (2, 3, 4), (2, 4, 5)
    assert flops_of("Einsum", shapes, equation=equation) == counted(equation, *shapes)


@pytest.mark.parametrize(("op", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_recurrent_ops(op, gates):
    inputs = [(TOKENS, BATCH, 7), weight(2, gates * SIZE, 7), weight(2, gates * SIZE, SIZE)]
    step = counted("bi,gi->bg", (BATCH, 7 + SIZE), (gates * SIZE, 7 + SIZE))
    assert flops_of(op, inputs, hidden_size=SIZE, direction="bidirectional") == 2 * TOKENS * step


def test_conv_transpose_and_4_bit_products():
    found = flops_of("ConvTranspose", [(1, 3, 9), weight(3, 5, 4)], strides=[2])
    assert found == counted("cl,cmk->mlk", (3, 9), (3, 5, 4))
    inputs = [(3, 64), weight(8, 2, 16, dtype=np.uint8), weight(16)]
    found = flops_of("MatMulNBits", inputs, K=64, N=8, bits=4, block_size=32, **MICROSOFT)
    assert found == counted("mk,kn->mn", (3, 64), (64, 8))


def product(name, rows, time_us, **more):
    size = str(4 * rows * 1000)
    sizes = {"activation_size": size, "output_size": size, "parameter_size": "0"}
    return node(name, time_us, inputs=f"float[{rows},1000]", **sizes, **more)


RUN = [product("large", 500, 20_000), product("row", 1, 500), node("s", 90, "Softmax")]


def test_bounds_by_hand():
    p = with_metadata([RUN] * 2, peaks=Peaks(CPU, {"float": 100}, [(1, 10)]))
    rows = p.nodes().select("bytes", "gflops_per_s", "bound", "of_peak", "run_headroom_us").rows()
    assert rows[0] == pytest.approx((8e6, 50, "compute", 0.5, 10_000))
    assert rows[1] == pytest.approx((4_008_000, 4, "memory", 0.8016, 99.2))
    assert rows[2][2:] == (None, None, None)
    assert p.to_dict()["limit"]["at_limit_us"] == pytest.approx(10_400.8)
    assert "they would take 10.4 ms" in " ".join(
        console.plain(roofline.whole_run(p._scope)).split()
    )
    assert len(p.plot.roofline().data) == 2


def test_nodes_above_the_peak_and_quantised_nodes_are_named_as_left_out():
    run = [*RUN, node("q", 700, "QLinearSoftmax")]
    p = with_metadata([run] * 2, peaks=Peaks(CPU, {"float": 12}, [(1, 10)]))
    assert p.nodes().filter(name="large")["of_peak"][0] is None
    text = " ".join(console.plain(roofline.whole_run(p._scope)).split())
    assert "1 node (MatMul) with 20.0 ms per run, because they seem faster than the peak" in text
    assert "1 node (QLinearSoftmax) with 700 µs per run, because they are quantised" in text


def test_ceilings_are_never_assumed_and_can_be_given(here):
    (here / "p.json").write_bytes(as_bytes(events_of([RUN] * 2)))
    assert ortview.load("p.json").nodes()["bound"].null_count() == 3
    given = cli("summary", "p.json", "--ceilings", "100,10", "--format", "json").json
    assert [one["bound"] for one in given["nodes"]] == ["compute", "memory", None]
    assert cli("summary", "p.json", "--ceilings", "100").status == 2


def test_launch_times_give_no_rate():
    raw = as_bytes(events_of([[product("g", 500, 30, on="CUDA")]] * 2))
    p = ortview.load(raw, ceilings=(100, 10))
    assert p.nodes().select("gflops_per_s", "bound").row(0) == (None, None)
    assert "only the launch" in p.plot.roofline().layout.annotations[0].text


def test_a_gather_moves_only_what_it_gives():
    table = {"parameter_size": "9000000", "activation_size": "8", "output_size": "400"}
    assert built([[node("g", 9, "Gather", **table)]]).nodes()["bytes"][0] == 800


@pytest.mark.slow
def test_a_recording_needs_no_model_later(tmp_path):
    b = onnx_models.Builder()
    x = b.add("MatMul", "row", b.input("x", [1, 2048]), b.weight(2048, 4096))
    y = b.add("MatMul", "large", b.input("y", [512, 512]), b.weight(512, 512))
    fresh = ortview.record(b.model(x, y), repeat=3, output=tmp_path / "p.json")
    later = ortview.load(tmp_path / "p.json")
    figures = pl.col("name", "flops", "bytes", "bound", "of_peak")
    assert later.nodes().select(figures).equals(fresh.nodes().select(figures))
    assert later.nodes().filter(name="row").select("bytes", "bound").row(0) == (
        4 * (2048 + 2048 * 4096 + 4096),
        "memory",
    )
