import asyncio
import os
import random
import re
import threading
from pathlib import Path
from unittest.mock import Mock

import onnx_models
import pytest
from built_applications import write_application
from built_layers import on_openvino
from driving import click_on, cursor_line, drive, line_of, loaded, text_of, viewer
from support import (
    FALLBACK,
    FP32,
    INT8,
    SAMPLES,
    as_bytes,
    cases,
    events_of,
    hostile_profile,
    node,
    pool,
)
from textual import events

from ortview.reader.folder import profiles_in
from ortview.ui.terminal.app import Viewer
from ortview.ui.terminal.loading import Loader

SNAPSHOTS = Path(__file__).parent / "snapshots"


def layers(first_us=400):
    return [
        one
        for n in range(2)
        for one in (
            node(f"/enc/layer.{n}/qkv/MatMul", first_us + n, on="CUDA"),
            node(f"Memcpy_token_{n}", 60, "MemcpyToHost", "CUDA"),
            node(
                f"/enc/layer.{n}/Attention",
                900 - n,
                "Attention",
                **pool(700, 100, workers=[(n + 1, 1)]),
            ),
            node(f"/enc/layer.{n}/Shape", 2, "Shape", **pool(workers=[(n + 1, 1)])),
        )
    ]


PROFILE = as_bytes(events_of([layers(9000), *(layers(400 + n) for n in range(5))]))
FASTER = as_bytes(events_of([layers(100 + n) for n in range(5)]))


@pytest.mark.parametrize(
    ("name", "sources", "keys", "size"),
    [
        ("timeline", [PROFILE], "", (80, 24)),
        ("timeline-wide", [PROFILE], "", (130, 36)),
        ("slowest", [PROFILE], "2", (80, 24)),
        ("providers", [PROFILE], "3", (100, 40)),
        ("findings", [PROFILE], "6", (80, 24)),
        ("comparison", [PROFILE, FASTER], "", (140, 30)),
    ],
)
def test_looks(name, sources, keys, size):
    """Set ORTVIEW_UPDATE_SNAPSHOTS=1 to accept a change, and read the diff."""
    screen = "".join(
        f"{line.rstrip()}\n" for line in drive(sources, keys, size=size)[0].splitlines()
    )
    if os.environ.get("ORTVIEW_UPDATE_SNAPSHOTS"):
        (SNAPSHOTS / f"{name}.txt").write_text(screen, "utf-8")
    assert screen == (SNAPSHOTS / f"{name}.txt").read_text("utf-8")


def test_a_full_header_still_shows_its_warning_on_a_small_screen():
    (screen,) = drive([FALLBACK], [])
    assert "Hardmax nodes fell back to the CPU" in "".join(screen.splitlines()[:5])


def test_zoom_from_the_session_to_a_microsecond_and_back():
    first, session, close, panned, back = drive([PROFILE], [], ["z"], ["w"] * 30, ["d"] * 7, ["0"])
    assert (" session " in first, " session " in session) == (False, True)
    ticks = [float(re.search(r"▏([\d.]+) [µm]s", screen)[1]) for screen in (close, panned)]
    assert ticks[1] - ticks[0] in (pytest.approx(1), pytest.approx(0.001))
    assert cursor_line(back).split()[:3] == cursor_line(first).split()[:3]


def test_runs_by_key_click_and_prompt():
    async def click_first_run(pilot):
        await pilot.click(offset=(28, line_of(pilot, " run 4, ")))

    after, clicked, selected, refused = drive(
        [PROFILE], ["]"], click_first_run, ["r", *"1:3", "enter"], ["r", "x", "enter"]
    )
    assert "run 4, steady" in after
    assert "layer.0/Attention" in cursor_line(after)
    assert "run 0, warm-up" in clicked
    assert "2 of 6 runs" in selected
    assert "not a selection" in refused


def test_the_mouse_zooms_and_drags():
    windows = []

    async def wheel(pilot):
        lanes, y = pilot.app.screen.frame, line_of(pilot, " CUDA ")
        for _ in range(6):
            lanes.post_message(events.MouseScrollUp(lanes, 65, y, 0, 0, 0, False, False, False))
        await pilot.pause()
        windows.append(pilot.app.screen.timeline.window(0))

    async def drag(pilot):
        await pilot.mouse_down(offset=(70, line_of(pilot, " CUDA ")))
        await pilot.hover(offset=(60, line_of(pilot, " CUDA ")))
        await pilot.mouse_up(offset=(60, line_of(pilot, " CUDA ")))
        windows.append(pilot.app.screen.timeline.window(0))

    drive([PROFILE], wheel, drag)
    assert (
        windows[0].span_us
        == pytest.approx(windows[1].span_us)
        == pytest.approx(2739 / 1.6**3, rel=0.01)
    )
    assert windows[1].start_us - windows[0].start_us == pytest.approx(windows[0].span_us * 10 / 31)


