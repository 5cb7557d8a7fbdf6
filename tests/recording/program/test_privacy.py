"""A recording can be sent to a stranger."""

import onnx
import onnx_models
import pytest
from programs import watched
from support import cli

from ortview.recording.program.launching import program_name


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("python -mserver --token SECRET", "server"),
        ("python -u -m pkg.server SECRET", "pkg.server"),
        ("python -uc SECRET", "python"),
        ("python -cSECRET app.py", "python"),
        ("python - SECRET", "python"),
        ("python -X dev app.py SECRET", "app.py"),
        ("node --token SECRET app.py", "node"),
        ("./serve SECRET", "serve"),
    ],
)
def test_no_argument_becomes_the_programs_name(here, command, name):
    (here / "app.py").touch()
    assert program_name(command.split()) == name


@pytest.mark.slow
def test_option_values_and_input_values_are_not_stored(here):
    b = onnx_models.Builder()
    ids = b.input("id", [1], onnx.TensorProto.INT64)
    (here / "table.onnx").write_bytes(b.model(b.add("Gather", "g", b.weight(9), ids)))
    body = """
        options = ort.SessionOptions()
        options.add_session_config_entry("my.token", "SECRET123")
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        azure = "AzureExecutionProvider", {"key": "SECRET123"}
        session = ort.InferenceSession("table.onnx", options, [azure, "CPUExecutionProvider"])
        for value in (1, 1, 4111111111111111, -4111111111111111, "SECRET123"):
            try:
                session.run(None, {"id": [value]})
            except Exception:
                pass
    """
    watched(here, body)
    stored = b"".join(path.read_bytes() for path in (here / "out").iterdir()).decode("latin-1")
    assert "SECRET123" not in stored
    assert "4111111111111111" not in stored
    assert '"session.intra_op.allow_spinning":"0"' in stored
    assert "indices element out of data bounds" in stored


@pytest.mark.slow
def test_record_and_compare_store_no_unknown_option(here):
    (here / "m.onnx").write_bytes(onnx_models.mlp(1, 8, 1))
    cli("record", "m.onnx", "--config", "my.token=SECRET123", "-o", "p.json")
    result = cli("compare", "m.onnx", "--b-config", "my.token=SECRET123", "--budget", "1s")
    assert "SECRET123" not in (here / "p.json").read_text() + result.out
    assert "token=(not stored)" in result.out
