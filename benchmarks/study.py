"""Accuracy and calibration of the study, each against its target.

    python benchmarks/study.py CHECK [--data DIR] [--workers N]

CHECK is accuracy, discoveries, confounding, intervals, range or generator; each is sized for 3 minutes on 2 cores.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from vbiopsy.apps.study.analysis.exchange import StudyInputs
from vbiopsy.apps.study.analysis.patients import build_patients
from vbiopsy.apps.study.analysis.study import run_study
from vbiopsy.core.tables import read_features
from vbiopsy.encoder.drawing import Drawing
from vbiopsy.encoder.evaluation import Evaluation, evaluate
from vbiopsy.encoder.novelty import fit_range_guard
from vbiopsy.encoder.settings import EncoderSettings, ValidationSettings
from vbiopsy.encoder.validation import Validation, cross_validate
from vbiopsy.histology.examples import example_windows
from vbiopsy.packs.pack import load_pack
from vbiopsy.runs.config import Config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.simulate.tables import Tables, simulate_tables
from vbiopsy.stats.agreement import Design, agreement

SEEDS = range(10)
SHUFFLES = 200
FDR = 0.05
Each = Callable[[Callable, Iterable], list]


@cache
def real_tables(data: Path, name: str) -> Tables:
    if name == "brca":
        inputs = read_features(data / "paired-tcga-brca/mri_radiomics.csv").values
        targets = read_features(data / "paired-tcga-brca/histology_hif.csv.gz").values
    else:
        slides = read_features(data / "tcga-esca/ctranspath_slide_means.csv.gz").values
        both = (
            slides.groupby(slides.index.str[:12]).mean(),
            read_features(data / "tcga-esca/signature_scores.csv.gz").values,
        )
        inputs, targets = both if name == "to signatures" else both[::-1]
    paired = inputs.index.intersection(targets.index)
    return Tables(inputs.loc[paired], targets.loc[paired])


def validate(
    tables: Tables, seed: int, cohort: pd.DataFrame | None = None, design: dict | None = None, **encoder
) -> Validation:
    inputs = StudyInputs(tables.radiomics, tables.histology, pd.DataFrame() if cohort is None else cohort)
    settings = ValidationSettings(**design or {})
    patients = build_patients(inputs, settings, list(tables.radiomics), tables.histology)
    return cross_validate(patients, EncoderSettings(**encoder), settings, Drawing(), seed)


def study(tables: Tables, seed: int, **options) -> Evaluation:
    return evaluate(validate(tables, seed, **options), list(tables.histology), FDR, seed)


def ratios(data: Path, case: str, seed: int) -> list[float]:
    if case == "brca":
        result = study(real_tables(data, case), seed, input_scaling="rank", target_scaling="rank")
    elif case == "to vectors":
        result = study(real_tables(data, case), seed, target_scaling="none")
    elif case == "wide":
        result = study(simulate_tables(100, 13_448, 128, "none", seed), seed)
    else:
        result = study(simulate_tables(300, 1000, 64, "nonlinear", seed), seed)
    return [result.l1_ratio[name].value for name in ("encoder", "ridge")]


def accuracy(data: Path, each: Each) -> None:
    cases = {
        "brca": "paired-tcga-brca, uniform ranks (target: at most 0.995)",
        "to vectors": "tcga-esca, signatures to CTransPath vectors (at most 0.955)",
        "wide": "simulated, 100 x 13,448, no signal (at most 1.01)",
        "nonlinear": "simulated, 300 x 1,000, nonlinear link (below ridge)",
    }
    print(f"L1 / constant, mean over {len(SEEDS)} seeds")
    for case, title in cases.items():
        encoder, ridge = np.mean(each(partial(ratios, data, case), SEEDS), axis=0)
        print(f"  {title}: encoder {encoder:.4f}, ridge {ridge:.4f}")


def found(data: Path, shuffle: bool, seed: int) -> int:
    tables = real_tables(data, "to signatures")
    if shuffle:
        names = np.random.default_rng(seed).permutation(tables.histology.index)
        tables = replace(tables, histology=tables.histology.set_axis(names))
    result = validate(tables, seed)
    predicted = result.repeats[0].scores["virtual"][None]
    return agreement(predicted, pd.DataFrame(result.real_scores), Design(result.folds, True), FDR)["significant"].sum()


def discoveries(data: Path, each: Each) -> None:
    true = each(partial(found, data, False), SEEDS)
    print(f"tcga-esca, slide vectors to 504 signatures: {np.mean(true):.0f} found, {min(true)} to {max(true)} over "
          f"{len(SEEDS)} seeds (target: at least 350)", flush=True)  # fmt: skip
    false = np.count_nonzero(each(partial(found, data, True), range(SHUFFLES)))
    print(f"shuffled cohorts with any discovery: {false} of {SHUFFLES} (at most 5%)")


def false_alarms(case: str, seed: int) -> list[bool]:
    """The MRI says nothing of the histology, except through the confounder that `case` names."""
    rng, tables = np.random.default_rng([seed, 1]), simulate_tables(60, 40, 30, "none", seed)
    cohort = pd.DataFrame(
        {"site": rng.choice(list("abcd"), 60), "mm": rng.lognormal(3, 0.5, 60)}, tables.radiomics.index
    )
    cause = {
        "site": pd.get_dummies(cohort["site"]).to_numpy(float) @ rng.normal(size=(4, 70)),
        "size": np.outer(2 * np.log(cohort["mm"] / 20), rng.normal(size=70)),
    }.get(case.split()[0], np.zeros((60, 70)))
    tables = Tables(tables.radiomics * np.exp(cause[:, :40]), tables.histology + 0.05 * cause[:, 40:])
    if case == "skewed scores":
        tables = replace(tables, histology=np.exp(40 * (tables.histology - tables.histology.mean())))
    design = {
        "3 repeats": {"repeats": 3},
        "folds of 5": {"folds": 12},
        "site left out": {"design": "leave-one-site-out"},
    }.get(case, {})
    result = study(tables, seed, cohort=cohort, design=design | {"size_column": "mm"})
    return [
        result.n_significant > 0,
        result.overall_p <= 0.05,
        result.adjusted.n_significant > 0,
        result.adjusted.overall_p <= 0.05,
    ]


def confounding(_: Path, each: Each) -> None:
    print("Of 40 simulated cohorts of 60 with no direct link: any discovery, overall p <= 0.05; the same, adjusted")
    for case in ("3 repeats", "folds of 5", "skewed scores", "site left out", "site effect", "size effect"):
        print(f"  {case}:", *np.sum(each(partial(false_alarms, case), range(40)), axis=0), flush=True)


def coverage(patients: int, seed: int) -> float:
    return study(simulate_tables(patients, 2000, 32, "nonlinear", seed), seed).coverage


def intervals(_: Path, each: Each) -> None:
    for patients, cohorts in ((25, 40), (60, 17), (250, 4)):
        share = np.mean(each(partial(coverage, patients), range(cohorts)))
        print(f"90% intervals, {cohorts} cohorts of {patients}: {share:.1%} of {patients * cohorts:,} held-out "
              "patients (target: 87 to 95%)")  # fmt: skip


def out_of_range(data: Path, _: Each) -> None:
    duke = read_features(data / "duke-features-clinical/imaging_features.csv.gz").values
    tables = {"Duke's real MRI features": duke, "simulated": simulate_tables(922, 500, 1).radiomics}
    for title, table in tables.items():
        for patients in (20, 50, 400):
            shares = []
            for rng in map(np.random.default_rng, range(30)):
                training, new = np.split(rng.permutation(table.to_numpy()), [patients])
                guard, scrambled = fit_range_guard(training, rng), rng.permuted(new[:50], axis=0)
                groups = new, new[:50] * 10, scrambled
                shares.append([len(guard.objections(rows, table.columns)) / len(rows) for rows in groups])
            like, scaled, mixed = np.mean(shares, axis=0)
            print(f"{title}, {patients} training patients: flags {like:.1%} of held-out ones (target: about 1%), "
                  f"{scaled:.0%} of those 10 times too large, {mixed:.0%} of mixtures of patients")  # fmt: skip


def generator(_: Path, __: Each) -> None:
    """Real tiles' vectors as histology; radiomics are simulated from their main components."""
    pack, rng = load_pack("pancancer", "cpu"), np.random.default_rng(0)
    vectors = pack.embed(example_windows(pack.space, 50)[:, 0])
    histology = pd.DataFrame(rng.permutation(vectors)[:50].astype(float), [f"P{number:02d}" for number in range(50)])
    traits = np.linalg.svd(histology - histology.mean(), full_matrices=False)[0][:, :6] * np.sqrt(50 / 6)
    readings = traits @ rng.normal(size=(6, 2000)) + rng.normal(size=(50, 2000))
    for title, rows in (("linked", readings), ("no signal", rng.permutation(readings))):
        inputs = StudyInputs(pd.DataFrame(np.exp(rows / 2), histology.index), histology)
        with TemporaryDirectory() as scratch, ResultsFolder(scratch, "benchmark") as folder:
            start, cpu = time.perf_counter(), time.process_time()
            result = run_study(inputs, folder, Config(), pack)
            seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
            print(f"{title}: {seconds:.0f} s ({cpu:.0f} s of CPU). {result.headline}")
            print(pd.read_json(folder.path / "summary.json", typ="series")["l1_ratio"], flush=True)


def one_thread() -> None:
    threadpool_limits(1)
    torch.set_num_threads(1)


def main() -> None:
    checks = {check.__name__: check for check in (accuracy, discoveries, confounding, intervals, generator)}
    checks["range"] = out_of_range
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.workers, multiprocessing.get_context("spawn"), one_thread) as pool:
        checks[arguments.check](arguments.data, lambda work, items: list(pool.map(work, items)))


if __name__ == "__main__":
    main()
