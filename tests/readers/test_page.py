"""The sheet in headless Chromium, filled in as a reader would."""

import os

import pytest

from tests.support.explorer import chromium, find_chromium
from tests.support.readers import write_images
from vbiopsy import explain_reader_results, explain_reader_sheet

COMMENT = '=looks "odd", folded'


@pytest.fixture
def page():
    if not find_chromium():
        reason = "chromium is not on PATH"
        pytest.fail(reason) if os.environ.get("VBIOPSY_REQUIRE_TEST_DATA") else pytest.skip(reason)
    with chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        yield page


def test_answers_outlast_a_reload_and_the_saved_file_is_read_back(page, tmp_path):
    images = write_images(tmp_path / "images", count=2)
    made = explain_reader_sheet(images, out=tmp_path / "sheet", question="Which?", features=["necrosis"])
    faults, asked, warnings = [], [], []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: asked.append(request.url))
    page.on("dialog", lambda dialog: (warnings.append(dialog.message), dialog.accept()))
    page.goto(made.sheet.as_uri())
    for item, label in zip(page.locator("section").all(), made.key["label"], strict=True):
        item.get_by_label(label).click()
        item.get_by_label("absent").click()
    item.get_by_label("absent").click()  # takes it back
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
