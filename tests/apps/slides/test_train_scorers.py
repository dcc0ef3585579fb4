import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.packs import tiny_pack
from vbiopsy.core.errors import InputError
from vbiopsy.gan.generator import Generator
from vbiopsy.histology.bags import Bag, write_bag
from vbiopsy.histology.extractors import published_space
from vbiopsy.packs.saving import save_pack

QUICK = "scorers: {hidden: 16, learning_rate: 0.01, max_steps: 20, folds: 3, max_tiles: 6}"
TRAIT = np.linspace(-2, 2, 30)
PATIENTS = [f"{number:03}" for number in range(30)]


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    return tiny_pack(tmp_path_factory.mktemp("packs") / "tiny")


@pytest.fixture(scope="module")
def study(tmp_path_factory, pack):
    """Two slides for each of 30 patients, whose features follow a trait, and a label table with a row a slide."""
    root, rng, rows = tmp_path_factory.mktemp("study"), np.random.default_rng(0), []
    for number, (patient, trait) in enumerate(zip(PATIENTS, TRAIT, strict=True)):
        for slide in f"s{number}a", f"s{number}b":
            write_bag(root / f"bags/{slide}.h5", Bag((trait + rng.normal(size=(4, 64))).astype("f4"), pack.space))
            risk = ("high", "High")[slide[-1] == "b"] if trait > 0 else "low"
            size = "NA" if number % 5 == 0 else 10 * trait
            rows.append((slide, patient, "ABC"[number % 3], risk, size, int(trait > 0), 1 + number // 10, "same"))
    columns = ["slide", "patient", "hospital", "risk", "size", "flag", "stage", "constant"]
    pd.DataFrame([*rows, ("absent", "999", "A", "low", 1, 0, 1, "same")], columns=columns).to_csv(
        root / "labels.csv", index=False
    )
    (root / "quick.yaml").write_text(QUICK)
    return root


@pytest.fixture
def train(study, pack, tmp_path):
    defaults = {"labels": study / "labels.csv", "pack": pack.folder, "config": study / "quick.yaml"}
    return lambda **options: vbiopsy.train_scorers(study / "bags", out=tmp_path / "out", **defaults | options)


def test_every_usable_column_is_learned_by_site_into_a_new_pack(study, pack, tmp_path):
    before, out = pack.digest, tmp_path / "out"
    arguments = (
        *("train", "scorers", study / "bags", "--labels", study / "labels.csv", "--classes", "Stage"),
        *("--by-site", "hospital", "--pack", pack.folder, "--config", study / "quick.yaml", "--out", out),
    )
    ran = command(*arguments)
    assert ran.status == 0, ran.output
    performance = pd.read_csv(out / "performance.csv", index_col="score")
    assert list(performance.index) == ["risk", "size", "flag", "stage_1", "stage_2", "stage_3"]
    assert performance.loc["risk", "meaning"] == "probability of high rather than low"
    assert performance.loc["flag", "meaning"] == "probability of 1 rather than 0"
    assert performance.loc["size", "n"] == 24
    assert (performance.loc[["risk", "size", "flag"], ["whole_bag", "mean_vector"]] > 0.85).all(axis=None)
    folds = pd.read_csv(out / "folds.csv", dtype=str)
    assert list(folds["patient"]) == PATIENTS
    assert list(folds["fold"]) == list(folds["fold"][:3]) * 10
    assert "999,ok,,not used: has labels but no bag" in (out / "status.csv").read_text()
    assert "every patient has the value same" in (out / "report.html").read_text()
    assert "above 0 by a one-sided test" in (out / "report.html").read_text()

    extended = vbiopsy.load_pack(out / "pack")
    assert pack.digest == before
    assert set(extended.score_names) == {*pack.score_names, *performance.index}
    low, high = extended.score(np.outer([-1.5, 1.5], np.ones(64)))["risk"]
    assert low < 0.5 < high
    assert "already holds a pack" in command(*arguments).output


def test_signature_scores_come_from_expression_and_a_gmt_file(train, study, tmp_path):
    genes = pd.DataFrame([8 + TRAIT, 5 + TRAIT, 6 - TRAIT], pd.Index(["A", "B", "C"], name="gene"), PATIENTS)
    genes.to_csv(tmp_path / "expression.tsv", sep="\t")
    (tmp_path / "sets.gmt").write_text("up\t\tA\tB\ndown\t\tC\nunmeasured\t\tX\tY\n")
    result = train(
        labels=None, expression=tmp_path / "expression.tsv", gmt=tmp_path / "sets.gmt", patients=study / "labels.csv"
    )
    scores = pd.read_csv(result.folder / "scores.csv", index_col=0)
    assert list(scores) == ["up", "down"]
    assert np.corrcoef(scores["up"], TRAIT)[0, 1] > 0.85
    assert np.corrcoef(scores["down"], TRAIT)[0, 1] < -0.85


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (lambda table: table, {"targets": ["rsk"]}, "the nearest are risk"),
        (lambda table: table, {"targets": ["constant"]}, "nothing to learn"),
        (lambda table: table, {"gmt": "sets.gmt"}, "--expression TABLE with --gmt"),
        (lambda table: table.drop(columns="slide")[::2], {}, r"no patient of .*\(000.*has a bag \(s0a"),
        (lambda table: table.rename(columns={"risk": "grade"}), {}, "two scores would be named grade"),
        (lambda table: table.assign(risk=["x", *table["risk"][1:]]), {"targets": ["risk"]}, "differs between.* 000"),
        (lambda table: table.assign(size=[">5", *table["size"][1:]]), {"targets": ["size"]}, "'>5', not a number"),
    ],
)
def test_unusable_labels_are_refused(train, study, tmp_path, edit, options, message):
    edit(pd.read_csv(study / "labels.csv", dtype=str)).to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(InputError, match=message):
        train(labels=tmp_path / "labels.csv", **options)
    assert not (tmp_path / "out/pack").exists()


