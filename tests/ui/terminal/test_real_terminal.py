"""The whole program on a pseudo-terminal."""

import os
import select
import signal
import subprocess
import sys
import time

import psutil
import pytest
from support import FALLBACK, FP32, as_bytes, events_of, hostile_profile, node

pty = pytest.importorskip("pty")
GIVE_UP_S = 60


class Terminal:
    def __init__(self, shell_command):
        self.seen = b""
        self._ours, theirs = pty.openpty()
        environment = os.environ | {
            "TERM": "xterm-256color",
            "COLUMNS": "120",
            "LINES": "40",
            "PYTHON": sys.executable,
        }
        take_terminal = (
            "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY); "
            "os.execlp('sh', 'sh', '-c', sys.argv[1])"
        )
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(
            [sys.executable, "-c", take_terminal, shell_command],
            env=environment,
            start_new_session=True,
            **streams,
        )

    def _read_until(self, is_done):
        give_up_s = time.monotonic() + GIVE_UP_S
        while not is_done():
            assert time.monotonic() < give_up_s, self.seen[-2000:]
            if select.select([self._ours], [], [], 0.05)[0]:
                self.seen += os.read(self._ours, 1 << 16)

    def wait_for(self, text):
        self._read_until(lambda: text.encode() in self.seen)

    def press(self, keys):
        os.write(self._ours, keys.encode())

    def close(self):
        os.close(self._ours)

    def status(self):
        self._read_until(lambda: self.process.poll() is not None)
        return self.process.returncode


@pytest.mark.parametrize(
    "command",
    [
        "$PYTHON -m ortview x.json",
        "cat x.json | $PYTHON -m ortview -",
        "$PYTHON -m ortview x.json 2>log",
    ],
)
@pytest.mark.slow
def test_no_escape_code_from_a_name_reaches_the_terminal(here, command):
    (here / "x.json").write_bytes(hostile_profile())
    terminal = Terminal(command)
    terminal.wait_for("␛[31mred")
    terminal.press("2")
    terminal.wait_for("time/run")
    terminal.press("q")
    assert terminal.status() == 0
    assert b"\x1b[31mred" not in terminal.seen
    assert b"\x1b]0;title" not in terminal.seen


@pytest.mark.slow
def test_text_typed_right_after_the_filter_key_is_not_taken_for_commands(here):
    terminal = Terminal(f"$PYTHON -m ortview {FALLBACK}")
    terminal.wait_for("Next step")
    terminal.press("/q/matmul\r")
    terminal.wait_for("q/matmul (esc clears)")
    terminal.press("q")
    assert terminal.status() == 0


@pytest.mark.slow
def test_it_ends_with_its_terminal_even_where_hangups_are_ignored():
    terminal = Terminal(f"trap '' HUP; $PYTHON -m ortview {FALLBACK}")
    terminal.wait_for("Next step")
    terminal.close()
    assert terminal.process.wait(GIVE_UP_S) == 129


@pytest.mark.slow
def test_quitting_works_while_it_loads(here):
    os.mkfifo("endless")
    terminal = Terminal("$PYTHON -m ortview endless")
    terminal.wait_for("q quits")
    terminal.press("q")
    assert terminal.status() == 0


@pytest.mark.slow
def test_ctrl_c_leaves_no_worker_and_no_file(here):
    command = [sys.executable, "-m", "ortview", "export", "-", "-o", "x.csv"]
    running = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    running.stdin.write(as_bytes(events_of([[node("a", 5, padding="x" * 40_000)]] * 1000))[:-9])
    workers = psutil.Process(running.pid).children()
    assert workers or os.cpu_count() == 1
    running.send_signal(signal.SIGINT)
    assert b"Traceback" not in running.communicate()[1]
    assert running.returncode == 130
    assert not any(worker.is_running() for worker in workers)
    assert not list(here.iterdir())


@pytest.mark.slow
def test_a_closed_pipe_is_quiet():
    command = [sys.executable, "-m", "ortview", "summary", FP32, "--format", "json"]
    running = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    running.stdout.close()
    assert b"Error" not in running.stderr.read()
    assert running.wait() == 0


@pytest.mark.slow
def test_a_closed_standard_error_does_not_fail_a_gate():
    command = [sys.executable, "-m", "ortview", "compare", FP32, "--fail-above", "5%"]
    running = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    running.stdout.close()
    assert running.wait() == 0
