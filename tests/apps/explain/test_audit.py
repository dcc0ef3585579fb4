import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.decomposition import PCA

import vbiopsy
from tests.support import cli
from tests.support.classifiers import TINY_BACKBONE, tiny_weights
from tests.support.explain import random_vectors, redness, stained_tiles, stripiness, write_vectors
from vbiopsy import InputError, TorchModel
from vbiopsy.apps.explain.methods import stains
from vbiopsy.apps.explain.methods.audit import audit_model, rank_components
from vbiopsy.apps.explain.methods.predictors import model_predictor
from vbiopsy.apps.explain.methods.restaining import restain, stain_swing
from vbiopsy.gan.crops import STAINS
from vbiopsy.gan.normalizer.network import NormalizerShape, StainNormalizer, save_normalizer
from vbiopsy.histology.stain import normalize_stain
from vbiopsy.histology.tiles import write_tile
from vbiopsy.learn.pixels import to_nearest_uint8


def images_of(tiles):
    return torch.tensor(tiles).permute(0, 3, 1, 2) / 127.5 - 1


def test_components_are_those_of_a_pca_of_the_gradients_toward_both_ends():
    gradients = random_vectors(50, 30).astype(float) * np.r_[4, np.ones(29)] + np.r_[0, 2, np.zeros(28)]
    gradients /= np.linalg.norm(gradients, axis=1, keepdims=True)
    pca = PCA(20, svd_solver="full").fit(np.vstack([gradients, -gradients]))
    differences = pca.transform(gradients).mean(axis=0) - pca.transform(-gradients).mean(axis=0)
    order = np.argsort(-np.abs(differences))
    axes, contributions, variances = rank_components(gradients)
    assert order[0] != 0  # the component that varies most is not the one that contributes most
    np.testing.assert_allclose(axes, (pca.components_ * np.sign(differences)[:, None])[order], atol=1e-6)
    np.testing.assert_allclose(contributions, np.abs(differences[order]) / np.abs(differences).sum(), atol=1e-9)
    np.testing.assert_allclose(variances, pca.explained_variance_ratio_[order])


def test_the_audit_tells_a_model_of_color_from_a_model_of_texture(pack):
    features, tiles = random_vectors(12), stained_tiles(12)
    color, texture = (
        audit_model(model_predictor(pack, TorchModel(model, "tiles")), features, tiles)
        for model in (redness, stripiness)
    )
    assert (color.stain_driven, texture.stain_driven) == (True, False)
    assert color.tests[0].stain_share.value > 0.7
    # Stripes hardly change along a random generator's component, so their share has a wide interval.
    assert texture.tests[0].stain_share.low < 0.4 < color.tests[0].stain_share.low


def test_the_swing_finds_the_stain_that_a_model_reads(pack):
    def eosin(images):
        density = -(((images + 1) * 127.5 + 1) / 256).log().mean(dim=(2, 3))
        return (density @ torch.tensor(np.linalg.inv(STAINS)[:, 1]).float()).log()

    tiles, predictor = stained_tiles(20), model_predictor(pack, TorchModel(eosin, "tiles"))
    swing = stain_swing(predictor, tiles, 0)
    np.testing.assert_allclose(swing.direction, [0, 0.2, 0], atol=0.01)
    assert swing.size.value == pytest.approx(0.4 / predictor.outputs(tiles).std(), rel=0.05)
    np.testing.assert_array_equal(restain(tiles, np.zeros(3)), tiles)


@pytest.mark.parametrize("method", ["reinhard", "macenko"])
def test_a_normalization_has_the_usual_values_and_the_gradient_of_its_formula(method):
    tile, normalize = stained_tiles(1, 64)[0], stains.classic_normalization(method).apply
    images = images_of(np.array([tile, np.full_like(tile, 250)])).requires_grad_()
    normalized, exact = normalize(images), normalize_stain(tile, method)
    np.testing.assert_array_equal(to_nearest_uint8(normalized), [exact, np.full_like(tile, 250)])
    formula = getattr(stains, f"_{method}")(torch.tensor(tile / 255).reshape(-1, 3)).clamp(0, 1)
    assert np.abs(255 * formula.numpy() - exact.reshape(-1, 3)).mean() < 1

    # Stronger eosin changes the redness of a tile, and hardly that of the normalized tile.
    change = images_of(restain(tile[None], np.array([0, 0.2, 0]))) - images[:1].detach()
    (gradient,) = torch.autograd.grad(redness(normalized)[0], images)
    assert abs((gradient[:1] * change).sum()) < 0.2 * abs(redness(change))


def test_a_model_trained_for_the_site_is_audited_after_each_normalization(pack, tmp_path):
    tiles, sites = stained_tiles(16), ["a", "b"] * 8
    for row, (tile, site) in enumerate(zip(tiles, sites, strict=True)):
        write_tile(tmp_path / f"tiles/{row}.png", restain(tile, np.array([0.4, -0.4, 0]) * (site == "b")), False)
    table = {"file": [f"{row}.png" for row in range(16)], "site": sites, "patient": np.arange(16)}
    pd.DataFrame(table).to_csv(tmp_path / "tiles/labels.csv", index=False)
    with torch.random.fork_rng(devices=[]):
        save_normalizer(StainNormalizer(NormalizerShape(width=4, blocks=1)), tmp_path / "cyclegan")
    ran = cli.vbiopsy(
        *("explain", "audit", tmp_path / "tiles", "--out", tmp_path / "out", "--pack", pack.folder, "--target", "site"),
        *("--backbone", TINY_BACKBONE, "--weights", tiny_weights(tmp_path), "--folds", 2, "--sample", 10),
        *(
            "--normalize",
            "Reinhard",
            "--normalizer",
            tmp_path / "cyclegan",
            "--components",
            1,
            "--examples",
            1,
            "--steps",
            3,
        ),
    )
    assert ran.status == 0, ran.output
    summary = pd.read_csv(tmp_path / "out/summary.csv", index_col=0)
    assert summary.loc["none", "auroc"] > 0.9
    assert summary.loc["none", "stain_driven"]
    assert summary.loc["Reinhard", "stain_swing"] < summary.loc["none", "stain_swing"]
    # An untrained CycleGAN changes nothing.
    assert summary.loc["CycleGAN", "stain_swing"] == pytest.approx(summary.loc["none", "stain_swing"], rel=0.01)
    components = pd.read_csv(tmp_path / "out/components.csv")
    np.testing.assert_allclose(components.groupby("normalization")["contribution"].sum(), 1)


def test_a_table_of_vectors_is_audited_on_its_drawn_tiles(pack, tmp_path):
    vectors = write_vectors(tmp_path / "vectors.csv", random_vectors(10))
    result = vbiopsy.explain_audit(
        vectors,
        model=TorchModel(redness, "tiles"),
        normalize="macenko",
        out=tmp_path / "out",
        pack=pack.folder,
        examples=1,
        components=1,
        steps=3,
    )
    assert list(result.summary["normalization"]) == ["none", "Macenko"]
    assert result.summary["stain_swing"].gt(0).all()
    assert result.summary["auroc"].isna().all()


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (9, {}, "at least 10 different tiles"),
        (10, {"target": "site"}, "not both"),
        (10, {"normalize": "vahadane"}, "'reinhard' or 'macenko'"),
    ],
)
def test_an_audit_that_cannot_be_done_is_refused(pack, tmp_path, rows, options, message):
    vectors = write_vectors(tmp_path / "vectors.csv", random_vectors(rows))
    with pytest.raises(InputError, match=message):
        vbiopsy.explain_audit(vectors, score="grade", out=tmp_path / "out", pack=pack.folder, **options)