def test_enter_leads_to_the_timeline_and_escape_comes_back():
    table, there, back = drive([PROFILE], ["2", "down", "down"], ["enter"], ["escape"])
    assert "layer.1/qkv/MatMul" in cursor_line(table)
    assert "layer.1/…/MatMul" in cursor_line(there)
    assert "/enc/layer.1/qkv/MatMul   MatMul" in there
    assert back == table


def test_grouping_and_sorting():
    ops, shapes, by_name, reverse = drive(
        [PROFILE], ["2", "g"], ["g"], ["g", "g", "s"], click_on("node▴")
    )
    assert cursor_line(ops).startswith("▶Attention")
    assert "1×8192" in cursor_line(shapes)
    assert "/enc/layer.0/Attention" in cursor_line(by_name)
    assert "Memcpy_token_1" in cursor_line(reverse)


def test_the_filter_applies_to_every_view():
    lanes, table, nothing, cleared = drive(
        [PROFILE], ["/", *"qkv", "enter"], ["2"], ["/", "z", "enter"], ["escape"]
    )
    assert (lanes.count("/MatMul"), "Shape" in lanes) == (2, False)
    assert table.count("/enc/layer") == 2
    assert "Nothing matches" in nothing
    assert cleared.count("/enc/layer") == 6


def test_a_finding_leads_to_its_evidence_and_copies_its_remedy():
    async def check_clipboard(pilot):
        assert "--provider cuda" in pilot.app.clipboard

    *_, evidence = drive([PROFILE], ["6", "y"], check_clipboard, ["down", "down", "enter"])
    assert "layer.1/Attention" in cursor_line(evidence)


def test_fifty_thousand_rows():
    many = as_bytes(events_of([[node(f"n{n}", 1 + n) for n in range(cases(50_000))]]))
    first, last = drive([many], ["2"], ["end"])
    assert (cursor_line(first).split()[0], cursor_line(last).split()[0]) == (
        f"▶n{cases(50_000) - 1}",
        "▶n0",
    )
    assert "time/run" in last


def test_eighty_workers_fit_one_screen():
    raw = as_bytes(
        events_of([[node("a", 900, **pool(800, workers=[(n + 1, n) for n in range(79)]))]])
    )
    (screen,) = drive([raw], ["4"], size=(160, 48))
    assert "#79" in screen
    assert "#79" in drive([raw], ["4", "pagedown", "pagedown"])[0]


def test_help_palette_theme_and_resize():
    async def is_light(pilot):
        assert not pilot.app.current_theme.dark

    async def resize(pilot):
        await pilot.resize_terminal(200, 60)

    async def run_command(pilot):
        await pilot.press("ctrl+p", *"Threads", "enter")
        await pilot.pause()

    keys, _, _, large, threads = drive(
        [PROFILE], ["?"], ["escape", "t"], is_light, resize, run_command
    )
    assert "Zoom in" in keys
    assert max(len(line.rstrip()) for line in large.splitlines()) > 190
    assert "distributing work" in threads


@pytest.mark.parametrize("size", [(20, 6), (45, 12)])
def test_a_tiny_terminal_does_not_crash(size):
    assert all(drive([FALLBACK], *"1234567?", size=size) + drive([FP32, INT8], *"15", size=size))


def test_walking_the_graph(tmp_path):
    (tmp_path / "m.onnx").write_bytes(onnx_models.mnist_cnn())
    details, consumer, producer = drive(
        [SAMPLES / "mnist_cnn.json"],
        ["2", "enter", "v"],
        ["escape", "o"],
        ["i"],
        model=tmp_path / "m.onnx",
    )
    assert "FLOPs" in details
    assert "pads=[2,2,2,2]" in details
    assert "MaxPool" in cursor_line(consumer)
    assert "Relu" in cursor_line(producer)
    assert re.search(r"■ MaxPool \S+ µs → this Conv → ■ MaxPool \S+ µs", details)


def test_names_stay_text():
    screens = drive([hostile_profile()], [], ["2"], ["4"], ["5"], ["6"], size=(140, 50))
    assert all(name in screens[1] for name in ("[bold]z[/x]", "<b>x</b>", "␛[31mred"))
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", "".join(screens))


def test_a_bad_file_ends_with_its_error():
    async def run():
        async with viewer([b"{}"]) as pilot:
            return pilot.app

    assert "not an ONNX Runtime profile" in str(asyncio.run(run()).return_value)


