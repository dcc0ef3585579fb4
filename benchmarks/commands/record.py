"""The CSV file, which gains a row as soon as that is measured."""

import csv
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from benchmarks.commands.measure import Measurement
from benchmarks.commands.releases import Release

FILE = "timings.csv"
TORCH = "import-torch"


class Record:
    def __init__(self, out: Path) -> None:
        self._file = out / FILE
        self._run = datetime.now().isoformat(timespec="seconds")
        self.rows = 0
        self.failures = 0

    def add(self, case: str, size: str, mode: str, release: Release, measured: Measurement) -> None:
        row = {
            "run": self._run,
            "case": case,
            "size": size,
            "mode": mode,
            "release": release.name,
            "source": release.source.name,
            "pack": release.pack,
        }
        for name, value in asdict(measured).items():
            row[name] = round(value, 3) if isinstance(value, float) else value
        with self._file.open("a", newline="") as file:
            writer = csv.DictWriter(file, row)
            if not file.tell():
                writer.writeheader()
            writer.writerow(row)
        self.rows += 1
        self.failures += measured.failed
        print(f"{case:24}{size:7}{mode:15}{release.name:7}{_in_words(measured)}", flush=True)


def _in_words(measured: Measurement) -> str:
    if measured.failed:
        return f"FAILED ({measured.status}): {measured.last_line}"
    return (
        f"{measured.wall_s:7.1f} s, {measured.cpu_s:7.1f} s of CPU, {measured.peak_mb:6.0f} MB, "
        f"silent for {measured.silence_s:.1f} s"
    )
