"""Gene-signature scores from an expression table and a GMT file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from vbiopsy.core.errors import InputError, some_of

LEAST_SHARE_OF_GENES = 0.5
# No log2 expression comes near this, and counts, TPM and FPKM always pass it.
LINEAR_SCALE_FROM = 100


@dataclass(frozen=True)
class SignatureScores:
    values: pd.DataFrame
    """[samples, signatures]"""
    left_out: dict[str, str]
    """The reason, by signature."""
    log_taken: bool


def read_gmt(path: Path) -> dict[str, tuple[str, ...]]:
    """Each line holds a name, a description and the genes, separated by tabs."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} cannot be read as a GMT file in UTF-8 ({error}); check the path") from error
    signatures: dict[str, tuple[str, ...]] = {}
    for number, line in enumerate(lines, start=1):
        cells = [cell.strip().strip('"') for cell in line.split("\t")]
        if not any(cells):
            continue
        genes = tuple(dict.fromkeys(gene.upper() for gene in cells[2:] if gene))
        if len(cells) < 3 or not cells[0]:
            raise InputError(f"{path}: line {number} is not a name, a description and genes; separate them by tabs")
        if set(signatures.setdefault(cells[0], genes)) != set(genes):
            raise InputError(f"{path}: line {number} gives other genes for {cells[0]} than before; rename one")
    return signatures


def signature_scores(expression: pd.DataFrame, signatures: dict[str, tuple[str, ...]]) -> SignatureScores:
    """The median over each signature's genes of log2 expression. Genes may be the rows or the columns.

    Each gene is first centered on its median over the samples, so that all of them count, not only the middle one.
    """
    wanted = {gene for genes in signatures.values() for gene in genes}
    in_rows, in_columns = _positions(expression.index, wanted), _positions(expression.columns, wanted)
    if not in_rows and not in_columns:
        raise InputError(
            f"no gene of the signatures ({some_of(sorted(wanted), 3)}) names a row ({some_of(expression.index, 3)}) or "
            f"a column ({some_of(expression.columns, 3)}) of the expression table; use the same kind of gene identifier"
        )
    table, positions = (expression.T, in_rows) if len(in_rows) > len(in_columns) else (expression, in_columns)
    log_taken = bool(table.max(axis=None) >= LINEAR_SCALE_FROM)
    if log_taken and (table < 0).any(axis=None):
        raise InputError("the expression table has values both below 0 and above 100; give counts, TPM or their log2")
    levels = np.log2(table + 1) if log_taken else table
    centered = levels - levels.median()
    scores, left_out = {}, {}
    for name, genes in signatures.items():
        found = [positions[gene] for gene in genes if gene in positions]
        if found and len(found) >= LEAST_SHARE_OF_GENES * len(genes):
            scores[name] = centered.iloc[:, found].median(axis=1)
        else:
            left_out[name] = f"only {len(found)} of its {len(genes)} genes are in the expression table"
    return SignatureScores(pd.DataFrame(scores, index=table.index), left_out, log_taken)


def _positions(names: pd.Index, wanted: set[str]) -> dict[str, int]:
    """Where each wanted gene is. TCGA writes `ESR1|2099`, and Ensembl adds a version."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        text = str(name).strip().upper()
        for spelling in (text.split(".")[0],) if text.startswith("ENSG") and text not in wanted else text.split("|"):
            if spelling in wanted:
                positions.setdefault(spelling, position)
    return positions
