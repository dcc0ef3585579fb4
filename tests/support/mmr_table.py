"""Table 2 of "An interpretable deep learning model for identifying the morphological characteristics of dMMR/MSI-H
gastric cancer" (2024): counts as [[absent in pMMR, absent in dMMR], [present in pMMR, present in dMMR]], and p."""

TABLE_2 = {
    "MultiCenter-STAD": {
        "syncytial cells": ([[143, 12], [19, 6]], "0.023"),
        "tumor infiltrative lymphocytes": ([[91, 5], [71, 13]], "0.026"),
        "lymphoid stroma": ([[134, 17], [28, 1]], "0.314"),
        "medullary histology": ([[149, 17], [13, 1]], "1.000"),
        "vacuolar nucleus": ([[49, 0], [113, 18]], "0.004"),
        "recognizable nucleolus": ([[56, 0], [106, 18]], "0.001"),
        "mucinous differentiation": ([[137, 17], [25, 1]], "0.478"),
    },
    "TCGA-STAD": {
        "syncytial cells": ([[198, 44], [20, 14]], "0.006"),
        "tumor infiltrative lymphocytes": ([[154, 5], [64, 53]], "<0.001"),
        "lymphoid stroma": ([[209, 58], [9, 0]], "0.212"),
        "medullary histology": ([[213, 58], [5, 0]], "0.587"),
        "vacuolar nucleus": ([[86, 2], [132, 56]], "<0.001"),
        "recognizable nucleolus": ([[102, 3], [116, 55]], "<0.001"),
        "mucinous differentiation": ([[180, 43], [38, 15]], "0.188"),
    },
}


def as_printed(p):
    """As SPSS, which the paper used, rounds it."""
    return f"{p:.3f}".replace("0.000", "<0.001")
