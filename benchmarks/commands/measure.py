"""What a process and its descendants cost. This needs Linux."""

import os
import pty
import re
import select
import subprocess
import termios
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SAMPLE_S = 0.1
ROWS_AND_COLUMNS = 40, 120
TIMED_OUT = "timed out"
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TAIL_BYTES = 4000


@dataclass(frozen=True)
class Measurement:
    status: str
    """The exit status, or why there is none."""
    last_line: str = ""
    wall_s: float | None = None
    cpu_s: float | None = None
    peak_mb: float | None = None
    """The most resident memory of all processes together, of the samples taken."""
    silence_s: float | None = None

    @property
    def failed(self) -> bool:
        return self.status != "0"


class Watched:
    """A process whose two outputs go to a pseudo-terminal or, as to a log, to a pipe."""

    def __init__(self, command: list[str], environment: dict[str, str], *, terminal: bool) -> None:
        self._output, writing = pty.openpty() if terminal else os.pipe()
        if terminal:
            termios.tcsetwinsize(writing, ROWS_AND_COLUMNS)
        self._began = time.perf_counter()
        self._cpu_before_s = 0.0
        self._is_new = True
        self._child = subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=writing, stderr=writing)
        self._process = psutil.Process(self._child.pid)
        os.close(writing)

    def send(self, line: str) -> None:
        """Begin the next measurement. The first began with the process."""
        if not self._is_new:
            self._began = time.perf_counter()
            self._cpu_before_s = self._cpu_s()
        self._is_new = False
        os.write(self._child.stdin.fileno(), f"{line}\n".encode())

    def measure(self, log: Path, limit_s: float, until: str = "") -> Measurement:
        """To its exit, or until it prints `until`. That pattern's group, if any, is the status."""
        spoke = self._began
        sampled = silence_s = peak_bytes = 0
        tail = b""
        status = ""
        with log.open("wb", buffering=0) as file:
            while not status:
                chunk = self._read()
                now = time.perf_counter()
                silence_s = max(silence_s, now - spoke)
                if now - sampled >= SAMPLE_S:
                    peak_bytes = max(peak_bytes, self._resident_bytes())
                    sampled = now
                if chunk:
                    spoke = now
                    tail = (tail + chunk)[-_TAIL_BYTES:]
                    file.write(chunk)
                status = _printed_status(until, tail) if chunk else self.exit_status()
                if not status and now - self._began > limit_s:
                    status = TIMED_OUT
        if status != "0":
            return Measurement(status, _last_line(tail, until))
        return Measurement(
            status,
            wall_s=now - self._began,
            cpu_s=self._cpu_s() - self._cpu_before_s,
            peak_mb=peak_bytes / 1e6,
            silence_s=silence_s,
        )

    def exit_status(self) -> str:
        """Empty while it runs. It is not reaped here, since its CPU time can be read only until then."""
        ended = os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if ended is None:
            return ""
        return str(ended.si_status) if ended.si_code == os.CLD_EXITED else f"signal {ended.si_status}"

    def close(self) -> None:
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        self._child.communicate()
        os.close(self._output)

    def _read(self) -> bytes:
        if not select.select([self._output], [], [], SAMPLE_S)[0]:
            return b""
        with suppress(OSError):  # how a pseudo-terminal says that its other end is closed
            chunk = os.read(self._output, 2**16)
            if chunk:
                return chunk
        time.sleep(0.001)  # the exit is about to follow
        return b""

    def _family(self) -> list[psutil.Process]:
        return [self._process, *self._process.children(recursive=True)]

    def _resident_bytes(self) -> int:
        total = 0
        for process in self._family():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def _cpu_s(self) -> float:
        total = 0.0
        for process in self._family():
            with suppress(psutil.Error):
                times = process.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total


def _printed_status(pattern: str, output: bytes) -> str:
    found = re.search(pattern.encode(), output) if pattern else None
    if found is None:
        return ""
    return found[1].decode() if found.groups() else "0"


def _last_line(output: bytes, without: str) -> str:
    text = _ESCAPES.sub("", output.decode(errors="replace"))
    lines = re.sub(without, "", text).strip().splitlines()
    return lines[-1].strip() if lines else ""
