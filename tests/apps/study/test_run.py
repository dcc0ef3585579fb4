"""Whole runs on a small simulated cohort with a tiny random pack."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml

import vbiopsy
from tests.support.cli import vbiopsy as command
from tests.support.cohorts import tiny_cohort
from tests.support.explorer import exploring
from tests.support.packs import tiny_pack
from tests.support.waiting import eventually
from vbiopsy.core.files import file_stem
from vbiopsy.core.tables import read_features, read_keyed
from vbiopsy.encoder.manifest import find_model_pack
from vbiopsy.histology.tiles import is_synthetic
from vbiopsy.runs import resume

AWKWARD = ["007", "../x", "a/b", "=SUM(A1)", "<script>", "Müller 01"]
TABLES = ["radiomics.csv", "features.csv", "scores.csv", "folds.csv", "agreement.csv", "status.csv", "summary.json"]
BROKEN = {"missing": "mri", "cut-short": "mri", "no-tiles": "histology", "bad-row": "table"}


@dataclass
class Study:
    root: Path
    table: pd.DataFrame

    def arguments(self, out, table=None, name="cohort"):
        path = self.root / f"{name}.tsv"
        (self.table if table is None else table).to_csv(path, sep="\t")
        return ["run", path, "--out", out, "--pack", self.root / "pack", "--config", self.root / "quick.yaml"]

    def resumable_copy(self, tmp_path):
        return Path(shutil.copytree(self.root / "results", tmp_path / "results"))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("study")
    table = tiny_cohort(root, 34)
    table = table.rename(index=dict(zip(table.index, AWKWARD, strict=False)))
    whole = (root / table["pre"].iloc[0]).read_bytes()
    (root / "cut.nii.gz").write_bytes(whole[: len(whole) // 2])
    faults = [{"post1": "nowhere.nii.gz"}, {"pre": "cut.nii.gz"}, {"histology": "nowhere"}, {"pre": ""}]
    for name, fault in zip(BROKEN, faults, strict=True):
        table.loc[name] = table.iloc[0].to_dict() | fault
    tiny_pack(root / "pack", demonstration=True)
    study = Study(root, table)
    ran = command(*study.arguments(root / "results"))
    assert ran.status == 1, ran.output
    assert "patient missing:" in ran.output
    return study


def written_at(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and ".vbiopsy" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}


def rewritten_by(arguments, folder):
    before = written_at(folder)
    ran = command(*arguments)
    assert ran.status == 1, ran.output
    return {name for name, time in written_at(folder).items() if before.get(name) != time}


def test_exactly_the_broken_patients_fail_each_at_its_stage(study):
    status = read_keyed(study.root / "results/status.csv")
    assert list(status.index) == list(study.table.index)
    assert status.loc[status["status"] == "failed", "stage"].to_dict() == BROKEN


def test_everyone_else_gets_a_mask_a_tile_and_scores_under_their_own_name(study):
    results = study.root / "results"
    status = read_keyed(results / "status.csv")
    done = list(status.index[status["status"] == "ok"])
    assert set(AWKWARD) <= set(done)
    assert sorted(read_features(results / "scores.csv").values.index) == sorted(done)
    for patient in done:
        given = nib.load(study.root / study.table.loc[patient, "mask"])
        written = nib.load(results / f"masks/{file_stem(patient)}.nii.gz")
        np.testing.assert_array_equal(written.get_fdata(), given.get_fdata())
        assert is_synthetic(results / f"tiles/{file_stem(patient)}.png")


def test_paired_patients_are_predicted_out_of_fold_and_the_rest_by_the_final_model(study):
    folds = read_keyed(study.root / "results/folds.csv")["fold"]
    paired = study.table.loc[folds.index, "histology"].notna()
    assert set(folds[paired]) == set("12345")
    assert set(folds[~paired]) == {"final"}


def test_the_encoder_finds_the_planted_link(study):
    errors = json.loads((study.root / "results/summary.json").read_text())["l1"]
    assert errors["encoder"] < 0.95 * errors["constant"]


def test_the_report_opens_with_its_caveats_and_keeps_text_as_text(study):
    page = (study.root / "results/report.html").read_text()
    assert page.index("demonstration pack") < page.index("are simulated") < page.index("<h1>")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert 'src="http' not in page
    assert "\n=SUM" not in (study.root / "results/scores.csv").read_text()


def test_the_nearest_tiles_are_two_other_paired_patients(study):
    nearest = pd.read_csv(study.root / "results/nearest.csv", dtype=str)
    paired = study.table.index[study.table["histology"].notna()].str.replace("=", "'=")
    assert set(nearest.groupby("patient")["nearest_patient"].nunique()) == {2}
    assert (nearest["patient"] != nearest["nearest_patient"]).all()
    assert nearest["nearest_patient"].isin(paired).all()
    assert (study.root / "results/report.html").read_text().count("<span>Nearest real tile") == len(nearest)


def test_an_unchanged_repeat_writes_nothing(study):
    assert rewritten_by(study.arguments(study.root / "results"), study.root / "results") == set()


def test_an_unchanged_repeat_does_not_import_torch(study):
    code = "import sys\nfrom vbiopsy.cli.app import main\ntry: main()\nfinally: print('torch' in sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code, *study.arguments(study.root / "results")], capture_output=True)
    assert (ran.returncode, ran.stdout.split()[-2:]) == (1, [bytes(study.root / "results/report.html"), b"False"])


def test_a_repeat_with_its_own_config_yaml_writes_nothing(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    arguments = [*study.arguments(results)[:4], "--config", study.root / "results/config.yaml"]
    assert rewritten_by(arguments, results) == set()


def test_config_yaml_names_a_renamed_cohort_and_the_study_is_not_redone(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    assert "scores.csv" not in rewritten_by(study.arguments(results, name="renamed"), results)
    assert yaml.safe_load((results / "config.yaml").read_text())["options"]["cohort"] == "renamed.tsv"


def test_new_follow_up_redoes_only_the_outcomes_and_a_lost_file_is_made_again(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    (results / "masks/007.nii.gz").unlink()
    rewritten = rewritten_by(study.arguments(results, study.table.assign(event="1"), "later"), results)
    assert {"survival.csv", "report.html", "masks/007.nii.gz"} <= rewritten
    assert not {"radiomics.csv", "scores.csv", "tiles/007.png"} & rewritten


def test_the_flow_counts_each_broken_patient_once_under_its_reason(study):
    flow = pd.read_csv(study.root / "results/figures/flow.csv").fillna("")
    reached = flow[flow["left_out_because"] == ""].set_index("step")["patients"]
    lost = flow[(flow["left_out_because"] != "") & (flow["step"] == "With a virtual biopsy")]
    assert reached["Patients in the cohort"] == len(study.table)
    assert reached["With a virtual biopsy"] == len(read_keyed(study.root / "results/scores.csv"))
    assert dict(zip(lost["left_out_because"], lost["patients"], strict=True)) == {
        "unusable MRI or mask": 2,
        "unusable histology": 1,
        "unusable row of the table": 1,
    }


def test_new_names_and_units_refit_nothing(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    score = read_keyed(results / "scores.csv").columns[0]
    options = ["--name", f"{score}=My score", "--describe", "tumor_volume_mm3", "--divide", "tumor_volume_mm3=1000"]
    rewritten = rewritten_by([*study.arguments(results), *options], results)
    assert {"report.html", "characteristics.csv", "figures/agreement.svg"} <= rewritten
    assert not {"scores.csv", "agreement.csv", "tiles/007.png", "model/model.json"} & rewritten
    assert "My score" in (results / "figures/agreement.svg").read_text(encoding="utf-8")
    volumes = read_features(results / "radiomics.csv").values["tumor_original_shape_VoxelVolume"] / 1000
    volumes = volumes[read_features(results / "scores.csv").values.index]  # one with radiomics got no result
    name, _, everyone, *_ = pd.read_csv(results / "characteristics.csv").iloc[1]
    assert (name, float(everyone.split()[0])) == ("tumor_volume_mm3 / 1000", pytest.approx(volumes.median(), rel=0.01))


def test_labels_in_another_order_give_another_report(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    for first, second in ("AB", "BA"):
        options = ["--describe", "site", "--level", f"site={first}:At {first}", "--level", f"site={second}:At {second}"]
        rewritten_by([*study.arguments(results), *options], results)
        assert list(pd.read_csv(results / "characteristics.csv")["level"][1:3]) == [f"At {first}", f"At {second}"]


def test_a_name_for_nothing_is_refused_before_any_work(study, tmp_path):
    ran = command(*study.arguments(tmp_path / "out"), "--name", "agee=Age")
    assert (ran.status, "manuscript.names" in ran.output) == (2, True)
    assert not (tmp_path / "out/masks").exists()


def test_a_corrected_mask_is_kept_and_changes_only_that_patients_radiomics(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    mask = results / "masks/007.nii.gz"
    image = nib.load(mask)
    nib.save(nib.Nifti1Image(np.roll(np.asarray(image.dataobj), 1, axis=0), image.affine), mask)
    corrected, table = mask.read_bytes(), study.table.copy()
    table.loc["007", "mask"] = str(mask)
    assert "scores.csv" in rewritten_by(study.arguments(results, table, "corrected"), results)
    old, new = (
        read_features(folder / "radiomics.csv").values.fillna(0) for folder in (study.root / "results", results)
    )
    assert list(new.index[(old != new).any(axis=1)]) == ["007"]
    assert mask.read_bytes() == corrected


def test_the_explorer_shows_a_runs_pictures_and_none_of_a_slide_that_was_since_removed(study, tmp_path):
    results, table = study.resumable_copy(tmp_path), study.table.copy()
    removed, kept = table.index[table["histology"].notna()][:2]
    table.loc[removed, "histology"] = np.nan
    rewritten_by(study.arguments(results, table, "removed"), results)
    with exploring(results) as client:
        assert "are simulated" in client.ask("overview")["study_notices"][0]
        shown = [client.ask("patient", name=name) for name in (kept, removed, "missing")]
    assert [(len(one["mri"]), bool(one["own_tile"])) for one in shown] == [(4, True), (4, False), (0, True)]


def test_a_killed_run_resumes_to_the_same_tables(study, tmp_path):
    arguments = study.arguments(tmp_path)
    process = subprocess.Popen([Path(sys.executable).with_name("vbiopsy"), *arguments], stderr=subprocess.DEVNULL)
    eventually(lambda: len(list(tmp_path.glob(".vbiopsy/cache/radiomics/*"))) > 5, patience_s=300)
    process.kill()
    process.wait()
    assert not (tmp_path / "report.html").exists()
    assert command(*arguments).status == 1
    for name in TABLES:
        assert (tmp_path / name).read_text() == (study.root / "results" / name).read_text(), name


def test_a_saved_model_repeats_its_predictions_and_withholds_a_stranger(study, tmp_path):
    earlier = read_features(study.root / "results/scores.csv").values
    table = study.table[study.table["histology"].isna() & study.table.index.isin(earlier.index)].copy()
    table.loc["stranger"] = table.iloc[0]
    image = nib.load(study.root / table.loc["stranger", "mask"])
    nib.save(
        nib.Nifti1Image(np.pad(np.ones((22, 22, 3), np.uint8), [(3, 3), (3, 3), (12, 13)]), image.affine),
        tmp_path / "slab.nii",
    )
    table.loc["stranger", "mask"] = str(tmp_path / "slab.nii")
    table.to_csv(study.root / "new.csv")
    options = {
        "out": tmp_path / "new",
        "model": study.root / "results/model",
        "pack": study.root / "pack",
        "workers": 1,
    }

    result = vbiopsy.run(study.root / "new.csv", extrapolate=True, **options)
    assert result.statuses[-1].status == "needs-review"
    assert "stranger" not in result.scores.index

    (tmp_path / "new/review.csv").write_text("patient,decision\nstranger,accept\n")
    result = vbiopsy.run(study.root / "new.csv", **options)
    assert "the mask enhances" in result.statuses[-1].message
    assert [status.patient for status in result.statuses if status.status == "out-of-range"] == ["stranger"]
    assert len(result.failures) == 1
    assert not (tmp_path / "new/tiles/stranger.png").exists()
    pd.testing.assert_frame_equal(result.scores, earlier.loc[table.index[:-1]], atol=1e-3, check_like=True)

    table.loc[["stranger"]].to_csv(study.root / "alone.csv")
    alone = options | {"out": Path(shutil.copytree(tmp_path / "new", tmp_path / "alone"))}
    vbiopsy.run(study.root / "alone.csv", **alone)
    page = (tmp_path / "alone/report.html").read_text()
    assert "trained on simulated patients" in page
    assert "0 got a result and 1 did not (far outside the training cohort: 1)" in page

    result = vbiopsy.run(study.root / "new.csv", extrapolate=True, **options)
    assert (result.statuses[-1].status, result.failures) == ("out-of-range", ())
    assert "stranger" in result.scores.index
    assert "trained on simulated patients" in (tmp_path / "new/report.html").read_text()
    with exploring(tmp_path / "new") as client:
        assert "trained on simulated patients" in client.ask("overview")["study_notices"][-1]
        assert f"{len(table)} patients cannot show" in client.ask("sliders", patient="stranger")[-1]["about"]


def test_withheld_and_rejected_patients_are_in_no_table_and_the_methods_count_them(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    table = study.table.copy()
    waiting, rejected, accepted = table.dropna(subset="histology").index[8:11]
    image = nib.load(study.root / table.loc[waiting, "mask"])
    nib.save(nib.Nifti1Image(np.roll(image.get_fdata(), 14, axis=(0, 2)), image.affine), tmp_path / "elsewhere.nii")
    table.loc[waiting, "mask"] = str(tmp_path / "elsewhere.nii")
    (results / "review.csv").write_text(f"patient,decision\n{rejected},reject\n{accepted},accept\n")
    ran = command(*study.arguments(results, table, "reviewed"))
    assert f"patient {waiting} needs review" in ran.output
    assert f"patient {rejected}" not in ran.output

    status = read_keyed(results / "status.csv")["status"]
    assert status[[waiting, rejected, accepted]].tolist() == ["needs-review", "rejected", "ok"]
    tables = [pd.read_csv(path, dtype=str).assign(file=path.name) for path in results.glob("*.csv")]
    rows = pd.concat(each[["patient", "file"]] for each in tables if "patient" in each)
    holding = set(rows.loc[rows["patient"].isin([waiting, rejected]), "file"])
    assert holding == {"status.csv", "review.csv", "outcomes_left_out.csv"}
    assert not (results / f"tiles/{waiting}.png").exists()
    page = (results / "report.html").read_text()
    assert "1 was accepted on review; 1 was rejected on review and left out; 1 was withheld as doubtful" in page
    assert "Kinetic features" in page


def test_a_patient_who_trained_the_model_is_flagged_in_the_explorer(study, tmp_path):
    table = study.table.dropna(subset="histology")[:1]
    table.to_csv(study.root / "again.csv")
    options = {"model": study.root / "results/model", "pack": study.root / "pack", "workers": 1}
    assert vbiopsy.check(study.root / "again.csv", **options).failures == []
    vbiopsy.run(study.root / "again.csv", out=tmp_path, extrapolate=True, **options)
    with exploring(tmp_path) as client:
        assert "trained the model" in client.ask("patient", name=table.index[0])["warnings"][0]


def test_settings_that_contradict_a_model_are_refused(study, tmp_path):
    (tmp_path / "other.yaml").write_text("mri: {spacing_mm: 2}")
    ran = command(
        *study.arguments(tmp_path / "out")[:-1], tmp_path / "other.yaml", "--model", study.root / "results/model"
    )
    assert ran.status == 2
    assert "mri.spacing_mm is 2.0, not 1.0" in ran.output


def test_applying_a_model_into_its_own_study_is_refused(study):
    ran = command(*study.arguments(study.root / "results"), "--model", study.root / "results/model")
    assert (ran.status, "would be lost" in ran.output) == (2, True)


def test_applying_a_copy_of_a_model_into_a_study_is_refused(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    model = (results / "model").rename(tmp_path / "model")
    before = written_at(results)
    ran = command(*study.arguments(results), "--model", model)
    assert (ran.status, "would be lost" in ran.output) == (2, True)
    assert written_at(results) == before


def test_no_result_says_where_the_cohort_or_the_pack_is(study):
    files = [path for path in (study.root / "results").rglob("*") if path.is_file()]
    assert [path for path in files if bytes(study.root) in path.read_bytes()] == []
    assert find_model_pack(study.root / "results") == (study.root / "pack").resolve()


def test_a_run_that_was_stopped_goes_on_with_its_pack(study, tmp_path, monkeypatch):
    monkeypatch.setattr("vbiopsy.apps.study.run.run._run_stages", lambda *_: sys.exit(130))
    arguments = study.arguments(tmp_path / "stopped")
    assert command(*arguments).status == 130
    assert command(*arguments[:4]).output.startswith("Pack: tiny, as before")


def test_too_few_paired_patients_are_refused_before_any_work(study, tmp_path):
    assert command(*study.arguments(tmp_path, study.table.head(5), "few")).status == 2
    assert not (tmp_path / "masks").exists()


@pytest.mark.parametrize(
    ("changed", "redone"),
    [
        (["apps/search", "apps/explain", "apps/classifiers", "apps/generator", "apps/explorer", "cli"], set()),
        (["apps/outcomes"], {"report.html"}),
    ],
)
def test_an_upgrade_of_other_apps_refits_nothing(changed, redone, study, tmp_path, monkeypatch, request):
    results = study.resumable_copy(tmp_path)
    arguments = study.arguments(results)
    rewritten_by(arguments, results)
    upgraded = Path(
        shutil.copytree(resume.PACKAGE, tmp_path / "new", ignore=shutil.ignore_patterns("assets", "__pyc*"))
    )
    for file in (file for part in changed for file in (upgraded / part).rglob("*.py")):
        file.write_text(file.read_text(encoding="utf-8") + "# reworded\n", encoding="utf-8")
    monkeypatch.setattr(resume, "PACKAGE", upgraded)
    resume.code_digest.cache_clear()
    request.addfinalizer(resume.code_digest.cache_clear)
    assert rewritten_by(arguments, results) & {"report.html", "radiomics.csv", "scores.csv", "features.csv"} == redone


def test_a_study_whose_intervals_have_no_bounds_can_be_repeated(study, tmp_path):
    results = study.resumable_copy(tmp_path)
    settings = yaml.safe_load((study.root / "quick.yaml").read_text())
    settings["validation"]["coverage"] = 0.999  # more than so few patients can vouch for
    (tmp_path / "strict.yaml").write_text(yaml.safe_dump(settings))
    arguments = [*study.arguments(results)[:-1], tmp_path / "strict.yaml"]
    assert "intervals.csv" in rewritten_by(arguments, results)
    assert np.isinf(pd.read_csv(results / "intervals.csv").select_dtypes("number")).any(axis=None)
    assert rewritten_by(arguments, results) == set()
