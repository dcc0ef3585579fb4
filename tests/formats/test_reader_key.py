from pathlib import Path

from vbiopsy.apps.readers.key import load_key


def test_a_stored_key_opens_with_its_questions_and_labels():
    key = load_key(Path(__file__).parent / "samples" / "reader-key-v1")
    assert key.items == ["VNZP-1", "VNZP-2", "VNZP-3", "VNZP-4"]
    assert list(key.table["label"]) == ["malignant", "malignant", "benign", "benign"]
    assert [question.name for question in key.study.questions] == ["call", "confidence", "grade"]
    assert [feature.options for feature in key.study.features] == [("1", "2", "3")]
