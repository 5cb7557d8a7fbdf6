"""Hand-built profiles in ORT's own style, real ones from ORT, and ways to run the command."""

import gzip
import importlib
import io
import json
import os
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx_models

import ortview
from ortview.cli.main import main
from ortview.core import shapes
from ortview.core.metadata import Metadata, as_event

zstd = importlib.import_module(
    "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
)
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "ORTVIEW_TRACEBACK": "1"}

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_profiles"
FALLBACK = SAMPLES / "webgpu_fallback.json"
FP32, INT8 = SAMPLES / "minilm_fp32.json.gz", SAMPLES / "minilm_int8.json.gz"
HOSTILE_NAMES = [
    "<b>x</b>",
    '<a href="https://example.com">y</a>',
    "</script><script>alert(1)</script>",
    "$x$",
    "%{y}",
    "[bold]z[/x]",
    "\x1b[31mred\x1b]0;title\x07",
    "a|b`c\nd",
    "=cmd()",
    "层\u202e",
]


def cases(count):
    """How many random cases to try."""
    return max(count // 10, 2) if os.environ.get("ORTVIEW_QUICK") else count


def event(name, ts, dur, cat="Session", tid=1, **args):
    return {
        "cat": cat,
        "pid": 1,
        "tid": tid,
        "dur": dur,
        "ts": ts,
        "ph": "X",
        "name": name,
        "args": args,
    }


def node(name, dur, op="MatMul", on="CPU", inputs="float[1,8192]", outputs=None, inside=(), **args):
    """`inside` lists the passes over a body, each a list of nodes."""

    def written(text):
        return [{tensor.dtype: list(tensor.dims)} for tensor in shapes.parse(text)]

    described = {"op_name": op, "provider": f"{on}ExecutionProvider", "output_size": "1000"}
    described |= {
        "input_type_shape": written(inputs),
        "output_type_shape": written(outputs or inputs),
    }
    return {"name": name, "dur": dur, "inside": inside, "args": described | args}


def pool(own=0, wait=0, core=0, workers=((0, -1),)):
    """Thread statistics, with (tasks so far, core) for each worker."""
    main_thread = {
        "thread_pool_name": "session-1-intra-op",
        "block_size": [1] if own else [],
        "core": core,
    }
    return {
        "thread_scheduling_stats": {
            "main_thread": main_thread | {"Distribution": 0, "Run": own, "Wait": wait},
            "sub_threads": {str(n): {"num_run": t, "core": c} for n, (t, c) in enumerate(workers)},
        }
    }


def _pass(nodes, now, gap, tid):
    events, start = [], now
    for index, one in enumerate(nodes):
        now += gap
        inner = now + 1
        for body in one["inside"]:
            more, inner = _pass(body, inner, 1, tid)
            events += more
        args = {"node_index": str(index)} | one["args"]
        kernels = args.pop("kernels", ())
        name = f"{one['name']}_kernel_time"
        events.append(event(name, now, one["dur"], "Node", tid, **args))
        events += [event("kernel", now + 1, us, "Kernel", -1, parent_name=name) for us in kernels]
        now += one["dur"]
    return [*events, event("SequentialExecutor::Execute", start, now - start, tid=tid)], now


def events_of(runs, gap=1, outside=2, startup=100, worker=1):
    """Each node follows a gap, and each run ends with time outside the executor. Nodes run on
    the thread `worker`, and Run() is called on thread 1."""
    events, now = [event("session_initialization", 0, startup)], startup + 10
    for nodes in runs:
        own, end = _pass(nodes, now, gap, worker) if nodes else ([], now)
        events += [*own, event("model_run", now, end + outside - now)]
        now = end + outside + 10
    return events


def as_bytes(events):
    def line(e):
        name, args = json.dumps(e["name"]), json.dumps(e["args"], separators=(",", " : "))
        times = f'"pid" :{e["pid"]},"tid" :{e["tid"]},"dur" :{e["dur"]},"ts" :{e["ts"]}'
        return f'{{"cat" : "{e["cat"]}",{times},"ph" : "X","name" :{name},"args" : {args}}}'

    return ("[\n" + ",\n".join(map(line, events)) + "\n]\n").encode()


def built(runs, **settings):
    return ortview.load(as_bytes(events_of(runs, **settings)))


def with_metadata(runs, startup=100, **metadata):
    raw = as_bytes(events_of(runs, startup=startup))
    return ortview.load(raw.replace(b"[\n", b"[\n" + as_event(Metadata(**metadata)) + b",\n", 1))


def steady(*times_us):
    """One-node runs of these lengths."""
    return built([[node("a", time_us)] for time_us in times_us], gap=0, outside=0)


def new_session(model, folder, threads=1, **settings):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "profile"))
    options.intra_op_num_threads = threads
    for key, value in settings.items():
        setattr(options, key, value)
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def recorded(model, feeds, **settings):
    """The bytes of a real profile, with a run for each of `feeds`."""
    with tempfile.TemporaryDirectory() as folder:
        session = new_session(model, folder, **settings)
        for feed in feeds:
            session.run(None, feed)
        return Path(session.end_profiling()).read_bytes()


def evenly_timed(raw, call_us=1000):
    """A real, sequential profile with calls of one length, so that no share depends on the load."""
    runs = [[]]
    for one in json.loads(raw):
        if one["name"].endswith("_kernel_time"):
            name = one["name"].removesuffix("_kernel_time")
            runs[-1].append(node(name, call_us) | {"args": one["args"]})
        elif one["name"] == "model_run":
            runs.append([])
    return as_bytes(events_of(runs[:-1]))


def chain(names, op="Tanh", dtype=onnx_models.FLOAT):
    b = onnx_models.Builder()
    x = b.input("x", ["n"], dtype)
    for name in names:
        x = b.add(op, name, x)
    return b.model(x)


def ones(*shape, name="x", dtype=np.float32):
    return {name: np.ones(shape, dtype)}


def hostile_profile():
    return recorded(chain(HOSTILE_NAMES), [ones(20_000)] * 6)


def finding(profile, finding_id):
    return next((found for found in profile.findings() if found.id == finding_id), None)


def warning_ids(profile):
    return [notice.id for notice in profile.warnings]


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(list(map(str, arguments)))
    return Result(status, out.getvalue(), err.getvalue())


def run_program(*command, environment=None, **options):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        env=os.environ | (environment or {}),
        check=False,
        **options,
    )
    return Result(done.returncode, done.stdout.decode(), done.stderr.decode())


def process(*arguments, python=sys.executable, **options):
    """The same as `cli`, in a process of its own."""
    return run_program(python, "-m", "ortview", *arguments, **options)


def retimed(raw, extra_us):
    """A real profile in which `extra_us(event)` is added to calls, and all later events move."""
    events = json.loads(gzip.decompress(raw) if raw.startswith(b"\x1f") else raw)
    calls = sorted((e["ts"] + e["dur"], extra_us(e)) for e in events if e["cat"] == "Node")
    ends, added = (
        np.array([end for end, _ in calls]),
        np.cumsum([0] + [extra for _, extra in calls]),
    )
    for e in events:
        start, end = (
            int(t + added[np.searchsorted(ends, t, "right")]) for t in (e["ts"], e["ts"] + e["dur"])
        )
        e["ts"], e["dur"] = start, end - start
    return as_bytes(events)
