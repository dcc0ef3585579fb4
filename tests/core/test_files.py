import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from vbiopsy.core.errors import InputError
from vbiopsy.core.files import atomic_file, atomic_folder, file_stem, file_stems
from vbiopsy.core.settings import Document
from vbiopsy.core.space import FeatureSpace


@given(st.sets(st.text(min_size=1), min_size=1, max_size=8))
@example({"../x", "a/b", "a_b", "a\\b", "=SUM(A1)", "<script>", "Müller 01", "Muller 01", "NUL", "ab", "AB", "x" * 400})
def test_identifiers_get_distinct_harmless_file_names(identifiers):
    stems = file_stems(identifiers).values()
    assert len({stem.lower() for stem in stems}) == len(identifiers)
    for stem in stems:
        assert stem[0].isalnum()
        assert stem.isascii()
        assert len(stem) <= 100
        assert not set(stem) & set('/\\<>:"|?* ')


def test_a_plain_identifier_is_its_own_file_name():
    assert [file_stem(name) for name in ("007", "TCGA-AO-A03M", "Breast_MRI_001")] == [
        "007",
        "TCGA-AO-A03M",
        "Breast_MRI_001",
    ]


def test_failed_writes_leave_the_old_content_and_nothing_else(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/a").write_text("old")
    for atomic, target in ((atomic_file, tmp_path / "model/a"), (atomic_folder, tmp_path / "model")):
        with pytest.raises(OSError, match="full"), atomic(target):
            raise OSError("full")
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "a"]
    assert (tmp_path / "model/a").read_text() == "old"


class Note(Document):
    FORMAT = "note"
    text: str


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": "note", "version": 2, "text": ""}', "upgrade vbiopsy"),
        ('{"format": "pack", "version": 1}', "is not a note"),
        ('{"format": "note", "version": 1}', "damaged"),
        ('{"format": "no', "cannot be read"),
    ],
)
def test_a_newer_foreign_or_damaged_document_is_refused(tmp_path, content, message):
    (tmp_path / "note.json").write_text(content)
    with pytest.raises(InputError, match=message):
        Note.read(tmp_path / "note.json")


def test_a_mismatch_of_spaces_says_what_differs():
    ours = FeatureSpace(extractor="x", weights_digest="a", feature_dim=8, tile_um=400, tile_px=512, input_px=224)
    ours.require_same(ours.model_copy(update={"weights_digest": None}), ours="the pack", theirs="the bag")
    with pytest.raises(InputError, match=r"the bag .* \(fit is resize, not crop\)"):
        ours.require_same(ours.model_copy(update={"fit": "resize"}), ours="the pack", theirs="the bag")
