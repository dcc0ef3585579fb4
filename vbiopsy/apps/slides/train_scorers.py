"""`vbiopsy train scorers`: scorers for many targets, cross-validated, in a new pack."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.apps.slides.report.scores import validation_section
from vbiopsy.core.errors import InputError, some_of
from vbiopsy.inputs.identifiers import require_identifiers
from vbiopsy.inputs.patient_tables import PatientTables
from vbiopsy.inputs.specimens import Specimens
from vbiopsy.inputs.targets import LEAST_LABELLED, expression_targets, typed_targets
from vbiopsy.inputs.vectors import Owners
from vbiopsy.packs.pack import Pack
from vbiopsy.packs.saving import extend_pack, require_vacant
from vbiopsy.packs.scores import ALL_TISSUES
from vbiopsy.report.packs import input_section, pack_notices
from vbiopsy.report.page import render_page
from vbiopsy.runs.config import Config, ConfigSource, resolve_config
from vbiopsy.runs.folder import ResultsFolder
from vbiopsy.runs.invocation import command
from vbiopsy.runs.old_config import write_config
from vbiopsy.runs.pack_choice import open_pack
from vbiopsy.runs.status import Status, status_table, write_status
from vbiopsy.scoring import training
from vbiopsy.scoring.crossval import ScorerValidation, cross_validate
from vbiopsy.scoring.evidence import BY_SITE, with_evidence
from vbiopsy.scoring.labels import Labels

_OUTPUTS = ("performance.csv", "scores.csv", "folds.csv", "status.csv", "config.yaml")


@dataclass(frozen=True)
class TrainScorersResult:
    folder: Path
    pack: Path
    performance: pd.DataFrame
    """`score, meaning, n, metric, whole_bag, mean_vector, r, ci_low, ci_high, p, q, passed`, out of fold."""
    headline: str
    failures: tuple[str, ...]


@dataclass
class _Targets:
    columns: dict[str, pd.Series] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    def add(self, columns: dict[str, pd.Series], left_out: dict[str, str]) -> None:
        if both := self.columns.keys() & columns.keys():
            raise InputError(f"{some_of(sorted(both))} is both a label and a signature; rename one")
        self.columns |= columns
        self.left_out |= left_out


@command
def train_scorers(
    bags: Path | str,
    *,
    out: Path | str,
    labels: Path | str | None = None,
    targets: Sequence[str] = (),
    classes: Sequence[str] = (),
    expression: Path | str | None = None,
    gmt: Path | str | None = None,
    patients: Path | str | None = None,
    by_site: str | None = None,
    method: str | None = None,
    tissue: str | None = None,
    passing_only: bool = False,
    higher_means: Mapping[str, str] | None = None,
    pack: Path | str | None = None,
    config: ConfigSource = None,
    seed: int | None = None,
    device: str | None = None,
) -> TrainScorersResult:
    """Train on a folder of bags or a feature table, and write `out/pack`: a copy of `pack` with the new scorers.

    `higher_means` says, by column, what a higher value means where the column's name does not.
    """
    config = resolve_config(config, pack=pack, seed=seed, device=device, scorers={"method": method})
    tissue = _checked_tissue(tissue)
    prefix = f"{tissue}_" if tissue else ""
    if bool(expression) != bool(gmt) or not (labels or expression) or ((targets or classes) and not labels):
        raise InputError("give the targets as --labels TABLE, as --expression TABLE with --gmt FILE, or both")
    config, opened = open_pack(config, out)
    specimens = Specimens(bags, opened, config.histology, out=out)
    if specimens.kind not in ("bag", "table"):
        raise InputError(f"{bags} holds {specimens.kind}s; make bags of them first with `vbiopsy embed`")
    new_pack = Path(out) / "pack"
    require_vacant(new_pack)
    tables = PatientTables()
    if patients:
        tables.read(patients, [by_site or "site"])
    label_table = (
        tables.read(labels, [*targets, *classes, by_site or "site"], every_column=not targets) if labels else None
    )
    site_column = by_site or ("site" if tables.has("site") else None)
    sites = tables.sites(site_column) if site_column else pd.Series(dtype=object)

    with ResultsFolder(out, "train scorers") as folder:
        for name in _OUTPUTS:
            folder.check(name)
        owners = Owners(tables)
        tiles = _tiles_by_patient(specimens, owners, config.scorers.max_tiles, config.seed)
        specimens.statuses += [Status(name, "failed", "table", why) for name, why in owners.copies.items()]
        specimens.notes += owners.notes
        usable = [patient for patient in tiles if not by_site or patient in sites.index]
        found = _Targets()
        if label_table is not None:
            _require_overlap(label_table.index, usable, labels)
            # A scorer of a grade is one score that rises with it, which agreement and survival can use.
            found.add(*typed_targets(label_table, targets, classes, usable, site_column, grades_as_numbers=True))
        if expression and gmt:
            columns, left_out, note = expression_targets(Path(expression), Path(gmt), tables, usable)
            found.add(columns, left_out)
            specimens.notes.append(note)
        table = _label_table(found, usable).add_prefix(prefix)
        encoded, chosen = Labels.of(table), [tiles[patient] for patient in table.index]
        _require_new_names(encoded, opened)

        validation = _validate(chosen, encoded, sites.reindex(table.index), bool(by_site), config, opened)
        scorers = training.train_scorers(chosen, encoded, config.scorers, seed=config.seed, device=opened.device)
        directions = {prefix + name: text for name, text in (higher_means or {}).items()}
        scorers = with_evidence(scorers, validation.performance, tissue, directions, passing_only=passing_only)

        statuses = _statuses(specimens, owners, list(tiles), usable, table.index, label_table)
        folder.write_table("performance.csv", validation.performance)
        folder.write_table("scores.csv", validation.scores.set_axis(table.index).reset_index(allow_duplicates=True))
        folder.write_table("folds.csv", pd.DataFrame({"patient": table.index, "fold": validation.folds}))
        write_status(folder, statuses)
        write_config(folder, config)
        # Not claimed: no later run may replace or remove a pack that a saved model could refer to.
        extend_pack(opened, scorers, new_pack, name=f"{opened.name}+{folder.path.resolve().name}")
        sections = [
            validation_section(validation, "site" if by_site else "patient", found.left_out),
            input_section(opened, status_table(statuses), specimens.notes),
        ]
        folder.write_text("report.html", render_page("New scorers", sections, pack_notices(opened.manifest)))
    headline = _headline(validation.performance, len(table), len(tiles), len(found.left_out), new_pack)
    return TrainScorersResult(folder.path, new_pack, validation.performance, headline, specimens.failures)


def _checked_tissue(tissue: str | None) -> str:
    name = (tissue or "").strip().casefold()
    if name == ALL_TISSUES or (not name.replace("_", "").isalnum() and name):
        raise InputError(f"--tissue is {tissue!r}; give one word other than {ALL_TISSUES}, such as breast or head_neck")
    return name


def _validate(
    bags: list[np.ndarray], labels: Labels, sites: pd.Series, by_site: bool, config: Config, pack: Pack
) -> ScorerValidation:
    """Where sites are known, r is also measured with them held out, in the patients who have one."""
    validate = partial(cross_validate, settings=config.scorers, seed=config.seed, device=pack.device)
    validation = validate(bags, labels, sites=sites.to_numpy(str) if by_site else None)
    counts, rows = sites.value_counts(), np.flatnonzero(sites.notna()).tolist()
    if by_site:
        of_sites = validation
    elif counts.sum() - counts.max() >= LEAST_LABELLED:
        of_sites = validate([bags[row] for row in rows], labels.rows(rows), sites=sites.dropna().to_numpy(str))
    else:
        return validation
    figures = of_sites.performance[list(BY_SITE)].rename(columns=BY_SITE)
    return replace(validation, performance=validation.performance.join(figures))


def _tiles_by_patient(specimens: Specimens, owners: Owners, most: int, seed: int) -> dict[str, np.ndarray]:
    """A patient's slides make one bag, so that no patient is in two folds."""
    rng, kept = np.random.default_rng(seed), defaultdict(list)
    for specimen in specimens:
        require_identifiers(specimens.identifier, specimen.row_names, specimens.path)
        rows = zip(specimen.row_names, specimen.features[:, None], strict=True)
        for name, features in [(specimen.name, specimen.features)] if specimens.pooled else rows:
            patient = owners.patient_of(name, features)
            if patient is not None:
                # Keeping the lowest of random keys, slide by slide, gives an even sample of all a patient's tiles.
                keys = rng.random(len(features))
                lowest = np.argsort(keys)[:most]
                kept[patient].append((keys[lowest], features[lowest]))
    tiles = {}
    for patient in sorted(kept):
        keys, features = (np.concatenate(parts) for parts in zip(*kept.pop(patient), strict=True))
        tiles[patient] = features[np.argsort(keys)[:most]]
    return tiles


def _require_overlap(labelled: pd.Index, with_bags: list[str], labels: Path | str | None) -> None:
    if not labelled.isin(with_bags).any():
        raise InputError(
            f"no patient of {labels} ({some_of(labelled, 3)}) has a bag ({some_of(with_bags, 3)}); "
            "name the bags after the patients, or give their names in a `slide` column"
        )


def _label_table(found: _Targets, patients: list[str]) -> pd.DataFrame:
    if not found.columns:
        reasons = some_of((f"{name}: {reason}" for name, reason in found.left_out.items()), 3)
        raise InputError(f"there is no target to learn ({reasons or 'the table has only identifiers'})")
    index = pd.Index(patients, name="patient")
    return pd.DataFrame({name: column.reindex(index) for name, column in found.columns.items()}).dropna(how="all")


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
        f"{metric} {mean:.3f}" + f" (mean of {size})" * (size > 1) for metric, mean, size in means.itertuples()
    )
    left_out = f" Targets left out: {n_left_out}." if n_left_out else ""
    return (
        f"Trained on {n_trained} of {n_bags} patients. Out of fold: {results}. "
        f"{performance['passed'].sum()} of {len(performance)} scores passed.{left_out} "
        f"Use the scorers with --pack {pack}"
    )
