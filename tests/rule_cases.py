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
