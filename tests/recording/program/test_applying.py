"""A tuned session accepts every call that the original accepts."""

import sys
import textwrap

import numpy as np
import onnx
import onnx_models
import pytest
from programs import write_program
from support import process

from ortview.core.ort import providers
from ortview.recording.program import tuned_folder
from ortview.recording.program.tuned_folder import Options, TunedSession

pytestmark = pytest.mark.slow


@pytest.fixture
def applied(here):
    """Runs a program with a tuned model that lacks the optional input, and negates the result."""

    def model(op, has_optional_input):
        b = onnx_models.Builder()
        scale = b.constant(np.full(1, 2, np.float32))
        y = b.add("Identity", "y", b.add(op, "op", b.add("Mul", "m", b.input("x", [1]), scale)))
        proto = onnx.load_model_from_string(b.model(y))
        if has_optional_input:
            proto.graph.input.append(onnx.helper.make_tensor_value_info(scale, 1, [1]))
        return proto.SerializeToString()

    (here / "T").mkdir()
    (here / "m.onnx").write_bytes(model("Abs", True))
    (here / "T/m.onnx").write_bytes(model("Neg", False))
    digest, options = tuned_folder.file_digest(here / "m.onnx"), Options(intra_op_num_threads=1)
    names = "m", "m.onnx", digest, {}, providers.CPU, ["constant-weights"], "m.onnx"
    session = TunedSession(*names, options, {}, {}, input_ranges={"x": (0, 2)})
    tuned_folder.write_manifest(here / "T", [session])

    def applied(body, *flags):
        write_program(here, 'x = {"x": np.ones(1, "f")}\n' + textwrap.dedent(body))
        result = process("run", "--apply", "T", "--", sys.executable, *flags, "app.py")
        assert result.status == 0, result.err
        return result

    return applied


def test_an_optional_input_turns_the_session_back_into_the_original(applied, here):
    name = onnx.load(here / "m.onnx").graph.input[1].name
    result = applied(f"""
        s = make("m.onnx")
        print(s.run(None, x)[0], s.run(None, x | {{"{name}": np.full(1, 5, "f")}})[0])
    """)
    assert result.out == "[-2.] [5.]\n"


def test_run_async_gets_its_thread_pool_back(applied):
    result = applied("""
        import threading
        s, done = make("m.onnx"), threading.Event()
        s.run_async(None, x, lambda outputs, *_: (print(outputs[0]), done.set()), None)
        done.wait(30)
    """)
    assert result.out == "[2.]\n"


def test_a_subclass_of_the_options_keeps_its_settings_and_its_threads(applied):
    result = applied("""
        class Own(ort.SessionOptions):
            __hash__ = None
            def __init__(self, threads):
                super().__init__()
                self.intra_op_num_threads, self.use_deterministic_compute = threads, True
        s = make("m.onnx", Own(2))
        used = s.get_session_options()
        print(s.run(None, x)[0], used.intra_op_num_threads, used.use_deterministic_compute)
    """)
    assert result.out == "[-2.] 2 True\n"


def test_a_provider_policy_is_not_taken_for_the_cpu(applied):
    result = applied("""
        options = ort.SessionOptions()
        options.set_provider_selection_policy(ort.OrtExecutionProviderDevicePolicy.PREFER_CPU)
        print(ort.InferenceSession("m.onnx", options).run(None, x)[0])
    """)
    assert result.out == "[2.]\n"
    assert "It uses set_provider_selection_policy()" in result.err


def test_an_input_beyond_the_calibrated_range_is_pointed_out(applied):
    assert "has left the range" not in applied('make("m.onnx").run(None, x)').err
    assert "0 to 2" in applied('make("m.onnx").run(None, {"x": np.full(1, 3, "f")})').err


def test_it_says_so_when_it_applied_nothing(applied):
    assert "nothing was applied" in applied('make("m.onnx")', "-I").err
    assert "nothing was applied" not in applied('make("m.onnx")').err
