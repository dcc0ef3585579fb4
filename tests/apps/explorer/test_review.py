"""What the review is told and what it writes, checked against the images as SimpleITK reads them."""

import gzip
import os
import shutil
import weakref

import numpy as np
import pytest

import vbiopsy
from tests.support.explorer import exploring
from tests.support.mri import array, save_phases
from tests.support.reviewing import (
    FAINT,
    LARGE,
    LARGE_MM,
    OWN,
    SAGITTAL,
    SMALL,
    SMALL_MM,
    SOUND,
    TWO,
    chosen_in,
    decisions_in,
    phases_with,
    segment,
    voxel_at,
)
from vbiopsy.apps.explorer.review.shelf import MOST_OPEN, Shelf
from vbiopsy.apps.study.imaging.review_desk import ReviewDesk
from vbiopsy.runs.mask_records import MASKS_FILE


@pytest.fixture
def client(masks):
    with exploring(masks) as client:
        yield client


def plane(client, **question):
    answer = client.post("plane", **question)
    assert answer.status == 200, answer.text
    content = gzip.decompress(answer.content)
    count = len(content) // 5
    return np.frombuffer(content, "<f4", count), np.frombuffer(content, np.uint8, offset=4 * count)


def kinds(client):
    return {entry["name"]: entry["kind"] for entry in client.ask("queue")["entries"]}


def verdict(client, patient, decision, **more):
    return {"patient": patient, "seen": client.ask("case", patient=patient)["seen"], "decision": decision, **more}


def files_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_the_queue_has_the_doubtful_first_with_their_reason_and_the_decided_last(client):
    entries = client.ask("queue")["entries"]
    assert [entry["name"] for entry in entries] == [TWO, FAINT, SOUND, SAGITTAL, OWN]
    assert "another lesion" in entries[0]["reasons"][0]
    assert "no tumor was found" in entries[1]["reasons"][0]
    client.ask("decide", **verdict(client, TWO, "reject"))
    assert list(kinds(client).items())[-1] == (TWO, "rejected")


@pytest.mark.parametrize("patient", [SOUND, SAGITTAL])
def test_planes_are_those_of_the_upright_images_however_they_are_stored(client, patient):
    pre, post1, post2 = (array(phase).astype(np.float32) for phase in phases_with(LARGE))
    case = client.ask("case", patient=patient)
    assert case["volumes"]["spacing_mm"] == pytest.approx([3, 1.25, 1.25])
    assert case["mask"]["volume_ml"] == pytest.approx(LARGE.sum() * 3 * 1.25**2 / 1000)
    assert case["mask"]["enhancement_percent"] == pytest.approx([0, 150, 120], abs=1)
    for image, expected in {"pre": pre, "post2": post2, "sub": post1 - pre}.items():
        for axis, index in enumerate(voxel_at(LARGE_MM)):
            asked = {"patient": patient, "image": image, "axis": axis, "outline": case["mask"]["id"]}
            values, flags = plane(client, index=index, **asked)
            np.testing.assert_array_equal(values, expected.take(index, axis).ravel())
            np.testing.assert_array_equal(flags, LARGE.take(index, axis).ravel())
            values, flags = plane(client, **asked)
            np.testing.assert_array_equal(values, expected.max(axis).ravel())
            np.testing.assert_array_equal(flags, LARGE.any(axis).ravel())


def test_a_chosen_lesion_and_its_row_are_all_that_is_written(client, masks):
    before = files_of(masks)
    small = client.ask("case", patient=TWO)["lesions"][1]
    client.ask("segment", patient=TWO, voxel=voxel_at(SMALL_MM))
    assert files_of(masks) == before
    client.ask("decide", **verdict(client, TWO, "accept", instead=small["id"]))

    written = {name for name, content in files_of(masks).items() if before.get(name) != content}
    assert {name.partition("/")[0] for name in written - {".vbiopsy/review.lock"}} == {"review.csv", "chosen"}
    np.testing.assert_array_equal(chosen_in(masks), SMALL)
    assert client.ask("case", patient=TWO)["mask"]["id"] == small["id"]
    assert "repeat the command" in client.ask("patient", name=TWO)["warnings"][0]
    assert client.ask("patient", name=SOUND)["warnings"] == []


def test_undo_brings_back_each_earlier_decision_and_mask_but_never_erases_a_later_one(client, masks):
    large, small = (lesion["id"] for lesion in client.ask("case", patient=TWO)["lesions"])
    rejected = client.ask("decide", **verdict(client, TWO, "reject"))
    chose = client.ask("decide", **verdict(client, TWO, "accept", instead=small))
    assert "decided again since" in client.refusal("undo", step=rejected["step"])
    assert client.ask("undo", step=chose["step"])["entry"]["kind"] == "rejected"
    assert client.ask("case", patient=TWO)["mask"]["id"] == large
    assert client.ask("undo", step=rejected["step"])["entry"]["kind"] == "needs-review"
    assert decisions_in(masks) == {}


