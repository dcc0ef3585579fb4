"""Statistics on tables and bags."""

from benchmarks.commands.case import Case, Setup
from benchmarks.commands.inputs.tables import write_features
from benchmarks.commands.job import Job


def crossval(at: Setup, patients: int, columns: int, targets: int) -> Job:
    tables = at.input(write_features, at.count(24, patients), at.fixed(20, columns), at.fixed(6, targets))
    return Job("crossval", radiomics=tables / "radiomics.csv", histology=tables / "histology.csv")


CASES = [
    # The shape of the public tables of TCGA's paired patients.
    Case("crossval:small", lambda at: crossval(at, 88, 36, 607)),
]
