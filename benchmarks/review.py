"""The review in the explorer, from a key to the painted image, on simulated studies of 448 × 448 × 160 × 5 phases.

python benchmarks/review.py [--patients 900] [--reviewed 8] [--moves 30]

One study stands for every patient, and all but the last few are already decided. It needs `chromium` on PATH.
"""

import shutil
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
import typer
from playwright.sync_api import Page, sync_playwright

import vbiopsy
from vbiopsy.mri.grid import Grid
from vbiopsy.mri.nifti import write_nifti
from vbiopsy.runs.mask_records import MASKS_FILE, MaskRecords

TARGET_MS = 100
GRID = Grid((160, 448, 448), np.zeros(3), np.diag([0.76, 0.76, 1.1])[::-1])
UPTAKES = {"pre": 0, "post1": 1.5, "post2": 1.4, "post3": 1.3, "post4": 1.2}

# A pane's title is written when it is drawn. A task that a frame's callback posts runs after the frame is painted.
TIME_UNTIL_PAINTED = """([label, value]) => new Promise((done) => {
  const titles = () => [...document.querySelectorAll(".screen:not(.empty) .title")].map((one) => one.textContent);
  const slider = document.querySelector(`input[aria-label="${label} slice"]`);
  const before = titles();
  const heading = () => document.querySelector("#review h2")?.textContent;
  const patient = heading();
  const arrived = {
    p: () => titles().slice(0, 3).every((title, at) => title !== before[at]),
    a: () => heading() !== patient && titles().length === 4,
  }[label] ?? (() => titles().some((title) => title.startsWith(`${label} ${value + 1}/`)));
  const start = performance.now();
  const observer = new MutationObserver(() => {
    if (!arrived()) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  });
  observer.observe(document.body, { subtree: true, childList: true });
  if (slider) Object.assign(slider, { value }).dispatchEvent(new Event("input"));
  else document.body.dispatchEvent(new KeyboardEvent("keydown", { key: label, bubbles: true }));
})"""


def write_results(root: Path, patients: int, undecided: int) -> Path:
    z, y, x = np.ogrid[:160, :448, :448]
    tumor = (1.1 * (z - 80)) ** 2 + (0.76 * (y - 150)) ** 2 + (0.76 * (x - 130)) ** 2 < 20**2
    body = np.broadcast_to((y - 260) ** 2 + (x - 224) ** 2 < 180**2, GRID.shape)
    rng = np.random.default_rng(0)
    for name, uptake in UPTAKES.items():
        voxels = rng.integers(0, 60, GRID.shape, np.int16)
        voxels[body] += 400
        voxels[tumor] += int(400 * uptake)
        write_nifti(voxels, GRID, root / f"{name}.nii.gz")
    write_nifti(tumor.view(np.uint8), GRID, root / "mask.nii.gz")
    names = [f"P{number:04}" for number in range(patients)]
    table = pd.DataFrame({"patient": names} | {name: f"{name}.nii.gz" for name in (*UPTAKES, "mask")})
    table[:1].to_csv(root / "cohort.csv", index=False)
    results = vbiopsy.segment(root / "cohort.csv", out=root / "results").folder

    table.to_csv(root / "cohort.csv", index=False)
    records = MaskRecords.read(results / MASKS_FILE)
    records.model_copy(update={"patients": dict.fromkeys(names, records.patients[names[0]])}).write(
        results / MASKS_FILE
    )
    pd.DataFrame({"patient": names[:-undecided], "decision": "accept"}).to_csv(results / "review.csv", index=False)
    return results


def report(what: str, milliseconds: list[float]) -> None:
    median = statistics.median(milliseconds)
    print(f"{what}: median {median:.0f} ms, slowest of {len(milliseconds)} {max(milliseconds):.0f} ms")


def cpu_ms() -> float:
    """Of the server, the browser and this script together."""
    process = psutil.Process()
    return 1000 * sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def wait_until_read_ahead() -> None:
    while True:
        before = time.process_time()
        time.sleep(1)
        if time.process_time() - before < 0.02:
            return


def time_moves(page: Page, what: str, moves: list[tuple[str, int]]) -> None:
    before = cpu_ms()
    own_before = time.process_time()
    report(what, [page.evaluate(TIME_UNTIL_PAINTED, move) for move in moves])
    own_ms = 1000 * (time.process_time() - own_before)
    print(f"  CPU for each: {(cpu_ms() - before) / len(moves):.0f} ms, of which the server {own_ms / len(moves):.0f}")


def main(patients: int = 900, reviewed: int = 8, moves: int = 30) -> None:
    with (
        TemporaryDirectory() as root,
        vbiopsy.explore(write_results(Path(root), patients, reviewed + 2)) as running,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(300_000)
        page.goto(f"{running.url}&view=review")
        page.wait_for_selector(".accept:enabled")
        print(f"The aim for a slice is under {TARGET_MS} ms.")
        time_moves(page, "Axial slice, while the next patient is read", [("Axial", 10 + move) for move in range(moves)])
        wait_until_read_ahead()
        for plane, length in zip(("Axial", "Coronal", "Sagittal"), GRID.shape, strict=True):
            indices = np.linspace(0, length - 1, moves).astype(int).tolist()
            time_moves(page, f"{plane} slice", [(plane, index) for index in indices])
        time_moves(page, "Three slices of another phase", [("p", 0)] * moves)

        page.keyboard.press("s")
        milliseconds, resident_mb = [], []
        for _ in range(reviewed):
            wait_until_read_ahead()
            milliseconds.append(page.evaluate(TIME_UNTIL_PAINTED, ("a", 0)))
            resident_mb.append(round(psutil.Process().memory_info().rss / 1e6))
        report(f"From accepting to the next of {patients} patients, read ahead", milliseconds)
        print(f"The server's resident memory after each, with mapped files: {resident_mb} MB")
        browser.close()


if __name__ == "__main__":
    typer.run(main)