def test_a_page_that_shows_an_earlier_mask_cannot_decide_on_the_new_one(movable, tmp_path):
    with exploring(movable) as client:
        shown = client.ask("case", patient=SOUND)
        save_phases(phases_with(SMALL), tmp_path / "mri/0")
        segment(tmp_path)
        for instead in None, shown["mask"]["id"]:
            stale = {"patient": SOUND, "seen": shown["seen"], "decision": "accept", "instead": instead}
            assert "has changed" in client.refusal("decide", **stale)
        assert "has changed" in client.refusal("plane", patient=SOUND, image="sub", axis=0, outline=shown["mask"]["id"])
        assert decisions_in(movable) == {}
        assert SMALL[tuple(client.ask("case", patient=SOUND)["mask"]["center"])]


def test_images_that_have_moved_are_named_and_can_be_found_again(movable, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "mri").rename(tmp_path / "elsewhere/mri")
    with exploring(movable) as client:
        case = client.ask("case", patient=SOUND)
        assert "pre.nii.gz" in case["unreadable"]
        assert (case["volumes"], len(case["previews"])) == (None, 4)
        (tmp_path / "cohort.csv").rename(tmp_path / "elsewhere/cohort.csv")
        assert "--cohort" in client.ask("case", patient=SOUND)["unreadable"]
    with exploring(movable, cohort=tmp_path / "elsewhere/cohort.csv") as client:
        assert client.ask("case", patient=SOUND)["volumes"]["shape"] == list(LARGE.shape)
    with pytest.raises(vbiopsy.InputError, match="is not a file"):
        vbiopsy.explore(movable, cohort=tmp_path / "cohort.csv")


def test_a_read_only_folder_is_shown_and_left_as_it_is(client, masks, monkeypatch):
    before = files_of(masks)
    monkeypatch.setattr(os, "access", lambda path, mode, **_: mode != os.W_OK)  # permissions do not bind root
    assert "read-only" in client.ask("queue")["read_only"]
    assert "read-only" in client.refusal("decide", **verdict(client, TWO, "accept"))
    assert files_of(masks) == before


@pytest.mark.parametrize("name", ["review.csv", "chosen", ".vbiopsy/review.lock"])
def test_nothing_is_written_through_a_link_that_leads_out(client, masks, tmp_path, name):
    asked = verdict(client, TWO, "accept", instead=client.ask("case", patient=TWO)["lesions"][1]["id"])
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "file").write_text("patient,decision\n")
    (masks / name).unlink(missing_ok=True)
    (masks / name).symlink_to(outside if name == "chosen" else outside / "file")
    assert "leads outside" in client.refusal("decide", **asked)
    assert files_of(outside) == {"file": b"patient,decision\n"}


def test_no_route_of_the_review_answers_without_the_key(client):
    for route in "queue", "case", "plane", "brightest", "segment", "decide", "undo":
        assert client.post(route).status in (200, 400)
        assert client.send("POST", f"/api/{route}", "{}").status == 403
        assert client.send("GET", f"/api/{route}").status == 405


def test_a_bad_question_is_told_its_cause(client, masks):
    own = client.ask("segment", patient=OWN, voxel=voxel_at(LARGE_MM))["outline"]["id"]
    for route, question, cause in [
        ("case", {"patient": "nobody"}, "no patient 'nobody'"),
        ("plane", {"patient": SOUND, "image": "post9", "axis": 0}, "no phase"),
        ("plane", {"patient": SOUND, "image": "pre", "axis": 0, "index": -1}, "no slice"),
        ("segment", {"patient": SOUND, "voxel": [0, 0, 80]}, "no slice"),
        ("decide", verdict(client, FAINT, "accept"), "has no mask"),
        ("decide", verdict(client, OWN, "accept", instead=own), "the cohort table gives the mask"),
        ("undo", {"step": "x"}, "no longer be undone"),
    ]:
        assert cause in client.refusal(route, **question)
    assert decisions_in(masks) == {}


def test_the_next_patient_is_read_ahead_and_only_once(client, monkeypatch):
    read, read_study = [], ReviewDesk.read_study
    monkeypatch.setattr(ReviewDesk, "read_study", lambda desk, name: read.append(name) or read_study(desk, name))
    client.ask("case", patient=TWO, following=SOUND)
    client.ask("case", patient=OWN)
    client.ask("decide", **verdict(client, TWO, "accept"))
    assert sorted(read) == sorted([TWO, SOUND, OWN])
    client.ask("case", patient=SOUND)
    assert len(read) == 3


def test_only_a_few_of_900_patients_stay_in_memory():
    opened = []

    def open_one(name):
        volume = np.zeros(1)
        opened.append(weakref.ref(volume))
        return volume

    shelf = Shelf(open_one)
    for number in range(900):
        shelf.get(str(number))
        shelf.fetch(str(number + 1)).result()
    assert len(opened) == 901
    assert sum(volume() is not None for volume in opened) == MOST_OPEN
    shelf.close()


def test_a_folder_from_before_the_review_says_how_to_get_it(masks):
    (masks / MASKS_FILE).unlink()
    with exploring(masks) as client:
        overview = client.ask("overview")
    assert not overview["reviews"]
    assert "repeat its command to review" in overview["study_notices"][-1]


def test_a_command_that_was_killed_before_its_statuses_can_be_reviewed(masks):
    (masks / "status.csv").unlink()
    shutil.rmtree(masks / "masks")
    with exploring(masks) as client:
        assert kinds(client)[TWO] == "needs-review"
