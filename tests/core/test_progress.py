import io
import os
import subprocess
import sys
import time

import pytest
from rich.console import Console

from tests.support.waiting import eventually
from vbiopsy.core import progress


def test_a_log_is_told_how_far_the_work_is_until_the_command_ends(monkeypatch):
    log = io.StringIO()
    monkeypatch.setattr(progress, "console", Console(file=log, force_terminal=False, soft_wrap=True))
    monkeypatch.setattr(progress, "LOG_INTERVAL_S", 0.01)
    with progress.signs_of_life("vbiopsy run"):
        eventually(lambda: "vbiopsy run is still working after 0:00:" in log.getvalue())
        for number in progress.track(range(3), "Segmenting"):
            time.sleep(0.15)  # longer than rich counts for a hidden bar
            if number == 2:
                eventually(lambda: "Segmenting: 2 of 3 done." in log.getvalue())
        log.truncate(0)
        log.seek(0)
        eventually(lambda: log.getvalue().count("\n") > 1)
        assert "Segmenting" not in log.getvalue().splitlines()[-1]


def test_a_quick_command_adds_nothing_to_a_log(capsys):
    with progress.signs_of_life("vbiopsy run"):
        list(progress.track(range(3), "Segmenting"))
    assert capsys.readouterr() == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")
def test_a_terminal_sees_the_spinner_and_the_bars_while_piped_output_stays_in_its_pipe():
    program = """
from vbiopsy.core.progress import signs_of_life, track
with signs_of_life("vbiopsy run"):
    for _ in track(range(1), "Segmenting"):
        print("Pack: pancancer")
        input()
"""
    screen, terminal = os.openpty()
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    with subprocess.Popen([sys.executable, "-c", program], env=os.environ | {"TERM": "xterm"}, **streams) as process:
        os.close(terminal)
        shown = b""
        while b"Segmenting" not in shown or shown.count(b"vbiopsy run") < 3:
            shown += os.read(screen, 4096)
        assert process.communicate(b"\n")[0] == b"Pack: pancancer\n"
    os.close(screen)
    assert b"Pack" not in shown
