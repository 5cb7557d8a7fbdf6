"""The rules about what a call costs beyond the model, on real programs and their fixed versions."""

import asyncio
import sys

import numpy as np
import onnx
import onnx_models
import onnxruntime as ort
import pytest
import slow_models
from programs import watched
from support import cli, finding

import ortview

pytestmark = pytest.mark.slow


@pytest.fixture
def session_of(tmp_path):
    def make(model):
        (tmp_path / "model.onnx").write_bytes(model)
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        return ort.InferenceSession(tmp_path / "model.onnx", options)

    return make


@pytest.mark.parametrize("is_fixed", [False, True])
def test_an_array_that_is_not_contiguous(session_of, is_fixed):
    frame = np.ones((600, 800, 3), np.float32).transpose(2, 0, 1)
    frame = np.ascontiguousarray(frame) if is_fixed else frame
    with ortview.watch() as app:
        session = session_of(slow_models.frame_reader())
        for _ in range(30):
            session.run(None, {"frame": frame})
    found, row = finding(app, "input-conversion"), app.sessions().row(0, named=True)
    assert (found is None) == is_fixed
    if found:
        assert "the input frame is not contiguous" in found.title
        assert row["call_overhead_us"] > row["median_us"] / 2
        assert "calls, outside the model" in " ".join(str(app).split())


def test_an_unused_output_and_its_remedy(session_of, here):
    def recorded(model):
        with ortview.watch() as app:
            session = session_of(model)
            for _ in range(10):
                session.run(["cheap"], {"x": np.ones((64, 256), np.float32)})
        return finding(app, "unused-outputs")

    model = onnx.load_model_from_string(slow_models.two_heads())
    for output, width in zip(model.graph.output, (8, 4096), strict=True):
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, 1, [64, width]))
    found = recorded(model.SerializeToString())
    assert "never reads costly" in found.title
    exec(found.remedy, {})
    assert recorded((here / "smaller.onnx").read_bytes()) is None


@pytest.mark.parametrize("is_fixed", [False, True])
def test_a_run_on_an_event_loop(session_of, monkeypatch, is_fixed):
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    feeds = {"x": np.ones((4096, 256), np.float32)}

    async def serve(session):
        other = asyncio.create_task(asyncio.sleep(60))
        for _ in range(5):
            if is_fixed:
                await asyncio.to_thread(session.run, None, feeds)
            else:
                session.run(None, feeds)
        await asyncio.sleep(0.3)
        other.cancel()

    with ortview.watch() as app:
        asyncio.run(serve(session_of(slow_models.row_scorer())))
    assert (finding(app, "blocked-event-loop") is None) == is_fixed
    assert app.host()["function"][0] == "(idle event loop)"


@pytest.mark.parametrize(("threads", "is_found"), [(2, True), (1, False)])
def test_a_session_made_before_a_fork(tmp_path, threads, is_found):
    (tmp_path / "scorer.onnx").write_bytes(slow_models.row_scorer())
    body = f"""
        options = ort.SessionOptions(); options.intra_op_num_threads = {threads}
        session = make("scorer.onnx", options)
        if os.fork() == 0:
            for _ in range(5): session.run(None, {{"x": np.ones((256, 256), "f")}})
            os._exit(0)
        os.wait()
    """
    assert (finding(watched(tmp_path, body)[1], "forked-session") is not None) == is_found


@pytest.mark.parametrize("is_fed_back", [True, False])
def test_a_cache_that_comes_back_as_the_next_input(session_of, is_fed_back):
    cache = [np.ones((1, 4, 4000, 64), np.float32) for _ in range(2)]
    with ortview.watch() as app:
        session = session_of(slow_models.attention_step())
        for _ in range(20):
            past = cache[0].shape[2]
            feeds = dict.fromkeys("qkv", np.ones((1, 1, 256), np.float32))
            feeds |= {"lengths": np.int32([past]), "total": np.array(past + 1, np.int32)}
            _, *present = session.run(None, feeds | {"past_key": cache[0], "past_value": cache[1]})
            cache = present if is_fed_back else cache
    assert (finding(app, "cache-copied") is not None) == is_fed_back


def test_a_few_padded_batches_explain_the_tail(session_of):
    with ortview.watch() as app:
        session = session_of(slow_models.masked_encoder())
        for run in range(200):
            mask = np.zeros((4, 480 if run % 25 == 9 else 12), np.int64)
            mask[0], mask[:, :12] = 1, 1
            session.run(None, {"input_ids": mask, "attention_mask": mask})
    title = finding(app, "tail-latency").title
    assert "of runs have inputs 40.0× as large, and 7" in title
    assert finding(app, "padding")  # although the average run has almost none


def test_a_services_own_code_that_pauses_now_and_then(tmp_path):
    body = """
        def refresh():
            end = time.time() + 0.15
            while time.time() < end: pass
        session = make()
        for _ in range(5):
            go(session, 100); refresh()
        os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)
    """
    assert "times, refresh (app.py:" in finding(watched(tmp_path, body)[1], "long-pauses").title
    quick = watched(tmp_path, body.replace("0.15", "0.005"))[1]
    assert finding(quick, "long-pauses") is None


def test_models_with_one_file_name_are_told_apart_and_paired_by_content(here):
    for layers, name in enumerate(("vad", "enc", "dec"), 1):
        (here / name / "onnx").mkdir(parents=True)
        (here / name / "onnx/model.onnx").write_bytes(onnx_models.mlp(layers, 16, 2))
    for folder, names in (("a", ["enc", "dec"]), ("b", ["vad", "enc", "dec"]), ("c", ["dec"])):
        with ortview.watch(folder):
            for name in names:
                session = ort.InferenceSession(f"{name}/onnx/model.onnx")
                session.run(None, {session.get_inputs()[0].name: np.ones((2, 16), np.float32)})

    def paired(a, b):
        rows = cli("compare", a, b, "--format", "json").json["sessions"]
        return {row["name"] for row in rows if row["a_total_us"] and row["b_total_us"]}

    assert paired("a", "b") == {"enc", "dec"}
    assert paired("b", "c") == {"dec → model"}
