"""The widget's side in Python."""

import pytest
from built_applications import write_application
from support import steady

import ortview


def test_a_bad_run_or_node_is_refused():
    viewer = steady(100, 110, 120).explore(height=400)
    viewer.run, viewer.node = -1, "a"
    for name, value, message in (
        ("run", 3, "There is no run 3. Use 0 to 2."),
        ("b_run", 0, "only for a comparison"),
        ("node", "b", "There is no node called 'b'"),
    ):
        with pytest.raises(ortview.OrtviewError, match=message):
            setattr(viewer, name, value)
    assert (viewer.run, viewer.node, viewer.height) == (2, "a", 400)


def test_an_application_is_moved_by_session(tmp_path):
    viewer = ortview.load(write_application(tmp_path / "app")).explore()
    with pytest.raises(ortview.OrtviewError, match="Set `session` first"):
        viewer.run = 1
    with pytest.raises(ortview.OrtviewError, match="There are: detect and read"):
        viewer.session = "other"
    viewer.session, viewer.run, viewer.node = "read", 5, "/read/Conv"
    with pytest.raises(ortview.OrtviewError, match="no node called"):
        viewer.node = "/detect/Conv"
