"""Made-up inputs are sane, visible, and can be changed."""

import numpy as np
import onnx
import onnx_models
import pytest
from onnx import helper
from onnx_models import INT64
from support import chain, cli

import ortview
from ortview.reader.model.load import load_graph
from ortview.recording.inputs.given import read_input_sets
from ortview.recording.inputs.inputs import make_inputs


def speech_model():
    b = onnx_models.Builder()
    ids = b.input("input", ["batch_size", "phonemes"], INT64)
    b.input("input_lengths", ["batch_size"], INT64)
    b.input("scales", [3])
    b.input("sid", ["batch_size"], INT64)
    b.input("sr", [], INT64)
    return b.model(b.add("Reshape", "reshape", ids, b.constant([7, 7])))


def test_lengths_describe_their_input_and_scales_are_one():
    made = make_inputs(load_graph(speech_model()), dims={"phonemes": 49})
    assert {name: feed.tolist() for name, feed in made.feeds.items() if name != "input"} == {
        "input_lengths": [49],
        "scales": [1, 1, 1],
        "sid": [0],
        "sr": 16_000,
    }


@pytest.mark.slow
def test_every_assumed_value_is_listed_and_a_chosen_one_is_not(here):
    (here / "m.onnx").write_bytes(speech_model())
    result = cli(
        "record", "m.onnx", "-o", "p.json", "--dim", "phonemes=49", "--value", "scales=0,1,0.5"
    )
    listed = "(batch_size=1, phonemes=49; input: 1; input_lengths: 49; sid: 0; sr: 16000)"
    assert listed in " ".join(result.out.split())


@pytest.mark.slow
def test_a_failed_run_shows_what_was_assumed_and_the_options_that_change_it(here):
    (here / "m.onnx").write_bytes(speech_model())
    error = cli("record", "m.onnx", "-o", "p.json").err
    options = next(line for line in error.splitlines() if "--dim" in line)
    assert "input_lengths: int64[1], 128" in error
    assert (
        cli("record", "m.onnx", "-o", "p.json", *options.replace("128", "49").split()).status == 0
    )


def test_a_decoders_positions_follow_its_cache():
    b = onnx_models.Builder()
    b.input("attention_mask", ["batch", "past_length + 1"], INT64)
    positions = b.input("position_ids", ["batch", 1], INT64)
    assert make_inputs(load_graph(b.model(positions))).feeds["position_ids"].tolist() == [[32]]


def sequence_model(kind):
    b = onnx_models.Builder()
    b.inputs.append(helper.make_value_info("items", kind))
    return b.model(b.add("ConcatFromSequence", "concat", "items", axis=0))


@pytest.mark.parametrize(
    ("given", "output"),
    [
        (None, "float[2,3]"),
        ({"items": [np.ones((n, 3), np.float32) for n in (2, 5)]}, "float[7,3]"),
        ({"items": np.ones((4, 2, 3), np.float32)}, "float[8,3]"),
    ],
)
@pytest.mark.slow
def test_a_sequence(given, output):
    element = helper.make_tensor_type_proto(onnx_models.FLOAT, ["n", 3])
    model = sequence_model(helper.make_sequence_type_proto(element))
    assert ortview.record(model, given, repeat=1).nodes()["outputs"].to_list() == [output]


def test_a_map_is_refused_truthfully():
    value = helper.make_tensor_type_proto(onnx_models.FLOAT, [])
    with pytest.raises(ortview.OrtviewError, match="neither a tensor nor a sequence"):
        ortview.record(sequence_model(helper.make_map_type_proto(INT64, value)))


@pytest.mark.parametrize("dtype", ["FLOAT8E4M3FN", "FLOAT8E5M2", "INT4", "UINT4"])
@pytest.mark.slow
def test_types_that_numpy_lacks(dtype):
    b = onnx_models.Builder()
    x = b.input("x", [3, 5], getattr(onnx.TensorProto, dtype))
    model = b.model(b.add("DequantizeLinear", "d", x, b.constant(np.float32(2))), opset=21)
    assert ortview.record(model, repeat=1).nodes()["outputs"].to_list() == ["float[3,5]"]


def test_plain_numbers_take_the_inputs_type():
    assert make_inputs(load_graph(chain("a")), {"x": [1, 2]}).feeds["x"].dtype == np.float32


def test_object_arrays_get_a_message_that_names_them(here):
    np.savez("inputs.npz", text=np.array(["a", None], object))
    with pytest.raises(ortview.OrtviewError, match=r"'text' in inputs\.npz is an object array"):
        read_input_sets("inputs.npz")
