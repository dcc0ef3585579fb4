from vbiopsy.report.left_out import left_out_section, remarks_section
from vbiopsy.runs.status import Status, status_table

FINE = [Status("a"), Status("b", message="a copy of a")]
PROBLEMS = [Status("c", "out-of-range", "encoder", "far out"), Status("d", "failed", "mri", "no mask")]


def test_problems_are_counted_and_come_before_remarks():
    text, table = remarks_section(status_table(FINE + PROBLEMS), ["A note."]).blocks
    assert text.text == "Of 4 inputs, 1 failed and 1 was flagged. A note."
    assert table.rows == [
        ["c", "out-of-range", "encoder", "far out"],
        ["d", "failed", "mri", "no mask"],
        ["b", "ok", "", "a copy of a"],
    ]


def test_routine_remarks_are_not_listed_as_left_out():
    assert left_out_section(status_table(FINE)) == []
    (section,) = left_out_section(status_table(FINE + PROBLEMS))
    assert section.blocks[1].frame["name"].tolist() == ["c", "d"]
