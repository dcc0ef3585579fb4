"""The page in headless Chromium, used as a person would."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import vbiopsy
from tests.support.explorer import (
    AWKWARD,
    EMPTY,
    MARKUP,
    MRI_ONLY,
    PAIRED,
    STRANGER,
    decoded,
    encoded,
    layout_faults,
    noise,
)
from tests.support.indexes import patterned
from vbiopsy.histology.tiles import is_synthetic, read_tile

PHONE = {"width": 360, "height": 740}
HAND_OVER = """([kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([Array.isArray(bytes) ? new Uint8Array(bytes) : new ArrayBuffer(bytes)], "image"));
  const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
  document.body.dispatchEvent(kind === "paste" ? new ClipboardEvent(kind, options) : new DragEvent(kind, options));
}"""
expect.set_options(timeout=60_000)


@pytest.fixture
def page(tab, running):
    tab.goto(running.url)
    expect(tab.locator("h2")).to_be_visible()
    return tab


def choose(page, name):
    page.get_by_label("Find a patient").fill(name)
    expect(page.locator("h2")).to_have_text(name)


def redrawn(page):
    expect(page.locator(".bench figure:visible")).not_to_have_attribute("aria-busy", "true")
    return np.asarray(decoded(page.locator(".bench img:visible").get_attribute("src")))


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_patient_is_shown_with_what_is_synthetic_marked(page):
    choose(page, PAIRED)
    expect(page.get_by_text("For research, not diagnosis")).to_be_visible()
    expect(page.locator("#notices")).to_contain_text("demonstration pack")
    expect(page.locator("figure", has_text="Virtual biopsy").locator(".stamp")).to_be_visible()
    expect(page.locator("figure", has_text="Real tile").locator(".stamp")).to_have_count(0)
    expect(page.locator(".scores tbody tr")).to_have_count(4)
    assert (
        page.evaluate("Promise.all([...document.images].map((image) => image.decode())).then((all) => all.length)")
        == 10
    )


def test_the_keyboard_steps_through_and_finds_patients(page, client):
    names = [name for name, _ in client.ask("overview")["patients"]]
    for key in "ArrowLeft", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft":
        page.keyboard.press(key)
    expect(page.locator("h2")).to_have_text(names[2])
    page.keyboard.press("/")
    page.keyboard.type("p001")
    page.keyboard.press("ArrowDown")
    expect(page.locator("h2")).to_have_text("P0011")
    expect(page.locator(".position")).to_have_text("2 of 10")
    page.keyboard.type("x")
    expect(page.locator("#patient")).to_have_text("No patient matches.")


def test_failed_and_withheld_patients_get_their_reason_and_no_tile(page):
    for status, name, reason in ("failed", EMPTY, "Failed at"), ("out-of-range", STRANGER, "No tile or score"):
        page.get_by_label("Show patients by status").select_option(status)
        expect(page.locator("h2")).to_have_text(name)
        expect(page.locator("#patient .notice")).to_contain_text(reason)
        expect(page.locator("#patient img, #patient table, #patient input")).to_have_count(0)


def test_names_stay_text(page):
    choose(page, AWKWARD)
    expect(page.locator(".slider .name", has_text=MARKUP)).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)


def test_sliders_redraw_and_rescore_the_tile_until_they_are_reset(page, client, results, tmp_path):
    choose(page, MRI_ONLY)
    page.get_by_role("slider", name="grade").press("End")
    moves = [{"kind": "score", "name": "grade", "value": 3}]
    np.testing.assert_array_equal(redrawn(page), decoded(client.ask("draw", patient=MRI_ONLY, moves=moves)["uri"]))
    score = client.ask("scores", patient=MRI_ONLY, moves=moves)["grade"]
    expect(page.locator(".scores tr", has_text="grade").locator("td.moved")).to_have_text(f"{score:.2f}")

    before = redrawn(page)
    page.get_by_label("Find a slider").fill("radiomic_7")
    expect(page.get_by_role("slider")).to_have_count(2)
    page.get_by_role("slider", name="radiomic_7").press("End")
    assert (redrawn(page) != before).any()
    with page.expect_download() as saved:
        page.get_by_role("link", name="Save").click()
    assert is_synthetic(saved.value.path())

    page.get_by_role("button", name="Reset").click()
    np.testing.assert_array_equal(redrawn(page), read_tile(results / f"tiles/{MRI_ONLY}.png"))
    expect(page.locator(".scores.compared")).to_have_count(0)


def test_positions_that_a_slider_outruns_are_dropped(page):
    drawn = []
    page.on("request", lambda request: request.url.endswith("/draw") and drawn.append(request.post_data_json))
    page.get_by_role("slider", name="grade").evaluate(
        "(input) => { while (input.value < 40) { input.value++; input.dispatchEvent(new Event('input')); } }"
    )
    redrawn(page)
    assert [question["moves"][0]["value"] for question in drawn] == pytest.approx([0.05, 2])


def test_a_dropped_tile_is_redrawn_and_a_bad_file_is_told_why(page, client):
    content = encoded(noise(32, 32))
    page.evaluate(HAND_OVER, ["drop", list(content)])
    expect(page.locator("#tile .scores.compared")).to_be_visible()
    at_rest = redrawn(page)
    np.testing.assert_array_equal(at_rest, decoded(client.ask("tile", content)["redrawn"]["uri"]))
    page.get_by_role("slider", name="stroma").press("Home")
    assert (redrawn(page) != at_rest).any()

    for file, cause in (list(b"%PDF"), "is no JPEG"), (50 * 10**6 + 1, "over 50 MB"):
        page.evaluate(HAND_OVER, ["drop", file])
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.locator("#tile img")).to_have_count(0)


def test_at_a_phones_width_a_photograph_or_a_pasted_image_finds_its_like(page):
    page.set_viewport_size(PHONE)
    choose(page, AWKWARD)
    assert fits_the_screen(page)
    page.get_by_role("button", name="Similar cases").click()
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = np.rot90(np.tile(patterned("stripes"), (2, 1, 1))).repeat(8, axis=0).repeat(8, axis=1)
    with page.expect_file_chooser() as camera:
        page.get_by_text("Take a photo").click()
    camera.value.set_files({"name": "a.jpg", "mimeType": "image/jpeg", "buffer": encoded(sideways, "JPEG", exif=exif)})
    expect(page.locator(".case")).to_contain_text(["label: stripes"] * 6)
    expect(page.locator(".card", has_text="Predicted markers")).to_contain_text(re.compile(r"TP53.*0\.73"))
    expect(page.locator("#notices")).to_be_empty()  # the study's caveats are not the index's
    shown = np.asarray(decoded(page.get_by_alt_text("Your image").get_attribute("src")))[..., 1]
    assert shown.mean(axis=0).std() > 5 * shown.mean(axis=1).std(), "the stripes stand upright"
    assert fits_the_screen(page)

    page.evaluate(HAND_OVER, ["paste", list(encoded(patterned("dots")))])
    expect(page.locator(".case")).to_contain_text(["label: dots"] * 6)
    page.locator(".filters select").select_option("plain")
    expect(page.locator(".case")).to_contain_text(["label: plain"] * 6)
    page.locator(".case").first.click()
    expect(page.locator(".case")).to_have_count(4)  # its own patient's two slides are left out


def test_the_key_leaves_the_address_and_lasts_for_the_tab_alone(page, browser):
    choose(page, MRI_ONLY)
    assert "key" not in page.url
    page.reload()
    expect(page.locator("h2")).to_have_text(MRI_ONLY)
    with browser.new_page() as other:
        other.goto(page.url)
        expect(other.get_by_role("alert")).to_contain_text("the key is missing")


def test_a_thousand_patients_are_listed_and_a_stopped_server_leaves_no_ones_results(page, tmp_path):
    names = [f"case {number}" for number in range(1000, 0, -1)]
    table = pd.DataFrame({"patient": names, "status": "failed", "stage": "mri", "message": names})
    table.to_csv(tmp_path / "status.csv", index=False)
    (tmp_path / "masks").mkdir()
    with vbiopsy.explore(tmp_path) as running:
        page.goto(running.url)
        expect(page.locator(".position")).to_have_text("1 of 1000")
        choose(page, "case 1")
        expect(page.locator("#patient .notice")).to_have_text("Failed at the mri stage: case 1.")
    page.route("**/api/*", lambda route: route.abort())
    page.get_by_label("Previous patient").click()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator("#patient")).to_be_empty()


def test_back_reload_and_a_patients_address_lead_to_the_same_view(page, running):
    first = page.locator("h2").inner_text()
    choose(page, AWKWARD)
    address = page.url
    page.get_by_role("button", name="Similar cases").click()
    page.reload()
    expect(page.locator("#similar")).to_be_visible()
    page.go_back()
    expect(page.locator("h2")).to_have_text(AWKWARD)
    page.keyboard.press("ArrowLeft")
    expect(page.locator("h2")).to_have_text(first)
    page.go_back()
    expect(page.locator("h2")).to_have_text(AWKWARD)

    other = page.context.new_page()
    other.goto(address)
    expect(other.locator("h2")).to_have_text(AWKWARD)
    other.goto(address.replace("patient=", "patient=x"))
    expect(other.get_by_role("alert")).to_contain_text("has no patient")
    expect(other.locator("h2")).to_have_count(0)


def test_the_arrow_keys_go_on_from_a_patient_who_was_searched_for(page, client):
    names = [name for name, _ in client.ask("overview")["patients"]]
    choose(page, "P0010")
    page.keyboard.press("ArrowRight")
    expect(page.locator("h2")).to_have_text(names[names.index("P0010") + 1])


def test_a_tile_that_is_pending_or_failed_is_marked_and_cannot_be_saved(page):
    choose(page, MRI_ONLY)
    slider, save = page.get_by_role("slider", name="grade"), page.get_by_text("Save", exact=True)
    rescored = page.locator(".scores tr", has_text="grade").locator("td.moved")
    slider.press("End")
    expect(rescored).not_to_be_empty()
    expect(save).to_have_attribute("download", f"synthetic_{MRI_ONLY}_grade+3.00.png")

    held = []
    page.route("**/api/draw", lambda route: held.append(route))
    with page.expect_request("**/api/draw"):
        slider.press("Home")
    for words in "Redrawing", "Not redrawn":
        expect(page.locator(".stale")).to_contain_text(words)
        expect(page.locator(".stale")).to_be_visible()
        expect(rescored).to_be_empty()
        assert save.get_attribute("href") is None
        while held:
            held.pop().abort()

    page.unroute("**/api/draw")
    slider.press("ArrowRight")
    expect(page.locator(".stale")).to_be_hidden()
    expect(save).to_have_attribute("download", f"synthetic_{MRI_ONLY}_grade-2.95.png")


def test_an_unreadable_file_and_a_cut_off_key_are_not_blamed_on_the_server(page, running):
    page.evaluate("() => { File.prototype.arrayBuffer = () => Promise.reject(new DOMException('gone')); }")
    page.evaluate(HAND_OVER, ["drop", [0]])
    expect(page.get_by_role("alert")).to_contain_text("the browser cannot read image")
    page.goto(f"{running.url[:-9]}…")
    expect(page.get_by_role("alert")).to_contain_text("the key is cut off")


def test_an_image_is_cropped_where_it_is_clicked_to_the_size_that_its_scale_gives(page, pack):
    image = np.zeros((64, 128, 3), np.uint8)
    image[:32, 96:] = 200, 30, 30
    page.evaluate(HAND_OVER, ["drop", list(encoded(image))])
    scale = page.get_by_label("Scale, in µm per pixel")
    scale.fill(str(pack.space.tile_um / 32))
    scale.press("Enter")
    expect(page.get_by_label("Width of the square")).to_have_value("32")
    whole = page.get_by_alt_text("The whole image")
    with page.expect_response("**/api/tile*") as answer:
        whole.click(position={"x": whole.bounding_box()["width"] - 8, "y": 8})
    given = np.asarray(decoded(answer.value.json()["given"]["uri"]))
    np.testing.assert_allclose(given, image[:32, 96:], atol=6)

    scale.fill(str(pack.space.tile_um / 320))
    scale.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("give a wider field")
    expect(page.locator("#tile .scores, #tile .bench")).to_have_count(0)


@pytest.mark.parametrize("width", [390, 1366])
def test_nothing_is_clipped_or_too_small_to_read(page, width):
    page.set_viewport_size({"width": width, "height": 768})
    choose(page, PAIRED)
    expect(page.get_by_role("slider").first).to_be_visible()
    assert layout_faults(page) == []


def test_scores_names_keep_room_at_every_width(page):
    choose(page, PAIRED)
    name = page.locator(".scores tbody th").first
    expect(name).to_be_visible()
    name.evaluate("cell => cell.textContent = 'breast_risk_of_recurrence'")
    for width in range(400, 1700, 100):
        page.set_viewport_size({"width": width, "height": 768})
        assert name.bounding_box()["height"] < 50, width
