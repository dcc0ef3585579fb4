"""The bundled pack."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import vbiopsy
from tests.support.cli import vbiopsy as command
from vbiopsy.core.errors import InputError
from vbiopsy.core.files import ASSETS
from vbiopsy.gan.fidelity import unrelated_l1
from vbiopsy.histology.examples import example_files, example_windows
from vbiopsy.packs.likeness import require_like_pack
from vbiopsy.packs.mosaic import Mosaic
from vbiopsy.packs.round_trip import measure_round_trip

PIPELINES = Path(__file__).parents[2] / "pipelines"
IN_PUBLIC_COHORT = {"TCGA-OL-A66L", "TCGA-OL-A66N", "TCGA-OL-A66O"}


@pytest.fixture(scope="module")
def pack():
    return vbiopsy.load_pack("pancancer", "cpu")


@pytest.fixture(scope="module")
def vectors(pack):
    return pack.embed(example_windows(pack.space, 52)[:, 0])


@pytest.fixture
def fields(shared, monkeypatch):
    monkeypatch.syspath_prepend(PIPELINES)
    from pancancer.fields import list_fields

    return list_fields(shared / "data")


def test_all_that_is_bundled_stays_under_40_mb():
    assert sum(file.stat().st_size for file in ASSETS.rglob("*") if file.is_file()) < 40e6


def test_every_score_passed_and_has_its_tissue_and_evidence(pack):
    table = pack.score_table
    assert table.drop(columns="auroc").notna().all(axis=None)
    assert (table["score"].str.split("_").str[0] == table["tissue"]).all()
    assert ((table["q"] <= 0.05) & (table["r"] > 0) & table["r"].between(table["ci_low"], table["ci_high"])).all()
    assert (table["tissue"].value_counts()[["breast", "colorectal"]] >= [20, 150]).all()
    assert pack.space.tile_um == pack.space.tile_px == 128


def test_a_fifth_of_each_tcga_set_is_held_out_and_the_public_cohorts_patients_are_nowhere(fields):
    held_out = fields.groupby(["tiles", "patient"])["held_out"].all()
    assert held_out["tiles-tcga-brca"].mean() >= 0.2 <= held_out["tiles-tcga-crc"].mean()
    assert held_out["tiles-tcga-brca"][list(IN_PUBLIC_COHORT)].all()
    assert not IN_PUBLIC_COHORT & {file.stem.split("-", 1)[1] for file in example_files()}


def test_glands_were_labelled_in_training_fields_alone(fields):
    labels = pd.read_csv(PIPELINES / "pancancer/glands.csv")
    found = labels.merge(fields, on=["tiles", "file"])
    assert len(found) == len(labels) > 0
    assert not found["held_out"].any()


@pytest.mark.parametrize("tile_set", ["tiles-tcga-brca", "tiles-tcga-crc"])
def test_held_out_tiles_come_back_with_under_55_percent_of_the_error_of_unrelated_ones(pack, fields, tile_set):
    from pancancer.evaluation import held_out_tiles

    real = pack.embed(held_out_tiles(fields, tile_set, 64))
    assert np.abs(pack.redraw(real) - real).mean() <= 0.55 * unrelated_l1(real)


def test_more_marked_cells_give_higher_scores(pack, vectors, shared):
    counts = pd.read_csv(shared / "data/tiles-tcga-brca/labels.csv").groupby("patient")["lymphocytes"].mean()
    patients = [file.stem.split("-", 1)[1] for file in example_files()]
    assert stats.spearmanr(pack.score(vectors)["breast_lymphocytes"], counts[patients]).statistic > 0.3


def test_a_mosaic_keeps_the_scores_of_vectors_as_alike_as_predictions_are(pack, vectors):
    alike = vectors.mean(axis=0) + 0.3 * (vectors[20:32] - vectors.mean(axis=0))
    through = pack.score(Mosaic.of(pack, 16).redraw(pack, alike)).filter(like="breast_")
    assert through.corrwith(pack.score(alike)).mean() > 0.9


def test_the_imports_check_passes_this_pair_with_its_own_fit(pack):
    result = measure_round_trip(pack.generator, pack.extractor)
    assert result.passes("crop")


def test_a_table_from_another_extractor_of_the_same_width_is_refused(pack, vectors, tmp_path):
    require_like_pack(vectors[:1], pack.folder, "ours")
    foreign = pd.DataFrame(np.random.default_rng(0).normal(0.01, 0.1, (5, 768))).add_prefix("Feature_")
    foreign.rename_axis("patient").to_csv(tmp_path / "ctranspath.csv")
    ran = command("score", tmp_path / "ctranspath.csv", "--out", tmp_path / "out")
    assert (ran.status, ran.output.splitlines()[0]) == (2, "Pack: pancancer, the default")
    assert "unlike any from the extractor of the pack pancancer" in ran.output


def test_real_ctranspath_vectors_are_refused(pack, shared):
    table = shared / "data/tcga-esca/ctranspath_slide_means.csv.gz"
    with pytest.raises(InputError, match="--pack"):
        require_like_pack(pd.read_csv(table).select_dtypes("number").to_numpy(), pack.folder, "theirs")
