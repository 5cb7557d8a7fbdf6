"""What a first screen opens, and what it says to do next."""

from driving import cursor_line, drive
from support import FP32, INT8, SAMPLES, as_bytes, built, events_of, node, pool

import ortview
from ortview.render import console
from ortview.views.profile.tree import ProfileTree


def opened(profile, room):
    tree = ProfileTree(profile._scope)
    rows, cursor = tree.opening(room)
    return [row.title for row in tree.open_rows(rows, None)], cursor.title


def next_step(result):
    return " ".join(console.plain(result._subject.next_step()).split())


def test_the_costliest_module_opens_with_as_many_rows_as_fit():
    times_us = {"a": 100, "b": 4000, "c": 110, "d": 900, "e": 120, "f": 130}
    run = [node(f"/body/{name}/Conv", time_us, "Conv") for name, time_us in times_us.items()]
    profile = built([[*run, node("/head/Gemm", 2000, "Gemm")]] * 4)
    rows = ["body", "b/Conv", "d/Conv", "4 smaller parts", "head/Gemm"]
    assert opened(profile, 5) == (rows, "b/Conv")
    assert len(opened(profile, 20)[0]) == 8


def test_many_equal_repeats_stay_folded_and_keep_the_cursor():
    run = [node(f"/layers.{n}/MatMul", 500 + n) for n in range(30)]
    assert opened(built([[*run, node("/head/Add", 900, "Add")]] * 4), 20) == (
        ["layers ×30", "head/Add"],
        "layers ×30",
    )


def test_a_tall_screen_shows_every_top_module():
    run = [node(f"/m{chr(97 + n)}/Conv", 9000 if n == 3 else 50, "Conv") for n in range(20)]
    profile = built([run] * 4)
    assert len(opened(profile, 30)[0]) == 20
    assert opened(profile, 10)[0] == ["md/Conv", "19 smaller parts"]


def on_cuda(launch_us, wait_us):
    run = [
        node("/stem/Conv", launch_us, "Conv", on="CUDA", kernels=[20]),
        node("/body/Conv", 10, "Conv", on="CUDA", kernels=[400]),
        node("out", wait_us, "MemcpyToHost", on="CUDA"),
    ]
    return as_bytes(events_of([run] * 4))


def test_where_launches_take_the_time_the_tree_shows_them_and_follows_them():
    (screen,) = drive([on_cuda(launch_us=5000, wait_us=500)], [], size=(120, 30))
    assert cursor_line(screen).split()[1:7] == ["stem/Conv", "20", "µs", "0.4%", "5.00", "ms"]


def test_a_wait_in_a_copy_is_not_launch_time():
    (screen,) = drive([on_cuda(launch_us=10, wait_us=5000)], [], size=(120, 30))
    assert "share  mostly" in screen
    assert "body/Conv" in cursor_line(screen)


def test_a_lone_first_run_has_a_next_step():
    profile = built([[node("a", 5000, "Conv")]])
    assert next_step(profile).startswith("→ The file has only a first run")
    assert "Run each input shape a few times" in " ".join(repr(profile).split())


def test_a_group_is_not_called_serial_because_of_one_node():
    def sentence(pooled_nodes):
        pooled = [
            node(f"p{n}", 4000, **pool(3900, workers=((n + 1, 1),))) for n in range(pooled_nodes)
        ]
        profile = built([[node("serial", 5000, **pool()), *pooled]] * 4)
        return " ".join(repr(profile).split())

    assert "mostly on one of the 2 threads" in sentence(pooled_nodes=1)
    assert "mostly on one of the 2 threads" not in sentence(pooled_nodes=5)


def test_a_comparison_says_what_to_do_next():
    assert next_step(ortview.compare(FP32, INT8)).startswith("→ Check that the outputs agree")
    assert "outputs agree" not in next_step(ortview.compare(INT8, FP32))
    on_gpu = [node("a", 900, on="CUDA"), node("b", 900, "Resize", on="CUDA")]
    fallen = [on_gpu[0], node("b", 9000, "Resize")]
    step = next_step(ortview.compare(built([on_gpu] * 9), built([fallen] * 9)))
    assert step.startswith("Only in B: 1 Resize node fell back to the CPU")
    assert "→ Find out why CUDA did not take Resize." in step


def test_an_applications_sessions_open_to_their_slowest_ops():
    (screen,) = drive([SAMPLES / "ocr"], [], size=(160, 45))
    op, share = ortview.load(SAMPLES / "ocr")["PP-OCRv4_rec"].ops()["op", "run_share"].row(1)
    assert f"  {op} {share:.0%}  " in screen
    assert "DetPreProcess.normalize  " in screen


def test_a_node_of_unknown_size_is_given_no_rate(case):
    text = " ".join(repr(ortview.load(case("signed_activations"))).split())
    assert "QLinearConv 1×28×28×32 → 1×28×28×32 (5 nodes) takes 95%" in text
    assert "moves 0 B" not in text
