import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.cli import vbiopsy
from tests.support.packs import tiny_pack
from vbiopsy import crossval
from vbiopsy.core.errors import InputError
from vbiopsy.runs.config import resolve_config
from vbiopsy.simulate.tables import simulate_tables


def saved(folder, radiomics, histology):
    radiomics.to_csv(folder / "mri.csv")
    histology.to_csv(folder / "slides.csv")
    return folder / "mri.csv", folder / "slides.csv"


@pytest.fixture
def tables():
    return simulate_tables(36, 12, 4)


def test_the_paired_tcga_tables_run_as_they_are(shared, tmp_path):
    data = shared / "data/paired-tcga-brca"
    radiomics, histology = data / "mri_radiomics.csv", data / "histology_hif.csv.gz"
    ran = vbiopsy("crossval", "--radiomics", radiomics, "--histology", histology, "--out", tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (ran.status, summary["n_patients"]) == (0, 88)
    assert "set aside: lesion" in ran.output
    assert summary["l1"]["encoder"] < 0.995 * summary["l1"]["constant"]
    assert "size" in summary["l1"]


def test_messy_tables_lose_only_what_cannot_be_used(tables, tmp_path):
    radiomics = tables.radiomics.assign(note="seen", site=np.arange(36) % 2, event=1, age=np.arange(36.0))
    histology = tables.histology.assign(flat=1, empty=np.nan, age=np.arange(36.0))
    histology = histology.rename(columns={"Feature_0": "<b>$x_{$", "Feature_1": "=SUM(A1)"})[:-2]
    radiomics.iloc[0, :3] = histology.iloc[1:9, 2] = np.nan
    radiomics.iloc[2, :12] = radiomics.iloc[2, -1] = histology.iloc[2, -1] = np.nan
    radiomics.iloc[-1, :12] *= 1e4
    result = crossval(*saved(tmp_path, radiomics, histology), out=tmp_path / "out", folds=3)

    assert pd.read_csv(tmp_path / "out/status.csv")["status"].value_counts().to_dict() == {
        "ok": 34,
        "failed": 1,
        "out-of-range": 1,
    }
    assert len(result.failures) == 2
    assert result.agreement["r"].notna().sum() == 5
    assert "site" in result.summary["l1"]
    notes = " ".join(result.notes)
    assert all(f"set aside: {names}." in notes for names in ("note", "site, event, age", "flat, empty"))
    assert "<b>$x" not in (tmp_path / "out/report.html").read_text()
    assert "'=SUM(A1)" in (tmp_path / "out/agreement.csv").read_text()


def test_config_yaml_repeats_the_study(tables, tmp_path):
    radiomics = tables.radiomics.copy()
    radiomics.iloc[-1] *= 1e4
    files = saved(tmp_path, radiomics, tables.histology[:-1])
    first = crossval(*files, out=tmp_path / "out", folds=2, extrapolate=True, seed=3)
    again = crossval(*files, out=tmp_path / "again", config=first.folder / "config.yaml")
    assert list(again.study.out_of_range) == [radiomics.index[-1]]
    for name in ("scores.csv", "folds.csv", "config.yaml"):
        assert (again.folder / name).read_text() == (first.folder / name).read_text()


def test_a_pack_and_a_cohort_table_run_the_whole_chain(tmp_path):
    tables, pack = simulate_tables(24, 12, 64), tiny_pack(tmp_path / "pack", demonstration=True)
    histology = tables.histology.sort_index(axis=1)
    histology.iloc[0, 0] = np.nan
    cohort = pd.DataFrame({"Scanner": list("abc") * 8, "ki67": range(24)}, histology.index)
    cohort.to_csv(tmp_path / "cohort.csv")
    radiomics, histology = saved(tmp_path, tables.radiomics, histology)
    ran = vbiopsy(
        "crossval", "--radiomics", radiomics, "--histology", histology, "--out", tmp_path / "out",
        "--cohort", tmp_path / "cohort.csv", "--site", "scanner", "--design", "leave-one-site-out",
        "--measured", "proliferation=ki67", "--extrapolate", "--pack", pack.folder,
    )  # fmt: skip
    assert ran.status == 0, ran.output
    assert list(pd.read_csv(tmp_path / "out/features.csv", index_col=0)) == list(tables.histology)
    assert pd.read_csv(tmp_path / "out/folds.csv")["fold"].tolist()[:4] == ["final", "2", "3", "1"]
    assert len(list((tmp_path / "out/tiles").glob("*.png"))) == 24
    assert "demonstration pack" in (tmp_path / "out/report.html").read_text()


def test_tables_that_cannot_be_paired_are_refused(tables, tmp_path):
    renamed = tables.histology.rename(index=lambda name: f"{name}-DX1")
    with pytest.raises(InputError, match=r"mri\.csv has P0000.*slides\.csv has P0000-DX1"):
        crossval(*saved(tmp_path, tables.radiomics, renamed), out=tmp_path / "out")
    with pytest.raises(InputError, match="no features that are not also in"):
        crossval(tmp_path / "mri.csv", tmp_path / "mri.csv", out=tmp_path / "out")


def test_histology_of_another_width_than_the_packs_is_refused(tables, tmp_path):
    pack = tiny_pack(tmp_path / "pack").folder
    with pytest.raises(InputError, match="has 4 columns of numbers, but the pack tiny takes 64"):
        crossval(*saved(tmp_path, tables.radiomics, tables.histology), out=tmp_path / "out", pack=pack)


def test_the_paper_settings_choose_the_published_recipe():
    assert resolve_config(Path(__file__).parents[3] / "configs/paper.yaml").encoder.recipe == "paper"
