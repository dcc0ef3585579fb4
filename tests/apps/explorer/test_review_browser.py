"""The review in headless Chromium, used as a person would."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from playwright.sync_api import expect

import vbiopsy
from tests.support.cohorts import tiny_cohort
from tests.support.explorer import Client, decoded, layout_faults
from tests.support.mri import array, save_phases
from tests.support.reviewing import (
    FAINT,
    LARGE_MM,
    OWN,
    SAGITTAL,
    SMALL,
    SMALL_MM,
    SOUND,
    TWO,
    chosen_in,
    decisions_in,
    voxel_at,
)
from vbiopsy.core.tables import read_keyed
from vbiopsy.runs.resume import fingerprint
from vbiopsy.simulate.mri import TumorTraits, simulate_study

expect.set_options(timeout=60_000)
TOWARD = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "S": (0, 0, 1), "I": (0, 0, -1)}


@pytest.fixture
def explorer(masks):
    with vbiopsy.explore(masks) as running:
        yield running


@pytest.fixture
def page(tab, explorer):
    tab.goto(explorer.url)
    shows(tab, TWO)
    return tab


def shows(page, name):
    expect(page.locator("#review h2")).to_have_text(name)
    expect(page.locator(".screen.empty")).to_have_count(0)


def go_to(page, name):
    page.locator("#review .list").select_option(name)
    shows(page, name)


def press_when_ready(page, key):
    expect(page.locator(f"button[aria-keyshortcuts={key.upper()}]")).to_be_enabled()
    page.keyboard.press(key)


def pane(page, name):
    return page.get_by_role("group", name=name, exact=True)


def pixels(page, name):
    uri = pane(page, name).locator("canvas").evaluate("(canvas) => canvas.toDataURL()")
    return np.asarray(decoded(uri)).astype(int)[..., :3]


def bright_spot(page, name):
    """Its center from the pane's center, and its width and height, in mm by the pane's own ruler."""
    ruler = pane(page, name).locator(".ruler")
    mm_per_px = float(ruler.inner_text().split()[0]) / ruler.bounding_box()["width"]
    gray = pixels(page, name)[..., 2]
    rows, columns = np.nonzero(gray > gray.max() / 2)
    center = np.array([columns.mean() - gray.shape[1] / 2, rows.mean() - gray.shape[0] / 2])
    return center * mm_per_px, np.array([np.ptp(columns), np.ptp(rows)]) * mm_per_px


def on_screen(page, name, across_mm, down_mm):
    """Where a place lies, given in mm from the pane's center."""
    ruler = pane(page, name).locator(".ruler")
    px_per_mm = ruler.bounding_box()["width"] / float(ruler.inner_text().split()[0])
    box = pane(page, name).locator("canvas").bounding_box()
    return box["x"] + box["width"] / 2 + across_mm * px_per_mm, box["y"] + box["height"] / 2 + down_mm * px_per_mm


def drag(page, start, end, button="left"):
    page.mouse.move(*start)
    page.mouse.down(button=button)
    page.mouse.move(*end, steps=2)
    page.mouse.up(button=button)


def test_a_ball_is_round_and_lies_where_the_labels_say_however_the_study_is_stored(page):
    conventions = {"Axial": "RLAP", "Coronal": "RLSI", "Sagittal": "APSI", "Projection": "RLAP"}
    for name in SOUND, SAGITTAL:
        go_to(page, name)
        page.keyboard.press("0")
        page.keyboard.press("o")
        for plane, edges in conventions.items():
            labels = [
                pane(page, plane).locator(f".edge.{side}").inner_text() for side in ("left", "right", "top", "bottom")
            ]
            assert "".join(labels) == edges
            center, size = bright_spot(page, plane)
            np.testing.assert_allclose(center, np.array([TOWARD[edges[1]], TOWARD[edges[3]]]) @ LARGE_MM, atol=1)
            np.testing.assert_allclose(size, 22, atol=2.5)