def test_real_slide_vectors_predict_signatures_and_subtype(shared, tmp_path):
    data = shared / "data/tcga-esca"
    generator = Generator(768, 512, channels=(1,) * 8, style_dim=1, mapping_layers=1)
    base = save_pack(tmp_path / "base", name="base", space=published_space("ctranspath"), generator=generator)
    signatures = pd.read_csv(data / "signature_scores.csv.gz", index_col=0)
    subtype = pd.read_csv(data / "clinical.csv").groupby("patient")["histological_type"].first().rename("subtype")
    pd.concat([signatures, subtype], axis=1).rename_axis("patient").to_csv(tmp_path / "labels.csv")
    result = vbiopsy.train_scorers(
        data / "ctranspath_slide_means.csv.gz", labels=tmp_path / "labels.csv", pack=base, out=tmp_path / "out"
    )

    scores, folds = (pd.read_csv(result.folder / name, index_col=0) for name in ("scores.csv", "folds.csv"))
    both = scores.index.intersection(signatures.index)
    predicted, real = (
        frame.loc[both] - frame.loc[both].groupby(folds["fold"]).transform("mean")
        for frame in (scores[signatures.columns], signatures)
    )
    r = predicted.corrwith(real)
    np.testing.assert_allclose(result.performance.set_index("score")["whole_bag"][r.index], r, atol=1e-4)
    assert len(r) == 504
    assert r.mean() >= 0.30
    assert roc_auc_score(subtype[scores.index].str.contains("Squamous"), scores["subtype"]) >= 0.97


def test_a_tissues_passing_scores_are_kept_with_their_evidence(study, train, pack, tmp_path):
    labels = pd.read_csv(study / "labels.csv", dtype=str).rename(columns={"hospital": "site"})
    labels["msi"] = labels["flag"].map({"1": "MSIMUT", "0": "MSS"})
    labels["noise"] = labels["patient"].map(lambda name: np.random.default_rng(int(name)).normal())
    labels.to_csv(tmp_path / "labels.csv", index=False)
    options = {"method": "ridge", "tissue": "Colorectal", "passing_only": True, "higher_means": {"size": "larger"}}
    result = train(labels=tmp_path / "labels.csv", targets=["noise", "size", "msi"], **options)
    assert result.performance["passed"].tolist() == [False, True, True]

    extended = vbiopsy.load_pack(result.pack)
    assert set(extended.score_names) - set(pack.score_names) == {"colorectal_size", "colorectal_msi"}
    low, high = extended.score(np.outer([-2, 2], np.ones(64)))[["colorectal_size", "colorectal_msi"]].to_numpy()
    assert (high > low).all()
    row, measured = extended.score_table.set_index("score").loc["colorectal_size"], result.performance.iloc[1]
    assert (row["tissue"], row["higher_means"], row["n"]) == ("colorectal", "larger", 24)
    for figure in "r", "ci_low", "ci_high", "r_by_site", "site_ci_low":
        assert row[figure] == pytest.approx(measured[figure], abs=1e-3)
    assert "held-out r" in command("models", "show", result.pack).output

    recorded = {"labels": tmp_path / "labels.csv", "config": result.folder / "config.yaml"}
    again = vbiopsy.train_scorers(study / "bags", out=tmp_path / "again", **recorded)
    pd.testing.assert_frame_equal(vbiopsy.load_pack(again.pack).score_table, extended.score_table)