def test_the_picker(tmp_path):
    for age, name in enumerate(["run_10.json", "run_9.json"]):
        (tmp_path / name).write_bytes(PROFILE if age else FASTER)
        os.utime(tmp_path / name, (1e9 - age, 1e9 - age))
    (tmp_path / "config.json").write_text("{}")
    steps = [], ["enter"], ["escape", "a", "enter"], ["escape", "c"]
    listing, one, both, compared = drive([], *steps, folder=profiles_in(tmp_path))
    assert ("run_10.json" in cursor_line(listing), "config" in listing) == (True, False)
    assert one.startswith(" run_10.json")
    assert both.startswith(" run_9.json and 1 more")
    assert "× slower than A" in compared


def test_two_runs_of_one_file_from_a_key():
    compared, back = drive([PROFILE], ["c", "0", "enter"], ["escape"])
    assert "A: run 3  B: run 0" in compared
    assert "Timeline" in back


def burst(*keys):
    """A step that sends keys as a slow link does: all at once."""

    async def step(pilot):
        for key in keys:
            pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await pilot.pause(0.05)

    return step


def test_keys_in_a_burst_act_in_order():
    _, selected, palette = drive(
        [PROFILE], [], burst("r", *"all", "enter", "2"), burst("ctrl+p", *["enter"] * 4)
    )
    assert "6 runs, including warm-up" in selected
    assert "[node]" in selected
    assert palette.count("\n") == selected.count("\n")
    assert "Timeline" in palette


@pytest.mark.parametrize("kind", ["sample", "no runs", "no nodes", "large", "layers", "app"])
def test_random_bursts_never_crash_or_blank_the_screen(kind, tmp_path):
    sources = {
        "sample": [FALLBACK],
        "no runs": [as_bytes(events_of([]))],
        "no nodes": [PROFILE, as_bytes(events_of([[]]))],
        "large": [FP32],
        "layers": [on_openvino([[100, 900, 300]] * 3)],
        "app": [write_application(tmp_path / "app")],
    }[kind]
    rng = random.Random(0)
    keys = [
        *"1234567gsSwadjk0fzxyABCionrctvem",
        "space",
        "backspace",
        "full_stop",
        "slash",
        "ctrl+p",
        "question_mark",
        "minus",
        "end",
    ]
    keys += ["enter", "escape", "down", "right_square_bracket", "comma", "pageup"] * 3

    async def monkey(pilot):
        for _ in range(cases(25)):
            if rng.random() < 0.15:
                await pilot.resize_terminal(rng.randrange(30, 170), rng.randrange(10, 50))
            await burst(*rng.choices(keys, k=rng.randrange(1, 7)))(pilot)
            width, height = pilot.app.size
            await pilot.click(offset=(rng.randrange(width), rng.randrange(height)))
            assert len(text_of(pilot.app).split()) > 5

    drive(sources, monkey)


def test_one_provider_is_coloured_by_op_until_a_key_is_pressed():
    by_op, by_module, by_provider = (
        "".join(s.splitlines()[1:3]) for s in drive([FP32], [], "C", "C", size=(160, 48))
    )
    assert re.search(r"matrix products \d\d%", by_op)
    assert "attention/self" in by_module
    assert "CPU 93%" in by_provider


def test_the_runs_tab_follows_the_filter():
    by_phase, by_node = drive(
        [PROFILE], ["7", "/", *"warm", "enter"], ["escape", "/", *"qkv", "enter"]
    )
    assert "steady" not in by_phase
    assert re.search(r"warm-up .* 18.0 ms", by_node)


def test_a_large_file_shows_its_first_runs_while_it_loads(tmp_path, monkeypatch):
    path, go_on = tmp_path / "large.json", threading.Event()
    path.write_bytes(as_bytes(events_of([layers()] * 500)))
    monkeypatch.setattr("ortview.reader.cache._PREVIEW_BYTES", 1)
    monkeypatch.setattr("ortview.reader.cache._WORTH_A_PREVIEW", 1)
    whole = Loader._load
    monkeypatch.setattr(Loader, "_load", lambda loader: go_on.wait() and whole(loader))

    async def run():
        app = Viewer([path])
        async with app.run_test() as pilot:
            while "Still reading" not in text_of(app):
                await pilot.pause(0.01)
            await pilot.press("2")
            partial = text_of(app)
            go_on.set()
            await loaded(pilot)
            return partial, text_of(app)

    monkeypatch.setattr("ortview.ui.terminal.loading.gc", Mock())
    partial, filled = asyncio.run(run())
    assert ("500 runs" in partial, "[node]" in partial) == (False, True)
    assert ("500 runs" in filled, "[node]" in filled, "Still reading" in filled) == (
        True,
        True,
        False,
    )


def test_each_provider_has_its_colour_in_the_header_and_on_its_track():
    colours = {}

    async def look(pilot):
        for strip in pilot.app.screen._compositor.render_strips():
            title = strip.text.split()[0] if strip.text.strip() else ""
            used = {
                segment.style.color.name
                for segment in strip
                if segment.style and segment.style.color
            }
            colours.setdefault(title, used)

    drive([FALLBACK], look, size=(160, 48))
    webgpu, cpu, copies = "#12a87e", "#56a8e0", "#d55e00"
    assert {webgpu, copies} <= colours["run"]
    assert [colours[title] & {webgpu, cpu, copies} for title in ("WebGPU", "CPU")] == [
        {webgpu},
        {cpu},
    ]


