"""The last stage of `run`: outcomes, each patient's status, and the page that shows everything."""

from vbiopsy.apps.study.imaging.outcome import Imaging
from vbiopsy.apps.study.run.histology_stage import Targets
from vbiopsy.apps.study.run.plan import STUDY_CODE, Plan
from vbiopsy.apps.study.run.study_stage import StudyRecord
from vbiopsy.encoder.settings import TRAINED_NOTE
from vbiopsy.inputs.cohort import Cohort
from vbiopsy.packs.manifest import read_manifest
from vbiopsy.report.left_out import left_out_section
from vbiopsy.report.packs import pack_notices
from vbiopsy.report.page import Section, Verdict
from vbiopsy.report.tumor import tumor_sections
from vbiopsy.runs.results import Results
from vbiopsy.runs.resume import code_digest, keys_of, reuse_or_make
from vbiopsy.runs.status import Status, cohort_statuses, status_table


def report_stage(
    cohort: Cohort,
    imaging: Imaging,
    targets: Targets,
    study: StudyRecord,
    failed: dict[str, Status],
    folder: Results,
    plan: Plan,
) -> tuple[Status, ...]:
    def report() -> tuple[Status, ...]:
        previews = imaging.previews()
        notes = {name: [*imaging.remarks(name), *mask.notes, *targets.notes(name)] for name, mask in previews.items()}
        for name in study.seen_in_training:
            notes[name].append(TRAINED_NOTE)
        flagged = {
            name: Status(name, "out-of-range", "encoder", "; ".join([why, *notes[name]]))
            for name, why in study.out_of_range.items()
        }
        statuses = cohort_statuses(cohort.names, flagged | failed, notes)
        to_check = [*left_out_section(status_table(statuses)), *imaging.masks_sections(previews)]
        to_check += tumor_sections(targets.choices, folder.path)
        if study.account:
            from vbiopsy.apps.study.run.report_page import RunPage

            sections = RunPage(cohort, imaging, targets, study, previews, folder, plan.config).write(statuses, to_check)
        else:
            sections = [Section("Summary", [Verdict(study.headline)]), *to_check]
        notices = [*pack_notices(read_manifest(plan.pack)), *cohort.notices, *imaging.warnings()]
        folder.finish("Virtual biopsy", sections, notices, statuses)
        return statuses

    depends_on = [
        study.key,
        keys_of(imaging.masks),
        imaging.exported.notes,
        imaging.standings,
        imaging.strangers,
        targets.keys(targets.entries),
        targets.choices,
        failed,
        cohort.names,
        cohort.skipped,
        cohort.table.to_csv(),
        plan.config,
        [list(labels) for labels in plan.config.manuscript.levels.values()],  # a digest ignores their order
        folder.recorded_options(),
        code_digest(*STUDY_CODE, "apps/outcomes", "mri", "radiomics"),
    ]
    return reuse_or_make(folder, "report", depends_on, report, tuple[Status, ...])
