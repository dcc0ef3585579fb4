import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

from tests.support.mmr_table import TABLE_2, as_printed
from tests.support.readers import simulated_calls, write_images
from vbiopsy import InputError, explain_reader_results, explain_reader_sheet
from vbiopsy.stats.classification import auroc_difference_p


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return explain_reader_sheet(write_images(folder / "images"), out=folder / "sheet")


@pytest.mark.parametrize("cohort", TABLE_2)
def test_cases_with_the_published_counts_give_the_published_p_values(cohort, tmp_path, monkeypatch):
    monkeypatch.setattr("vbiopsy.stats.odds_ratios.DRAWS", 2)
    counts = {name: np.array(row[0]).T for name, row in TABLE_2[cohort].items()}
    cases = pd.DataFrame({name: np.repeat(["Absence", "Presence"] * 2, each.ravel()) for name, each in counts.items()})
    cases.insert(0, "status", np.repeat(["pMMR", "dMMR"], counts["syncytial cells"].sum(axis=1)))
    cases.rename_axis("case").to_csv(table := tmp_path / "cases.csv")
    found = explain_reader_results(table, key=table, target="status", positive="dMMR", out=tmp_path / "out")
    printed = found.features.groupby("feature")["p"].first().map(as_printed).to_dict()
    assert printed == {name: row[1] for name, row in TABLE_2[cohort].items()}
    assert found.odds_ratios["odds_ratio"].notna().all()  # though some features never occur in one class


def test_two_readings_are_compared_on_the_items_read_twice(sheet, tmp_path):
    before, after = simulated_calls(sheet.key, wrong=range(9)), simulated_calls(sheet.key, wrong=[3])
    before.to_csv(tmp_path / "ana.csv", index=False)
    (tmp_path / "later").mkdir()
    after[:20].sample(frac=1, random_state=0).to_csv(tmp_path / "later" / "Ana.csv", index=False)
    found = explain_reader_results(tmp_path, after=tmp_path / "later", key=sheet.folder, out=tmp_path / "out")
    truth, first, second = ((each == "malignant").to_numpy() for each in (sheet.key["label"], before.call, after.call))
    assert list(found.calls["auroc"]) == pytest.approx(
        [roc_auc_score(truth, first), roc_auc_score(truth[:20], second[:20])]
    )
    assert found.calls["sensitivity"][0] == pytest.approx(first[truth].mean())
    assert found.changes["n"].item() == 20
    assert found.changes["p"].item() == pytest.approx(auroc_difference_p(second[:20], first[:20], truth[:20]))
    assert "1 of 1 improved" in found.headline
    again = explain_reader_results(tmp_path, after=tmp_path / "later", key=sheet.folder, out=tmp_path / "out")
    assert again.calls.equals(found.calls)  # its own tables are not taken for answers


def test_confidence_grades_the_calls_though_one_is_blank(sheet, tmp_path):
    calls = simulated_calls(sheet.key, wrong=range(6)).assign(confidence=["guessing"] * 6 + ["certain"] * 18)
    calls.to_csv(tmp_path / "all.csv", index=False)
    calls.assign(confidence=calls["confidence"][:-1]).to_csv(tmp_path / "some.csv", index=False)
    calls.assign(confidence=calls["confidence"][:3]).to_csv(tmp_path / "few.csv", index=False)
    result = explain_reader_results(tmp_path, key=sheet.folder, out=tmp_path / "out")
    found = result.calls.set_index("reader")
    truth, signs = sheet.key["label"] == "malignant", np.where(calls["call"] == "malignant", 1, -1)
    assert found["auroc"]["all"] == pytest.approx(roc_auc_score(truth, signs * np.repeat([1, 3], [6, 18])))
    assert found["auroc"]["some"] == found["auroc"]["all"]
    assert found["auroc"]["few"] == pytest.approx(roc_auc_score(truth, signs))
    assert "some (before) gave a confidence for 23 of 24 calls" in result.headline
    assert "3 of 24 calls; the AUROC is of the calls alone" in result.headline


def test_a_label_corrected_in_the_key_is_one_of_the_classes_or_is_refused(sheet, tmp_path):
    key = shutil.copytree(sheet.folder / "key", tmp_path / "key")
    simulated_calls(sheet.key).to_csv(tmp_path / "ana.csv", index=False)
    corrected = sheet.key.copy()
    row = corrected.index[corrected["label"] == "benign"][0]
    corrected.loc[row, "label"] = "Malignant"
    corrected.to_csv(key / "key.csv", index=False)
    calls = explain_reader_results(tmp_path / "ana.csv", key=key, out=tmp_path / "out").calls
    assert [calls["sensitivity"].item(), calls["specificity"].item()] == pytest.approx([12 / 13, 1])
    corrected.replace("Malignant", "malignnat").to_csv(key / "key.csv", index=False)
    with pytest.raises(InputError, match=r"'malignnat' in row \d+ .* write one of benign, malignant"):
        explain_reader_results(tmp_path / "ana.csv", key=key, out=tmp_path / "out")


def read_own_table(folder, truth, calls):
    pd.DataFrame({"label": truth, "call": calls}).rename_axis("item").to_csv(table := folder / "cases.csv")
    return explain_reader_results(table, key=table, out=folder / "out")


