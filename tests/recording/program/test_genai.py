"""onnxruntime-genai, whose sessions are native."""

import sys

import genai_model
import pytest
from support import cli, finding, process, run_program

import ortview

pytestmark = pytest.mark.slow

CHAT = """
import onnxruntime_genai as og
model = og.Model("tiny")
options = og.GeneratorParams(model)
options.set_search_options(min_length=40, max_length=40)
generator = og.Generator(model, options)
generator.append_tokens(og.Tokenizer(model).encode("Once upon a time"))
while not generator.is_done():
    generator.generate_next_token()
print(list(map(int, generator.get_sequence(0))))
raise SystemExit(3)
"""


@pytest.fixture
def folder(tmp_path):
    return genai_model.write(tmp_path / "tiny")


@pytest.mark.parametrize("has_compiler", [True, False])
def test_an_unchanged_program(folder, tmp_path, has_compiler):
    """Without a compiler there is only the overlay, as on Windows and macOS."""
    (tmp_path / "chat.py").write_text(CHAT)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    command = [sys.executable, "chat.py"]
    environment = {} if has_compiler else {"PATH": "", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    plain = run_program(*command, cwd=tmp_path)
    result = process("run", "-o", "out", "--", *command, cwd=tmp_path, environment=environment)
    assert (result.status, result.out) == (plain.status, plain.out) == (3, plain.out)
    assert all(
        said in result.err for said in ("first token after", "tokens per second", "between runs")
    )
    app = ortview.load(tmp_path / "out")
    assert app.sessions()["name"][0] == "tiny"
    assert app["tiny"].runs()["phase"].to_list() == ["prefill"] + ["decode"] * 23
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_record_takes_the_folder(folder, tmp_path):
    result = cli("record", folder, "--prompt-text", "Hello there", "-o", tmp_path / "p.json")
    profile = ortview.load(tmp_path / "p.json")
    assert (result.status, profile.to_dict()["decoding"]["by_prompt_length"][0]["tokens"]) == (
        0,
        11,
    )
    assert finding(profile, "int4-accuracy-level").remedy.endswith("ortview tune GENAI_FOLDER")


def test_generate_takes_the_size_of_the_cache_from_the_configuration(folder):
    profile = ortview.record(folder / "model.onnx", generate=4, prompts=[8])
    assert profile.runs()["phase"].to_list()[-5:] == ["prefill"] + ["decode"] * 4


def test_tune_compares_the_accuracy_level_and_the_threads(folder):
    tuning = ortview.tune(folder, prompt_text="Hello", threads=[1], max_error=1, budget_s=60)
    timed = {
        name for row in tuning.to_dict()["candidates"] if row["ratio"] for name in row["changes"]
    }
    assert timed >= {"accuracy-level", "threads-1"}
