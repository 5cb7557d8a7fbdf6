"""A row about memory speaks of one call, and gives that call's sizes and shapes."""

from support import built, node

from ortview.render import console
from ortview.views.profile import memory


def test_a_nodes_row_is_its_fullest_call_and_the_peak_is_located():
    def run(rows, peak):
        sizes = {
            "mem_bytes_in_use": str(4000 * rows),
            "mem_arena_held": "9000000",
            "mem_in_use_peak": str(peak),
        }
        return [
            node(
                "add",
                100,
                "Add",
                inputs=f"float[{rows},1000]",
                output_size=str(4000 * rows),
                **sizes,
            )
        ]

    profile = built([run(1, 4000), run(50, 700_000), run(2, 700_000), run(1, 700_000)]).select(
        "all"
    )
    row = profile.memory().row(0, named=True)
    assert (row["in_use_bytes"], row["output_bytes"]) == (200_000, 200_000)
    text = " ".join(console.plain(memory.view(profile._scope)).split())
    assert "float[50,1000]" in text
    assert "The peak of 700 kB on CPU was reached by the end of add, in run 1." in text