def test_slices_phases_outline_window_zoom_and_pan_answer_to_keys_and_mouse(page):
    go_to(page, SOUND)
    title = pane(page, "Coronal").locator(".title")
    number = int(re.search(r"(\d+)/64", title.inner_text())[1])
    pane(page, "Coronal").hover()
    page.mouse.wheel(0, -100)
    page.keyboard.press("ArrowUp")
    expect(title).to_have_text(f"Coronal {number + 2}/64 · sub")
    for key, image in ("s", "post1"), ("p", "post2"), ("p", "pre"), ("s", "sub"):
        page.keyboard.press(key)
        expect(page.locator(".screen .title")).to_contain_text([image] * 4)

    assert np.ptp(pixels(page, "Axial"), axis=2).max() > 200
    page.keyboard.press("o")
    assert np.ptp(pixels(page, "Axial"), axis=2).max() == 0

    before = pixels(page, "Axial")
    drag(page, on_screen(page, "Axial", 0, 0), on_screen(page, "Axial", 0, 20), "right")
    assert pixels(page, "Axial").max() < before.max() - 30
    for key in "0+++":
        page.keyboard.press(key)
    assert np.mean(pixels(page, "Axial") > 128) > 2 * np.mean(before > 128)
    center, _ = bright_spot(page, "Axial")
    drag(page, on_screen(page, "Axial", 0, 0), on_screen(page, "Axial", 12, -6))
    np.testing.assert_allclose(bright_spot(page, "Axial")[0] - center, [12, -6], atol=0.5)


def test_one_key_decides_and_moves_on_and_undo_and_back_return(page, masks):
    expect(page.locator(".reasons")).to_contain_text("Another lesion")
    press_when_ready(page, "r")
    shows(page, FAINT)
    page.keyboard.press("ArrowRight")
    shows(page, SOUND)
    page.keyboard.down("a")
    shows(page, SAGITTAL)
    page.keyboard.down("a")  # still held
    page.keyboard.up("a")
    expect(page.locator(".progress")).to_have_text("2 of 5 decided; 0 doubtful left")
    press_when_ready(page, "u")
    shows(page, SOUND)
    assert decisions_in(masks) == {TWO: "reject"}

    page.go_back()
    shows(page, SAGITTAL)
    page.reload()
    shows(page, SAGITTAL)
    page.locator("#review").get_by_label("Show patients by status").select_option("rejected")
    shows(page, TWO)
    page.get_by_role("button", name="Take back").click()
    expect(page.locator("#review .status")).to_have_text("Doubtful")
    assert decisions_in(masks) == {}


def test_a_click_in_the_projection_segments_a_tumor_that_was_not_found(page, masks):
    go_to(page, FAINT)
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    page.mouse.click(*on_screen(page, "Projection", *SMALL_MM[:2]))
    expect(page.get_by_text("New mask, not yet saved")).to_be_visible()
    press_when_ready(page, "a")
    shows(page, SOUND)
    chosen = chosen_in(masks)
    assert 2 * (chosen & SMALL).sum() / (chosen.sum() + SMALL.sum()) > 0.9


def test_a_box_segments_again_and_escape_drops_the_result(page, masks):
    page.keyboard.press("0")
    depth = voxel_at(SMALL_MM)[0]
    page.get_by_label("Axial slice").fill(str(depth))
    expect(pane(page, "Axial").locator(".title")).to_contain_text(f"{depth + 1}/24")
    page.keyboard.press("b")
    corners = [on_screen(page, "Axial", *(np.array(SMALL_MM[:2]) + reach)) for reach in (-13, 13)]
    drag(page, *corners)
    expect(page.get_by_text("New mask, not yet saved")).to_be_visible()
    expect(page.locator("#review .findings p").first).to_contain_text(f"{SMALL.sum() * 3 * 1.25**2 / 1000:.2f} mL")
    page.keyboard.press("Escape")
    press_when_ready(page, "a")
    shows(page, FAINT)
    assert not (masks / "chosen").exists()
    go_to(page, OWN)
    expect(page.get_by_role("button", name="Box")).to_be_disabled()


