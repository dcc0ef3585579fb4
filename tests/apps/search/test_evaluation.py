import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from pipelines.similarity import descriptors
from tests.support.cli import vbiopsy
from tests.support.indexes import KINDS, patterned, tiny_cnn, tiny_index, vector_index, write_patterns
from vbiopsy import InputError, search_add, search_layers, search_precision
from vbiopsy.apps.search.index.atlas import atlas_points
from vbiopsy.apps.search.index.evaluation import rank_agreement
from vbiopsy.histology.extractors.naming import named_extractor
from vbiopsy.histology.tiles import read_tile, write_tile
from vbiopsy.stats.nearest import unit


def test_precision_leaves_out_the_querys_own_patient(tmp_path):
    rng = np.random.default_rng(0)
    vectors = unit((rng.normal(size=(30, 1, 16)) + 0.1 * rng.normal(size=(30, 6, 16))).reshape(-1, 16))
    slides = np.arange(30).repeat(6)
    order = np.argsort(-np.where(slides[:, None] == slides, -2, vectors @ vectors.T), axis=1)[:, :5]

    table = search_precision(
        vector_index(tmp_path / "i", vectors, 6).folder, out=tmp_path / "out", target="third"
    ).table

    assert table.loc[0, "precision"] == pytest.approx((slides[order] % 3 == slides[:, None] % 3).mean())
    assert table.loc[0, "chance"] == pytest.approx(9 / 29)
    assert table.loc[0, "precision"] < 0.6  # with its own slide it would be 1


def test_precision_is_refused_where_patients_are_unknown(tmp_path):
    write_tile(tmp_path / "more/dots/a.png", patterned("dots"), synthetic=False)
    search_add(tmp_path / "more", index=tiny_index(tmp_path / "index"))

    ran = vbiopsy("search", "precision", tmp_path / "index", "--out", tmp_path / "out")

    assert (ran.status, "--group" in ran.output) == (2, True)


def test_rank_agreement_is_the_mean_spearman_correlation_of_the_better_view():
    rng = np.random.default_rng(0)
    vectors, turned = unit(rng.normal(size=(2, 9, 5)))
    lists = [(query, rater, rng.permutation(6) // 2) for query in (0, 2) for rater in "ab"]
    rankings = pd.DataFrame(
        [(query, 3 + n, rater, rank) for query, rater, ranks in lists for n, rank in enumerate(ranks)],
        columns=["query", "image", "rater", "rank"],
    )
    expected = [
        spearmanr(-np.maximum(vectors[3:] @ vectors[query], vectors[3:] @ turned[query]), ranks).statistic
        for query, _, ranks in lists
    ]

    found = rank_agreement(vectors, turned, rankings.sample(frac=1, random_state=0))

    assert found.to_dict() == pytest.approx({0: np.mean(expected[:2]), 2: np.mean(expected[2:])})


def test_the_layer_whose_order_the_rater_copied_is_chosen(tmp_path):
    tiles, config = write_patterns(tmp_path / "tiles", range(3)), tiny_cnn(tmp_path)
    files = sorted(tiles.glob("*.png"))
    images = np.stack([read_tile(file) for file in files])
    rater = named_extractor("texture:test_resnet@layer3", tile_px=32, weights=config.histology.extractor_weights)
    cosines = np.maximum(
        *(rater.embed(view) @ rater.embed(images).T for view in (images, np.rot90(images, axes=(1, 2))))
    )
    rows = [
        (files[q].name, files[i].stem, rank) for q in range(6) for rank, i in enumerate(6 + np.argsort(-cosines[q, 6:]))
    ]
    pd.DataFrame(rows, columns=["Query", "Image", "Rank"]).to_csv(tmp_path / "ranks.tsv", sep="\t", index=False)
    options = {"rankings": tmp_path / "ranks.tsv", "out": tmp_path / "out", "tile_px": 32, "config": config}

    result = search_layers(tiles, backbones=["timm:test_resnet"], **options)

    assert (result.best, len(result.table)) == ("texture:test_resnet@layer3", 5)
    assert result.table["agreement"].max() == pytest.approx(1, abs=0.01)
    files[0].unlink()
    with pytest.raises(InputError, match=f"no image named {files[0].name}"):
        search_layers(tiles, backbones=["timm:test_resnet"], **options)


@pytest.mark.parametrize(
    "describe",
    [
        lambda tile: descriptors.lbp(tile, 2),
        lambda tile: descriptors.oriented_gradients(tile, 2),
        descriptors.color_histogram,
    ],
)
def test_classic_descriptors_tell_patterns_apart(describe):
    first, second = (np.array([describe(patterned(kind, seed, 64)) for kind in KINDS]) for seed in (0, 1))

    assert (first @ second.T).argmax(axis=1).tolist() == [0, 1, 2]


def test_an_atlas_point_is_a_slides_mean_with_its_most_typical_tile(tmp_path):
    vectors = unit(np.random.default_rng(0).normal(size=(6, 4, 8)))
    index = vector_index(tmp_path, vectors.reshape(-1, 8), 4)

    means, rows = atlas_points(index, index.catalog.allowed({"third": "1"}), "slide", 0)

    np.testing.assert_allclose(means, unit(vectors[[1, 4]].mean(axis=1)), atol=1e-6)
    assert rows.tolist() == [4 * slide + np.argmax(vectors[slide] @ vectors[slide].sum(axis=0)) for slide in (1, 4)]


def test_the_atlas_keeps_each_kind_together(tmp_path):
    tiny_index(tmp_path / "index")
    command = sys.executable, "-c", "from vbiopsy.cli.app import main; main()", "search", "atlas", "index", "--out=out"
    uncompiled = os.environ | {"NUMBA_DISABLE_JIT": "1"}  # compiling UMAP takes far longer than these few points do
    ran = subprocess.run(command, cwd=tmp_path, env=uncompiled, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    points = pd.read_csv(tmp_path / "out/atlas.csv")
    layout = points[["umap_1", "umap_2"]].to_numpy()
    neighbors = np.linalg.norm(layout[:, None] - layout, axis=2).argsort(axis=1)[:, 1]

    assert points["label"].tolist() == points["label"][neighbors].tolist()
    assert "The same map in tiles" in (tmp_path / "out/report.html").read_text()
