"""`vbiopsy train scorers`: scorers for many targets, cross-validated, in a new pack."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.options import TrainScorersOptions
from vbiopsy.apps.slides.report.scores import validation_section
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.patient_tables import PatientTables
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.inputs.targets import LEAST_LABELLED, expression_targets, typed_targets
from vbiopsy.inputs.vectors import Owners, sample_tiles
from vbiopsy.packs.pack import Pack
from vbiopsy.packs.saving import extend_pack, require_vacant
from vbiopsy.packs.scores import ALL_TISSUES
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.runs.command import command
from vbiopsy.runs.pack_choice import with_pack
from vbiopsy.runs.results import Result, Results
from vbiopsy.runs.status import Status, status_table
from vbiopsy.scoring import training
from vbiopsy.scoring.crossval import ScorerValidation, cross_validate
from vbiopsy.scoring.evidence import BY_SITE, with_evidence
from vbiopsy.scoring.labels import Labels

_OUTPUTS = ("performance.csv", "scores.csv", "folds.csv")


@dataclass(frozen=True, eq=False)
class TrainScorersResult(Result):
    pack: Path
    performance: pd.DataFrame
    """`score, meaning, n, metric, whole_bag, mean_vector, r, ci_low, ci_high, p, q, passed`, out of fold."""


@command
def train_scorers(options: TrainScorersOptions) -> TrainScorersResult:
    tissue = _checked_tissue(options.tissue)
    prefix = f"{tissue}_" if tissue else ""
    options, pack = with_pack(options)
    specimens = Specimens(options.bags, pack, options.config.histology, out=options.out)
    if specimens.kind not in ("bag", "table"):
        raise InputError(f"{options.bags} holds {specimens.kind}s; make bags of them first with `vbiopsy embed`")
    new_pack = options.out / "pack"
    require_vacant(new_pack)
    by_site = options.by_site
    tables = PatientTables()
    if options.patients:
        tables.read(options.patients, [by_site or "site"])
    label_table = None
    if options.labels:
        wanted = [*options.targets, *options.classes, by_site or "site"]
        label_table = tables.read(options.labels, wanted, every_column=not options.targets)
    site_column = by_site or ("site" if tables.has("site") else None)
    sites = tables.sites(site_column) if site_column else pd.Series(dtype=object)

    with Results(options, *_OUTPUTS) as folder:
        owners = Owners(tables)
        tiles = sample_tiles(owners.vectors_by_patient(specimens), options.scorers.max_tiles, options.seed)
        specimens.statuses += [Status(name, "failed", "table", why) for name, why in owners.copies.items()]
        specimens.notes += owners.notes
        usable = [patient for patient in tiles if not by_site or patient in sites.index]
        columns: dict[str, pd.Series] = {}
        left_out: dict[str, str] = {}
        if label_table is not None:
            _require_overlap(label_table.index, usable, options.labels)
            # A scorer of a grade is one score that rises with it, which agreement and survival can use.
            columns, left_out = typed_targets(
                label_table, options.targets, options.classes, usable, site_column, grades_as_numbers=True
            )
        if options.expression and options.gmt:
            signatures, unusable, note = expression_targets(options.expression, options.gmt, tables, usable)
            both = columns.keys() & signatures.keys()
            if both:
                raise InputError(f"{some_of(sorted(both))} is both a label and a signature; rename one")
            columns |= signatures
            left_out |= unusable
            specimens.notes.append(note)
        table = _label_table(columns, left_out, usable).add_prefix(prefix)
        encoded = Labels.of(table)
        chosen = [tiles[patient] for patient in table.index]
        _require_new_names(encoded, pack)

        validation = _validate(chosen, encoded, sites.reindex(table.index), options, pack)
        scorers = training.train_scorers(chosen, encoded, options.scorers, seed=options.seed, device=pack.device)
        directions = {prefix + name: text for name, text in options.higher_means.items()}
        scorers = with_evidence(scorers, validation.performance, tissue, directions, passing_only=options.passing_only)

        statuses = _statuses(specimens, owners, list(tiles), usable, table.index, label_table)
        folder.write_table("performance.csv", validation.performance)
        folder.write_table("scores.csv", validation.scores.set_axis(table.index).reset_index(allow_duplicates=True))
        folder.write_table("folds.csv", pd.DataFrame({"patient": table.index, "fold": validation.folds}))
        # Not claimed: no later run may replace or remove a pack that a saved model could refer to.
        extend_pack(pack, scorers, new_pack, name=f"{pack.name}+{folder.path.resolve().name}")
        sections = [
            validation_section(validation, "site" if by_site else "patient", left_out),
            input_section(pack, status_table(statuses), specimens.notes),
        ]
        folder.finish("New scorers", sections, pack_notices(pack.manifest), statuses)
    headline = _headline(validation.performance, len(table), len(tiles), len(left_out), new_pack)
    return TrainScorersResult(folder.path, headline, specimens.failures, new_pack, validation.performance)


def _checked_tissue(tissue: str | None) -> str:
    name = (tissue or "").strip().casefold()
    if name == ALL_TISSUES or (not name.replace("_", "").isalnum() and name):
        raise InputError(f"--tissue is {tissue!r}; give one word other than {ALL_TISSUES}, such as breast or head_neck")
    return name


def _validate(
    bags: list[np.ndarray], labels: Labels, sites: pd.Series, options: TrainScorersOptions, pack: Pack
) -> ScorerValidation:
    """Where sites are known, r is also measured with them held out, in the patients who have one."""
    validate = partial(cross_validate, settings=options.scorers, seed=options.seed, device=pack.device)
    validation = validate(bags, labels, sites=sites.to_numpy(str) if options.by_site else None)
    counts = sites.value_counts()
    rows = np.flatnonzero(sites.notna()).tolist()
    if options.by_site:
        of_sites = validation
    elif counts.sum() - counts.max() >= LEAST_LABELLED:
        of_sites = validate([bags[row] for row in rows], labels.rows(rows), sites=sites.dropna().to_numpy(str))
    else:
        return validation
    figures = of_sites.performance[list(BY_SITE)].rename(columns=BY_SITE)
    return replace(validation, performance=validation.performance.join(figures))


def _require_overlap(labelled: pd.Index, with_bags: list[str], labels: Path | None) -> None:
    if not labelled.isin(with_bags).any():
        raise InputError(
            f"no patient of {labels} ({some_of(labelled, 3)}) has a bag ({some_of(with_bags, 3)}); "
            "name the bags after the patients, or give their names in a `slide` column"
        )


def _label_table(columns: dict[str, pd.Series], left_out: dict[str, str], patients: list[str]) -> pd.DataFrame:
    if not columns:
        reasons = some_of((f"{name}: {reason}" for name, reason in left_out.items()), 3)
        raise InputError(f"there is no target to learn ({reasons or 'the table has only identifiers'})")
    index = pd.Index(patients, name="patient")
    return pd.DataFrame({name: column.reindex(index) for name, column in columns.items()}).dropna(how="all")


def _require_new_names(labels: Labels, pack: Pack) -> None:
    names = pd.Index([*pack.score_names, *(name for target in labels.targets for name in target.meanings)])
    if names.has_duplicates:
        taken = some_of(names[names.duplicated()])
        raise InputError(f"with those of the pack {pack.name}, two scores would be named {taken}; rename the column")


def _statuses(
    specimens: Specimens,
    owners: Owners,
    with_bags: list[str],
    with_sites: list[str],
    trained: pd.Index,
    label_table: pd.DataFrame | None,
) -> list[Status]:
    """Everyone who was not trained on is named, with the reason."""
    statuses = [status for status in specimens.statuses if status.status == "failed"]
    statuses += [Status(name, message=f"not used: {why}") for name, why in owners.left_out.items()]
    for patient in with_bags:
        lacks = "" if patient in trained else "label" if patient in with_sites else "site"
        statuses.append(Status(patient, message=f"not used: has a bag but no {lacks}" if lacks else ""))
    bagless = [] if label_table is None else label_table.index.difference([*with_bags, *owners.copies])
    return statuses + [Status(patient, message="not used: has labels but no bag") for patient in bagless]


def _headline(performance: pd.DataFrame, n_trained: int, n_bags: int, n_left_out: int, pack: Path) -> str:
    means = performance.groupby("metric")["whole_bag"].agg(["mean", "size"])
    results = ", ".join(
        f"{metric} {mean:.3f}" + (f" (mean of {size})" if size > 1 else "") for metric, mean, size in means.itertuples()
    )
    left_out = f" Targets left out: {n_left_out}." if n_left_out else ""
    return (
        f"Trained on {n_trained} of {n_bags} patients. Out of fold: {results}. "
        f"{performance['passed'].sum()} of {len(performance)} scores passed.{left_out} "
        f"Use the scorers with --pack {pack}"
    )
