"""The sheet in headless Chromium, filled in as a reader would."""

import pytest

from tests.support.readers import write_images
from vbiopsy import explain_reader_results, explain_reader_sheet

COMMENT = '=looks "odd", folded'


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(120_000)
        yield context.new_page()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return explain_reader_sheet(write_images(folder / "images", count=2), out=folder / "sheet").sheet.as_uri()


def option(page, item, name):
    return page.locator("section").nth(item).get_by_label(name)


def ticked(page):
    return page.locator("section :checked").evaluate_all("radios => radios.map(radio => radio.value)")


def test_a_click_in_an_older_tab_keeps_the_answers_of_the_newer(page, address):
    newer = page.context.new_page()
    page.goto(address)
    newer.goto(address)
    option(newer, 0, "benign").click()
    option(newer, 1, "benign").click()
    option(page, 2, "malignant").click()
    page.reload()
    assert ticked(page) == ["benign", "benign", "malignant"]


def test_a_second_reading_starts_empty_and_leaves_the_first_and_a_double_click_ticks(page, address):
    page.goto(address)
    option(page, 0, "benign").dblclick()
    page.locator("select").select_option("after")
    assert ticked(page) == []
    option(page, 0, "malignant").click()
    page.reload()
    assert ticked(page) == ["malignant"]
    page.locator("select").select_option("before")
    assert ticked(page) == ["benign"]
    assert page.get_by_role("alert").is_hidden()


def test_blocked_storage_is_warned_of_and_the_sheet_still_works(page, address):
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error('blocked'); } })")
    page.goto(address)
    assert page.get_by_role("alert").is_visible()
    option(page, 0, "benign").click()
    assert page.locator("#next").inner_text() == "1 of 4 answered"


def test_answers_outlast_a_reload_and_the_saved_file_is_read_back(page, tmp_path):
    images = write_images(tmp_path / "images", count=2)
    made = explain_reader_sheet(images, out=tmp_path / "sheet", question="Which?", features=["necrosis"])
    faults, asked, warnings = [], [], []
    page.on("pageerror", lambda event: faults.append(event))
    page.on("request", lambda request: asked.append(request.url))
    page.on("dialog", lambda dialog: (warnings.append(dialog.message), dialog.accept()))
    page.goto(made.sheet.as_uri())
    for item, label in zip(page.locator("section").all(), made.key["label"], strict=True):
        item.get_by_label(label).click()
        item.get_by_label("absent").click()
    item.get_by_label("absent").click(delay=600)  # takes it back, being too late for a double click
    item.get_by_label("Comment").fill(COMMENT)
    page.get_by_label("Your name").fill("Zoë, reader 1")
    page.reload()
    assert page.locator("#next").inner_text() == "3 of 4 answered"
    with page.expect_download() as download:
        page.get_by_role("button", name="Save answers").click()
    download.value.save_as(saved := tmp_path / download.value.suggested_filename)

    assert warnings == ["1 of 4 items are not fully answered. Save anyway?"]
    assert not faults
    assert {url for url in asked if not url.startswith(("data:", "blob:"))} == {made.sheet.as_uri()}
    assert "\"'=looks" in saved.read_text(encoding="utf-8")
    found = explain_reader_results(saved, key=made.folder, out=tmp_path / "out")
    assert found.calls[["reader", "n", "accuracy"]].to_numpy().tolist() == [["Zoë, reader 1", 4, 1.0]]
    assert found.answers["question"].value_counts().to_dict() == {"call": 4, "necrosis": 3, "comment": 1}
    assert COMMENT in set(found.answers["answer"])
