"""The browser filters nodes and writes numbers as the terminal does."""

import random

import pytest
from support import FALLBACK, FP32, INT8, built, node

import ortview
from ortview.core import units
from ortview.ui.browser.report import script
from ortview.views.comparison import changes
from ortview.views.filtering import wanted_nodes

pytestmark = pytest.mark.slow

# Each filter, and the nodes that it finds among those of `mixed`.
FILTERS = {
    "op:MatMul": ["/a/mm"],
    "matmul": ["/a/mm", "/b/fused"],
    "directml": ["/a/mm", "/b/fused"],
    "dml": ["/a/mm", "/b/fused"],
    "is:CPU": ["/b/resize"],
    "is:directml /b": ["/b/fused"],
    "finding:cpu-fallback": ["/b/resize"],
    "op:mat": [],
    "  /B   RESIZE ": ["/b/resize"],
}


@pytest.fixture(scope="module")
def mixed():
    run = [
        node("/a/mm", 500, on="Dml"),
        node("/b/resize", 900, "Resize"),
        node("/b/fused", 400, "FusedMatMul", on="Dml"),
    ]
    return built([run] * 3)


def search(tab, text):
    code = """const input = document.querySelector(".ov-search input");
        input.value = text; input.dispatchEvent(new Event("input"))"""
    tab.box(".ov-search input")
    tab.run(code, text=text)
    tab.next_frame()


def test_both_filters_find_the_same_nodes(chromium, report, mixed):
    chromium.open(report(mixed))
    chromium.click("[role=tab]", "Slowest")
    for text, names in FILTERS.items():
        assert (
            mixed._scope.trace.nodes["name"].filter(wanted_nodes(mixed._scope, text)).to_list()
            == names
        )
        search(chromium, text)
        assert chromium.texts(".ov-body .ov-row > :first-child") == names


@pytest.mark.parametrize("sources", [(FP32, INT8), (FALLBACK, None)])
def test_both_filters_keep_the_same_rows_of_a_comparison(chromium, report, sources):
    compared = ortview.compare(*sources)
    chromium.open(report(compared))
    chromium.click("[role=tab]", "Nodes")
    for text in ("op:MatMul", "layer.0", "op:Softmax layer"):
        rows = len(changes.table(compared._pair, "node", text).rows)
        assert 0 < rows < len(compared.nodes())
        search(chromium, text)
        chromium.until_text(".ov-note", f"The filter keeps {rows:,} of")


def test_both_write_numbers_alike(chromium):
    seeded = random.Random(0)
    values = [
        0,
        0.25,
        0.5,
        2.5,
        9.95,
        10.5,
        99.95,
        999.4,
        999.5,
        1125,
        9995,
        12_250,
        999_500,
        2.5e9,
    ]
    values += [round(10 ** seeded.uniform(-1, 10), seeded.choice([0, 1, 4])) for _ in range(3000)]
    shares = [0, 0.0005, 0.0625, 0.0995, 0.125, 0.995, 0.9995, 1, 1.0004, 1.5]
    shares += [round(seeded.random() ** 2, seeded.choice([3, 4, 9])) for _ in range(3000)]
    for name, numbers in (("duration", values), ("size", values), ("share", shares)):
        code = f"{script('format')} return numbers.map((value) => module_format.{name}(value))"
        assert chromium.run(code, numbers=numbers) == list(map(getattr(units, name), numbers))
