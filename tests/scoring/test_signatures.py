import numpy as np
import pandas as pd
import pytest

from vbiopsy.core.errors import InputError
from vbiopsy.scoring.signatures import read_gmt, signature_scores

LEVELS = pd.DataFrame({"esr1": [1.0, 2, 6], "PGR|5241": [5.0, 9, 8], "ENSG07.2": [3.0, 1, 2]}, index=["p", "q", "r"])
SIGNATURES = {"hormone": ("ESR1", "5241", "ENSG07"), "absent": ("ESR1", "X", "Y")}
# Centered: esr1 -1 0 4, PGR -3 1 0, ENSG07 1 -1 0.
EXPECTED = {"p": -1, "q": 0, "r": 0}


@pytest.mark.parametrize("table", [LEVELS, LEVELS.T, 2**LEVELS - 1], ids=["genes across", "genes down", "counts"])
def test_a_score_is_the_median_of_its_centered_genes(table):
    scores = signature_scores(table, SIGNATURES)
    assert scores.values["hormone"].to_dict() == pytest.approx(EXPECTED)
    assert scores.left_out == {"absent": "only 1 of its 3 genes are in the expression table"}


def test_other_kinds_of_gene_identifier_are_refused_with_examples():
    with pytest.raises(InputError, match=r"signatures \(2099\).*esr1"):
        signature_scores(LEVELS, {"entrez": ("2099",)})


def test_gmt_padding_and_blank_lines_are_ignored_but_spaces_for_tabs_are_refused(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_bytes(b"\xef\xbb\xbfone\tabout\ta\tB\ta\t\t\r\n\r\ntwo\t\tC\n")
    assert read_gmt(path) == {"one": ("A", "B"), "two": ("C",)}
    path.write_text("one about A B\n")
    with pytest.raises(InputError, match="line 1"):
        read_gmt(path)


def test_a_published_gmt_file_is_read(shared):
    signatures = read_gmt(shared / "data/tcga-esca/gene_signatures_20170111.gmt")
    assert signatures["CD103_Positive_Median_Cancer.Cell.2014_PMID.25446897"][:2] == ("3815", "1236")
    assert np.all([gene.strip() for genes in signatures.values() for gene in genes])
