"""Apply the demo's model to patients who have an MRI alone. Run `vbiopsy demo --out demo` first."""

from pathlib import Path

import pandas as pd

import vbiopsy

cohort = pd.read_csv("demo/cohort/cohort.csv", dtype=str)
new = cohort.loc[cohort["histology"].isna() & cohort["mask"].notna(), ["patient", "pre", "post1", "mask", "simulated"]]
new.head(2).to_csv(Path("demo/cohort/new.csv"), index=False)

result = vbiopsy.run("demo/cohort/new.csv", out="demo/new", model="demo/results/model")
print(result.headline)
print(result.scores.round(2))
