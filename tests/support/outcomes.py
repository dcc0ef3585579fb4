"""Simulated patients with scores, covariates and outcomes."""

import numpy as np
import pandas as pd


def simulate_patients(n=150, seed=0, effect=0.6):
    """`signal`, `age` and `stage` raise the hazard and the odds; `noise` does not. Times are months, with many ties."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "signal": rng.normal(5, 3, n),
            "noise": rng.normal(size=n),
            "age": rng.normal(60, 10, n).round(),
            "stage": rng.choice(["I", "II", "III"], n, p=[0.5, 0.3, 0.2]),
            "site": rng.choice(["north", "south"], n),
            "fold": np.arange(n) % 3 + 1,
        },
        index=pd.Index([f"{number:03}" for number in range(n)], name="patient"),
    )
    risk = effect * (table.signal - 5) / 3 + (table.age - 60) / 20 + 0.7 * (table.stage == "III")
    until_event, until_lost = rng.exponential(30 * np.exp(-risk)), rng.uniform(5, 70, n)
    return table.assign(
        time=np.ceil(np.minimum(until_event, until_lost)),
        event=(until_event <= until_lost).astype(int),
        response=(risk + rng.logistic(size=n) > 0.5).astype(int),
    )


DUKE_EVENT = "Recurrence event(s)"
DUKE_TIMES = (
    "Days to local recurrence (from the date of diagnosis)",
    "Days to distant recurrence(from the date of diagnosis)",
)
DUKE_FOLLOW_UPS = (
    "Days to last local recurrence free assessment (from the date of diagnosis)",
    "Days to last distant recurrence free assemssment(from the date of diagnosis)",
)


def duke_recurrences(folder):
    """`time`, `event`, `birth` and the MRI features of the Duke patients, read with pandas alone."""
    clinical = pd.read_csv(folder / "clinical.csv", index_col="Patient ID").apply(pd.to_numeric, errors="coerce")
    event = clinical[DUKE_EVENT]
    time = clinical[list(DUKE_TIMES)].min(axis=1).where(event == 1, clinical[list(DUKE_FOLLOW_UPS)].max(axis=1))
    outcomes = pd.DataFrame({"time": time, "event": event, "birth": clinical["Date of Birth (Days)"]}).dropna()
    features = pd.read_csv(folder / "imaging_features.csv.gz", index_col=0)
    return outcomes, features.loc[outcomes.index]