@pytest.mark.parametrize(("high", "low"), [("ER+", "ER-"), ("HER2+", "HER2-"), ("dMMR", "pMMR"), ("MSI-H", "MSS")])
def test_the_positive_class_is_detected_and_a_perfect_reader_of_ten_is_not_certain(high, low, tmp_path):
    found = read_own_table(tmp_path, [high, low] * 5, [high, low] * 5)
    assert f"The class to detect is {high}." in found.headline
    assert found.calls["auroc_low"].item() == pytest.approx(stats.binomtest(5, 5).proportion_ci(method="wilson").low)


def test_classes_of_which_none_is_plainly_the_positive_one_are_not_guessed_at(tmp_path):
    with pytest.raises(InputError, match=r"ductal, lobular.*--positive"):
        read_own_table(tmp_path, ["ductal", "lobular"] * 5, ["ductal", "lobular"] * 5)


def test_more_images_of_the_same_patients_add_no_evidence(tmp_path):
    truth, calls = np.repeat(["MSI", "MSS"], 10), np.repeat(["MSI", "MSS", "MSI", "MSS"], [7, 3, 3, 7])
    pd.DataFrame({"call": calls.repeat(4)}).rename_axis("item").to_csv(tmp_path / "ana.csv")
    cases = pd.DataFrame({"label": truth.repeat(4), "patient": np.arange(80) // 4})
    cases.rename_axis("item").to_csv(tmp_path / "cases.csv")
    found = explain_reader_results(tmp_path / "ana.csv", key=tmp_path / "cases.csv", out=tmp_path / "out").calls
    assert found["p"].item() == pytest.approx(stats.fisher_exact([[7, 3], [3, 7]]).pvalue)
    assert found["auroc_low"].item() < 0.5


def test_several_readers_count_once_for_each_case(tmp_path):
    rng, truth = np.random.default_rng(0), np.arange(40) % 2
    marks = (truth[:, None] + rng.normal(size=(40, 3)) > 0.5).astype(int)
    for number, column in enumerate(marks.T):
        pd.DataFrame({"necrosis": column}).rename_axis("case").to_csv(tmp_path / f"reader{number}.csv")
    pd.DataFrame({"label": truth}).rename_axis("case").to_csv(tmp_path / "cases.csv")
    found = explain_reader_results(tmp_path, key=tmp_path / "cases.csv", out=tmp_path / "out")
    together, counts = found.features.query("reader == 'all readers'"), pd.crosstab(marks.sum(axis=1) > 1, truth)
    np.testing.assert_array_equal(together[["n_0", "n_1"]], counts)
    assert together["kappa"].iloc[0] == pytest.approx(fleiss_kappa(aggregate_raters(marks)[0]))
    assert found.odds_ratios["odds_ratio"].item() == pytest.approx(stats.fisher_exact(counts).statistic)


def test_calls_need_no_sheet_and_repeated_patients_are_pointed_out(tmp_path):
    (tmp_path / "cases.csv").write_text("item,patient,label\na,1,MSI\nb,1,MSI\nc,2,MSS\nd,3,MSS\n")
    (tmp_path / "ana.csv").write_text("item,my diagnosis\na,MSI\nb,MSS\nc,MSS\nd,mss\n")
    found = explain_reader_results(
        tmp_path / "ana.csv", key=tmp_path / "cases.csv", positive="msi", out=tmp_path / "out"
    )
    assert found.calls[["auroc", "sensitivity", "specificity"]].to_numpy().tolist() == [[0.75, 0.5, 1]]
    assert "1 of the 4 images repeat a patient" in (tmp_path / "out" / "report.html").read_text()
    with pytest.raises(InputError, match="not one of the classes"):
        explain_reader_results(tmp_path / "ana.csv", key=tmp_path / "cases.csv", positive="dMMR", out=tmp_path / "out")


def test_picks_are_traced_to_their_sources_and_agreeing_readers_add_no_evidence(tmp_path):
    images = write_images(tmp_path / "images", ("low", "high"))
    made = explain_reader_sheet(images, out=tmp_path / "sheet", compare=True, features=["mitoses"])
    panels = made.key.pivot(index="item", columns="label", values="panel")
    picks = pd.concat(
        [panels["high"][:9].str.lower(), "Image " + panels["low"][9:11], pd.Series("neither", panels.index[11:])]
    )
    (tmp_path / "answers").mkdir()
    for name in "ana", "ben", "cy":
        picks.rename("mitoses").rename_axis("item").to_csv(tmp_path / "answers" / f"{name}.csv")
    found = explain_reader_results(tmp_path / "answers", key=made.folder / "key" / "key.csv", out=tmp_path / "out")
    high = found.preferences.query("source == 'high'").set_index("reader")
    assert high.loc["all readers", ["picked", "answers", "items_won"]].tolist() == [27, 36, 9]
    assert list(high["p"]) == pytest.approx([stats.binomtest(9, 11).pvalue] * 4)
    assert found.answers["label"].value_counts().to_dict() == {"high": 27, "low": 6}


def test_high_is_the_class_to_detect_though_low_is_later_in_the_alphabet(tmp_path):
    cases = pd.DataFrame({"grade": ["high"] * 4 + ["low"] * 4, "call": ["high"] * 6 + ["low"] * 2})
    cases.rename_axis("case").to_csv(table := tmp_path / "cases.csv")
    calls = explain_reader_results(table, key=table, target="grade", out=tmp_path / "out").calls
    assert (calls["sensitivity"].item(), calls["specificity"].item()) == (1, 0.5)