def test_it_opens_on_the_costliest_path_with_the_next_step():
    first, down, folded, opened = drive([PROFILE], [], ["down"], ["backspace"], click_on("▸ Shape"))
    assert "run 3, typical" in first
    assert ("Next step" in first, "Next step" in down) == (True, False)
    assert [cursor_line(screen).split()[1] for screen in (first, down, folded)] == [
        "layer.0/Attention",
        "layer.1/Attention",
        "Attention",
    ]
    assert "layer.1/Attention" not in folded
    assert "layer.1/Shape" in opened


def test_a_comparison_zooms_to_both_sides_of_a_row():
    async def check(pilot):
        timeline = pilot.app.screen.timeline
        a, b = (
            mark.window.start_us - timeline.window(mark.side).start_us for mark in timeline.marks
        )
        assert a == pytest.approx(b)
        assert timeline.window(0).span_us == timeline.window(1).span_us < 2000

    steps = ["down", "f"], check, ["x"], ["R", "1", "enter"], ["3"]
    first, _, swapped, few, ops = drive([PROFILE, FASTER], *steps, size=(120, 40))
    assert "× faster than A" in first
    assert re.search(r"qkv/MatMul +403 µs +103 µs +-300 µs", cursor_line(first))
    assert "× slower than A" in swapped
    assert "Unclear" in few
    assert cursor_line(ops).startswith("▶MatMul")


def test_a_fused_row_gives_each_member_its_own_time():
    (screen,) = drive([FP32, INT8], [*"/output/dense", "enter", "end"], size=(160, 48))
    assert re.search(r"A .* MatMul 1×128×1536 433 µs +Add 384, 1×128×384 13 µs +this call", screen)


def test_small_nodes_share_a_row_and_can_still_be_reached():
    run = [node(f"n{n}", 5000 if n % 100 == 50 else 5, "Add") for n in range(300)]
    first, single, back = drive([as_bytes(events_of([run]))], [], ["full_stop"], ["comma"])
    assert all(name in first for name in ("n50 ", "n150 ", "n250 ", "297 smaller parts"))
    assert [cursor_line(screen).split()[1] for screen in (single, back)] == ["n51", "n50"]
    assert "n49 " not in back


def test_a_node_in_a_loop_opens_to_its_calls():
    passes = [
        [node("/rnn/cell/MatMul", 100 + n), node("/rnn/cell/Tanh", 5, "Tanh")] for n in range(3)
    ]
    content = as_bytes(events_of([[node("/rnn/Loop", 340, "Loop", inside=passes)]] * 3))
    opened, second = drive([content], ["enter"], ["down", "down"])
    assert re.findall(r"call \d +(\d+) µs", opened) == ["100", "101", "102"]
    assert "this call 101 µs" in second


def test_a_tab_with_little_to_say_is_dimmed_and_says_how_to_get_more():
    async def look(pilot):
        assert pilot.app.screen._tab_bar.thin >= {"Providers", "Threads", "Memory"}

    _, threads = drive([as_bytes(events_of([[node("a", 500)]] * 3))], look, ["4"])
    assert "intra_op_num_threads" in threads
    assert "500 µs" in cursor_line(threads)


@pytest.mark.parametrize(
    "sources", [[FALLBACK], [FP32, INT8], [SAMPLES / "ocr"], [SAMPLES / "openvino_layers.json"]]
)
def test_the_header_has_at_most_four_lines(sources):
    (screen,) = drive(sources, [])
    assert "Timeline" in "".join(screen.splitlines()[:5])


def test_a_launch_lists_its_kernels_by_their_own_names():
    events = events_of([[node("conv", 50, "Conv", on="CUDA", kernels=[300])]] * 4, outside=400)
    for one in events:
        one["name"] = "sm90_xmma_fprop" if one["cat"] == "Kernel" else one["name"]
    (screen,) = drive([as_bytes(events)], ["down"], size=(120, 40))
    assert re.search(r"sm90_xmma_fprop +300 µs", screen)


def test_rows_by_shape_keep_the_kernel_size_that_tells_them_apart():
    shapes = "float[1,512,128,128] float[512,512,{0},{0}] float[512]"
    run = [node(f"c{k}", 500 * k, "ConvTranspose", inputs=shapes.format(k)) for k in (3, 5)]
    (screen,) = drive([as_bytes(events_of([run] * 4))], ["2", "g", "g"])
    assert re.findall(r"ConvTranspose.*512×(\d×\d)", screen) == ["5×5", "3×3"]
