"""The words for a study's predictors, routes and numbers."""

from collections.abc import Collection

PREDICTORS = {
    "constant": "Constant (training mean)",
    "median": "Constant (training median)",
    "size": "Tumor size alone",
    "site": "Site alone",
    "ridge": "Ridge",
    "encoder_without_generator": "Encoder, first loss term alone",
    "encoder": "Encoder",
    "constant_tile": "Drawn from the constant",
    "tile": "Drawn from the encoder",
}
ROUTES = {
    "virtual": "Virtual biopsy",
    "without_generator": "Encoder's features, without the generator",
    "direct": "Directly from radiomics (ridge)",
}
CONFOUNDERS = {"size": "tumor size", "site": "site"}
SCALES = {"none": "the features' own units", "rank": "uniform ranks of unit variance", "standard": "z-scores"}


def marked(score: str, failed: Collection[str]) -> str:
    return f"{score} †" if score in failed else score


def p_text(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def percent(share: float) -> str:
    """A setting such as 0.05 or 0.975, without rounding it away."""
    return f"{100 * share:.4g}%"


def listed(confounders: Collection[str]) -> str:
    return " and ".join(CONFOUNDERS[name] for name in confounders)