def test_a_mask_that_is_not_on_the_screen_cannot_be_accepted(page, explorer, masks):
    other = Client(explorer)
    case = other.ask("case", patient=TWO)
    other.ask("decide", patient=TWO, seen=case["seen"], decision="accept", instead=case["lesions"][1]["id"])
    press_when_ready(page, "r")
    expect(page.get_by_role("alert")).to_contain_text("has changed since it was shown")
    expect(page.get_by_text("The mask chosen here")).to_be_visible()

    page.route("**/api/plane", lambda route: route.abort())
    page.locator("#review .list").select_option(SOUND)
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator(".screen.empty")).to_have_count(4)
    page.keyboard.press("a")
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    assert decisions_in(masks) == {TWO: "accept"}


def test_the_review_fits_a_phone_and_a_laptop(page):
    for width in 390, 1366:
        page.set_viewport_size({"width": width, "height": 768})
        assert layout_faults(page) == []
        expect(page.get_by_role("button", name="Accept")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")


def two_tumors(folder):
    """A simulated breast beside its mirror image, whose tumor is smaller. Returns the phases and that tumor."""
    sides = [simulate_study(np.random.default_rng(1), TumorTraits(size), tiny=True) for size in (1.0, -0.8)]
    (large, large_mask), (small, small_mask) = sides
    phases = [np.dstack([one, np.flip(other, 2)]) for one, other in zip(large.voxels, small.voxels, strict=True)]
    assert 0.35 < array(small_mask).sum() / array(large_mask).sum() < 0.65
    right = np.dstack([np.zeros(large.grid.shape), np.flip(array(small_mask), 2)]) > 0
    return save_phases([large.grid.image(phase) for phase in phases], folder), right


def cached_at(results):
    entries = (path for stage in ("mask", "radiomics") for path in results.glob(f".vbiopsy/cache/{stage}/*/*"))
    return {path: path.stat().st_mtime_ns for path in entries}


def decide_by_hand(results, patients, decision):
    results.mkdir(exist_ok=True)
    pd.DataFrame({"patient": patients, "decision": decision}).to_csv(results / "review.csv", index=False)


def test_a_wrong_mask_is_found_and_replaced_and_only_that_patient_is_redone(tab, pack, tmp_path):
    table = tiny_cohort(tmp_path, 27)
    (pre, post1, post2), right = two_tumors(tmp_path / "two")
    table.loc["two", ["pre", "post1", "post2"]] = [str(pre), str(post1), str(post2)]
    table.to_csv(tmp_path / "study.csv")
    results = tmp_path / "results"
    decide_by_hand(results, table.index[:-1], "accept")

    def run(out):
        options = {"pack": pack.folder, "config": tmp_path / "quick.yaml", "extrapolate": True}
        return vbiopsy.run(tmp_path / "study.csv", out=out, **options)

    assert "two" not in run(results).scores.index
    with vbiopsy.explore(results) as running:
        tab.goto(running.url)
        tab.locator("#review .list option.needs-review", has_text="two").click()
        shows(tab, "two")
        tab.locator(".lesions button").nth(1).click()
        press_when_ready(tab, "a")
        expect(tab.get_by_role("status").filter(has_text="two is accepted")).to_be_visible()
    wrong = array(sitk.ReadImage(results / "masks/two.nii.gz")) > 0
    assert not (wrong & right).any()

    before = cached_at(results)
    assert run(results).scores.loc["two"].notna().all()
    mask = array(sitk.ReadImage(results / "masks/two.nii.gz")) > 0
    assert 2 * (mask & right).sum() / (mask.sum() + right.sum()) > 0.6
    assert len(before) == 2 * len(table)
    assert {path.parent.name for path, _ in before.items() ^ cached_at(results).items()} == {fingerprint("two")}

    # A run that stops, because too few patients are left, can still be reviewed.
    stopped = shutil.copytree(results, tmp_path / "stopped")
    decide_by_hand(stopped, table.index[3:-1], "reject")
    with pytest.raises(vbiopsy.InputError, match="needs at least"):
        run(stopped)
    assert read_keyed(stopped / "status.csv").loc["two", "status"] == "needs-review"
    with vbiopsy.explore(stopped) as running:
        tab.goto(running.url)
        shows(tab, "two")
