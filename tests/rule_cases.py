"""Built profiles that several tests of the rules share."""

from built_layers import on_openvino
from support import as_bytes, built, events_of, node, pool

import ortview


def gpu(name="g", dur=500, **more):
    return node(name, dur, on="CUDA", **more)


def apart(times_us, idle_us):
    """One-node runs, each with its length, and the time from the end of the one before."""
    events, now = [], 0
    for thread, (time_us, gap_us) in enumerate(zip(times_us, idle_us, strict=True), 1):
        now += gap_us
        for one in events_of([[gpu(dur=time_us)]], gap=0, outside=0, startup=0)[1:]:
            events.append(one | {"ts": one["ts"] + now, "tid": thread})
        now += time_us
    return ortview.load(as_bytes(events))


def overlapping(time_us):
    return apart([1000] * 3 + [time_us] * 4, [0] * 4 + [-time_us // 2] * 3)


def stalling(session, stall_us):
    def run(number):
        stats = pool(50, workers=[(number, 1)])
        stats["thread_scheduling_stats"]["main_thread"]["thread_pool_name"] = (
            f"session-{session}-intra-op"
        )
        return [node(f"n{n}", 500 + (stall_us if n == number else 0), **stats) for n in range(9)]

    return built([run(number) for number in range(9)])


def equal_convs(slow_us, weight="float[8,8,3,3]"):
    image = "float[1,8,9,9]"
    usual = node("a", 200, "Conv", inputs=f"{image} float[8,8,3,3]", outputs=image)
    return built(
        [[usual, node("b", slow_us, "Conv", inputs=f"{image} {weight}", outputs=image)]] * 3
    )


def products(rows):
    return built([[node("a", 9000, inputs=f"float[{rows},4096]")]] * 2)


def layered(*times_us):
    return ortview.load(on_openvino([times_us] * 2))


def in_types(*types):
    layers = [(f"l{n}", "Convolution", f"jit_{name}") for n, name in enumerate(types)]
    return ortview.load(on_openvino([[300] * len(types)] * 2, layers))


def repeated(*run):
    return built([list(run)] * 2)


def int4(op="MatMulNBits"):
    return repeated(node("q", 900, op, inputs="float[1,1,64]"))


def quantised_conv(dtype):
    return repeated(node("c", 900, "QLinearConv", inputs=f"{dtype}[1,8,8,8]"))


def between_conversions(last_op):
    wide, real = "uint16[1,8,8,8]", "float[1,8,8,8]"
    return repeated(
        node("dq", 20, "DequantizeLinear", inputs=wide, outputs=real),
        node("c", 900, "Conv", inputs=real),
        node("q", 20, last_op, inputs=real, outputs=wide),
    )


def dequantising(parameter_bytes):
    weight = {"inputs": "int8[64,64]", "outputs": "float[64,64]"}
    converting = node("dq", 400, "DequantizeLinear", **weight, parameter_size=str(parameter_bytes))
    return repeated(converting, node("m", 600))


def growing(step):
    """Each token adds 100 µs."""
    lengths = range(2, 2 + 11 * step, step)
    return built(
        [[node("m", 100 * n, inputs=f"float[1,{n},64]")] for n in lengths], gap=0, outside=0
    )


def generating(upload_us):
    """Steps on a GPU, each of which starts `upload_us` later for each token of its cache."""
    events, now = [], 0
    for past in range(20, 40):
        cache = f"float[1,4,{past},16] float[1,4,1,16]"
        layers = [
            gpu(
                "embed", 20, op="Gather", inputs="float[99,64] int64[1,1]", outputs="float[1,1,64]"
            ),
            gpu("project", 20, inputs="float[1,1,64]"),
        ]
        layers += [
            gpu(f"cache{n}", 20, op="Concat", inputs=cache, outputs=f"float[1,4,{past + 1},16]")
            for n in range(4)
        ]
        *inside, run = events_of([layers], gap=0, outside=1000, startup=0)[1:]
        events += [event | {"ts": event["ts"] + now + past * upload_us} for event in inside]
        events.append(run | {"ts": run["ts"] + now, "dur": run["dur"] + past * upload_us})
        now += 20_000
    return ortview.load(as_bytes(events))


def serving(large_us):
    """One run in 20 has a larger input."""
    small, large = (
        node("m", 500, inputs="float[1,8,64]"),
        node("m", large_us, inputs="float[1,90,64]"),
    )
    return built([[large if n % 20 == 10 else small] for n in range(100)], gap=0, outside=0)


def pausing_after_a_copy(pause_us):
    run = [gpu("a", 50), gpu("down", 50, op="MemcpyToHost"), node("b", 30, "Reshape")]
    events = events_of([run] * 3)
    for before in [one for one in events if one["name"].startswith("down")]:
        at_us = before["ts"] + before["dur"]
        for one in events:
            if one["ts"] >= at_us:
                one["ts"] += pause_us
            elif one["ts"] + one["dur"] > at_us:
                one["dur"] += pause_us
    return ortview.load(as_bytes(events))
