"""Small finished studies, and models whose behavior is known, to be explained."""

import numpy as np
import pandas as pd

import vbiopsy
from vbiopsy.simulate.tables import simulate_tables
from vbiopsy.workflows.config import resolve_config

RADIOMICS = [
    *(f"{region}_original_shape_{name}" for region in ("tumor", "rim") for name in ("Sphericity", "Flatness")),
    *(
        f"{map_name}_{region}_{feature}"
        for map_name in ("pre", "sub")
        for region in ("tumor", "rim")
        for feature in ("original_firstorder_Mean", "original_glcm_Contrast", "wavelet-LLH_glcm_Contrast")
    ),
]


def tiny_study(folder, pack, link="linear", sites=None, **encoder):
    """`crossval` of 24 paired patients and 2 with MRI alone (P0024, P0025), with its radiomics.csv beside it."""
    tables = simulate_tables(26, len(RADIOMICS), pack.space.feature_dim, link, 0)
    radiomics = tables.radiomics.set_axis(RADIOMICS, axis=1).rename_axis("patient")
    folder.mkdir(parents=True, exist_ok=True)
    radiomics.to_csv(folder / "radiomics.csv")
    tables.histology[:24].rename_axis("patient").to_csv(folder / "histology.csv")
    pd.DataFrame({"site": np.resize(sites or ["a"], 26)}, radiomics.index).to_csv(folder / "sites.csv")
    config = resolve_config(encoder={"generator_epochs": 0} | encoder, validation={"folds": 2, "extra_tiles": 0})
    tables = folder / "radiomics.csv", folder / "histology.csv"
    vbiopsy.crossval(
        *tables, out=folder, pack=pack.folder, cohort=folder / "sites.csv", config=config, extrapolate=True
    )
    return folder
