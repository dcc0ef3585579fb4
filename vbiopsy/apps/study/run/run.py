"""`vbiopsy run`: from a cohort table to tiles, scores and a report."""

from dataclasses import dataclass

import pandas as pd

from vbiopsy.apps.study.analysis.exchange import STUDY_OUTPUTS, Summarized
from vbiopsy.apps.study.imaging.folder import ImagingFolder
from vbiopsy.apps.study.imaging.outcome import Imaging
from vbiopsy.apps.study.imaging.stage import analyze_images
from vbiopsy.apps.study.options import RunOptions
from vbiopsy.apps.study.run.histology_stage import embed_targets
from vbiopsy.apps.study.run.plan import STUDY_CODE, Plan, plan_run
from vbiopsy.apps.study.run.report_stage import report_stage
from vbiopsy.apps.study.run.study_stage import study_stage
from vbiopsy.core.errors import InputError
from vbiopsy.inputs.cohort import Cohort, read_cohort, refused_rows
from vbiopsy.runs.command import command
from vbiopsy.runs.latest import record_latest
from vbiopsy.runs.pack_choice import remembering_pack
from vbiopsy.runs.results import Results
from vbiopsy.runs.resume import code_digest, reuse_or_make
from vbiopsy.runs.status import Status, cohort_statuses, write_status


@dataclass(frozen=True, eq=False)
class RunResult(Summarized):
    """Its failures are the patients who got no tile or score, but for the rejected. Tables are read when asked for."""

    statuses: tuple[Status, ...]

    @property
    def agreement(self) -> pd.DataFrame:
        return pd.read_csv(self.folder / "agreement.csv", dtype={"target": str}, index_col="target")


@command
def run(options: RunOptions) -> RunResult:
    cohort = read_cohort(options.cohort)
    plan = plan_run(options)
    outputs = (
        "radiomics.csv",
        "survival.csv",
        "clinical_model.csv",
        "follow_up.csv",
        "prognosis.csv",
        "prognosis_predictions.csv",
        "nearest.csv",
        *STUDY_OUTPUTS,
    )
    with ImagingFolder(options.with_config(plan.config), *outputs, replaces=["segment", "radiomics"]) as folder:
        _check_before_the_long_work(cohort, folder, plan)
        with remembering_pack(folder, plan.config):
            return _run_stages(cohort, folder, plan)


def _check_before_the_long_work(cohort: Cohort, folder: Results, plan: Plan) -> None:
    paired = None if plan.model else cohort.paired_persons

    def check() -> None:
        from vbiopsy.apps.study.analysis.checks import study_checks
        from vbiopsy.apps.study.analysis.study import study_scores

        model = plan.load_model()
        pack = plan.load_pack()
        score_names = study_scores(pack, plan.config, model).score_names
        for study_check in study_checks(cohort.table, paired, plan.config, plan.pack, score_names):
            study_check()
        _ = pack.extractor  # one download and one error, not one for each worker

    code = code_digest(*STUDY_CODE, "apps/outcomes")
    tables = cohort.table.to_csv(), None if paired is None else paired.to_csv()
    reuse_or_make(folder, "checks", [tables, plan.config, plan.networks_key, code], check, type(None))


def _run_stages(cohort: Cohort, folder: ImagingFolder, plan: Plan) -> RunResult:
    targets = embed_targets(cohort, folder, plan.config, plan.pack)
    imaging = analyze_images(
        cohort, folder, plan.config, radiomics=True, perturbed=targets.entries if plan.perturbs else ()
    )
    record_latest(folder, cohort.notices, imaging.preview_files, targets.example_tiles(), plan.model)
    failed = refused_rows(cohort) | targets.failed | imaging.left_out
    try:
        study = study_stage(cohort, imaging, targets, folder, plan)
    except InputError as error:
        raise _stopped(cohort, failed, imaging, folder, error) from error
    statuses = report_stage(cohort, imaging, targets, study, failed, folder, plan)
    missing = [status for status in statuses if status.patient not in study.tiles and status.status != "rejected"]
    headline = "\n".join([imaging.exported.added_to(study.headline), *imaging.warnings(folder.path)])
    return RunResult(folder.path, headline, tuple(map(str, missing)), statuses)


def _stopped(
    cohort: Cohort, failed: dict[str, Status], imaging: Imaging, folder: Results, error: InputError
) -> InputError:
    """The study could not be made, often because too many patients failed: say which, and why."""
    unfinished = {name: Status(name, "failed", "study", str(error)) for name in cohort.names}
    write_status(folder, cohort_statuses(cohort.names, unfinished | failed, {}))
    if not failed:
        return error
    what = "had failed" if all(status.status == "failed" for status in failed.values()) else "were left out"
    summary = (
        f"{len(failed)} of {len(cohort.patients)} patients {what}, as {folder.path / 'status.csv'} lists; "
        f"the others' work is kept. The first was {next(iter(failed.values()))}"
    )
    return InputError("\n".join([str(error), summary, *imaging.review_sentences(folder.path)]))
