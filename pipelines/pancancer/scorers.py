"""The pack's scorers: each tissue's labels and bags, handed to `train scorers`."""

from pathlib import Path

import numpy as np
import pandas as pd
from pancancer.fields import BREAST, COLORECTAL, IN_PUBLIC_COHORT, tiles_of

import vbiopsy
from vbiopsy.apps.slides.train_scorers import TrainScorersResult
from vbiopsy.core.tables import write_table
from vbiopsy.histology.bags import Bag, read_bag, write_bag
from vbiopsy.histology.extractors import Extractor
from vbiopsy.histology.tiles import orient
from vbiopsy.scoring.crossval import cross_validate
from vbiopsy.scoring.labels import Labels
from vbiopsy.scoring.settings import ScorerSettings

SETS = {"breast": BREAST, "colorectal": COLORECTAL}
TILES_ACROSS = {"breast": 4, "colorectal": 2}
SETTINGS = ScorerSettings(method="ridge", repeats=10)
PAM50 = {
    "Basal": "more like the basal subtype (PAM50)",
    "Her2": "more like the HER2-enriched subtype (PAM50)",
    "LumA": "more like the luminal A subtype (PAM50)",
    "LumB": "more like the luminal B subtype (PAM50)",
    "Normal": "more like the normal-like subtype (PAM50)",
    "ROR-S (Subtype Only)": "a higher risk of recurrence",
    "Proliferation Score": "more proliferation",
    "ROR-P (Subtype + Proliferation)": "a higher risk of recurrence",
    "ER": "higher expression of ESR1",
}
CLINICAL = {
    "grade": "a higher grade",
    "tubule_grade": "fewer tubules",
    "nuclear_grade": "more nuclear pleomorphism",
    "mitotic_grade": "more mitoses",
    "er": "more likely ER-positive",
    "pr": "more likely PR-positive",
    "her2": "more likely HER2-positive",
    "oncotype_like": "a higher risk of recurrence",
    "mammaprint_like": "a higher MammaPrint-like score, which is a better outlook",
    **{gene: f"higher expression of {gene}" for gene in ("CD3G", "COL1A1", "MKI67", "EPCAM")},
}
CELLS = {name: f"more {name.replace('_', ' ')}" for name in ("lymphocytes", "tumor_epithelial_cells", "stromal_cells")}
HIGHER_MEANS = PAM50 | CLINICAL | CELLS | {"msi": "more likely microsatellite instability"}


def breast_labels(data: Path) -> pd.DataFrame:
    samples = pd.read_csv(data / "paired-tcga-brca/pam50_scores.tsv", sep="\t", encoding="latin-1", index_col=0)
    pam50 = samples[samples["Tissue Type"] == "primary tumor"].groupby(level=0)[list(PAM50)].mean()
    clinical = pd.read_csv(data / BREAST / "patients.csv", index_col="patient")[list(CLINICAL)]
    clinical["mitotic_grade"] = clinical["mitotic_grade"].str.extract(r"score = (\d)")[0].astype(float)
    for receptor in "er", "pr", "her2":
        status = clinical[receptor].str.lower()
        clinical[receptor] = status.where(status.isin(["positive", "negative"]))
    cells = pd.read_csv(data / BREAST / "labels.csv").groupby("patient")[list(CELLS)].mean()
    immune = pd.read_csv(data / "paired-tcga-brca/immune_signatures.csv.gz", index_col="patient")
    return pd.concat([pam50, clinical, cells, immune], axis=1).reindex(clinical.index)


def colorectal_labels(data: Path) -> pd.DataFrame:
    msi = pd.read_csv(data / COLORECTAL / "labels.csv").groupby("patient")["msi"].first()
    signatures = pd.read_csv(data / COLORECTAL / "signature_scores.csv.gz", index_col="patient")
    return pd.concat([msi, signatures], axis=1).reindex(msi.index)


def read_labels(data: Path, tissue: str) -> pd.DataFrame:
    return breast_labels(data) if tissue == "breast" else colorectal_labels(data)


def write_bags(fields: pd.DataFrame, tissue: str, extractor: Extractor, folder: Path) -> Path:
    """A bag a patient, of overlapping tiles in all orientations. Bags that are already there are kept."""
    own = fields[(fields["tiles"] == SETS[tissue]) & ~fields["patient"].isin(IN_PUBLIC_COHORT)]
    for patient, rows in own.groupby("patient"):
        if not (path := folder / f"{patient}.h5").exists():
            tiles = np.concatenate([tiles_of(row.path, row.mpp, TILES_ACROSS[tissue]) for row in rows.itertuples()])
            turned = np.stack([orient(tile, 3 * number % 8) for number, tile in enumerate(tiles)])
            write_bag(path, Bag(extractor.embed(turned), extractor.space))
    return folder


def add_scorers(pack: Path, bags: Path, labels: pd.DataFrame, tissue: str, out: Path) -> TrainScorersResult:
    """Only those that pass. The hospital is the second part of a TCGA barcode."""
    table = labels.rename_axis("patient").reset_index()
    write_table(table.assign(site=table["patient"].str.split("-").str[1]), file := bags.with_suffix(".csv"))
    return vbiopsy.train_scorers(
        bags,
        labels=file,
        tissue=tissue,
        passing_only=True,
        higher_means={name: HIGHER_MEANS.get(name, "a higher expression signature") for name in labels},
        pack=pack,
        config=vbiopsy.Config(scorers=SETTINGS),
        out=out,
    )


def passing_when_shuffled(bags: Path, labels: pd.DataFrame, tries: int) -> list[int]:
    """How many scores pass each time that patients get one another's labels."""
    files = sorted(bags.glob("*.h5"))
    means = [read_bag(file).mean[None] for file in files]
    encoded = Labels.of(labels.loc[[file.stem for file in files]])
    orders = (np.random.default_rng(number).permutation(len(files)) for number in range(tries))
    return [int(cross_validate(means, encoded.rows(order), SETTINGS).performance["passed"].sum()) for order in orders]
