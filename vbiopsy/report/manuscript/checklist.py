"""The CLEAR checklist for radiomics papers (Kocak et al., 2023), filled in from what a command did."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import pandas as pd


class Item(IntEnum):
    """In the checklist's order, so that each has its number there."""

    TITLE = 1
    ABSTRACT = 2
    KEYWORDS = 3
    BACKGROUND = 4
    RATIONALE = 5
    OBJECTIVES = 6
    GUIDELINES_FOLLOWED = 7
    ETHICS = 8
    SAMPLE_SIZE = 9
    NATURE_OF_THE_STUDY = 10
    ELIGIBILITY = 11
    DIAGRAM_OF_THE_PIPELINE = 12
    DATA_SOURCE = 13
    DATA_OVERLAP = 14
    DATA_SPLIT = 15
    IMAGING_PROTOCOL = 16
    CLINICAL_PREDICTORS = 17
    REFERENCE_STANDARD = 18
    SEGMENTATION = 19
    SEGMENTATION_OPERATORS = 20
    IMAGE_PREPROCESSING = 21
    RESAMPLING = 22
    DISCRETIZATION = 23
    IMAGE_TYPES = 24
    FEATURE_EXTRACTION = 25
    FEATURE_CLASSES = 26
    NUMBER_OF_FEATURES = 27
    DEFAULT_SETTINGS = 28
    MISSING_DATA = 29
    CLASS_IMBALANCE = 30
    SEGMENTATION_RELIABILITY = 31
    FEATURE_SCALING = 32
    DIMENSION_REDUCTION = 33
    ALGORITHM = 34
    TRAINING_AND_TUNING = 35
    CONFOUNDERS = 36
    MODEL_SELECTION = 37
    TESTING_TECHNIQUE = 38
    METRICS = 39
    UNCERTAINTY = 40
    STATISTICAL_COMPARISON = 41
    COMPARISON_WITH_CLINICAL_MODELS = 42
    INTERPRETABILITY = 43
    BASELINE_CHARACTERISTICS = 44
    FLOW_OF_PATIENTS = 45
    FEATURE_STATISTICS = 46
    PERFORMANCE = 47
    RESULTS_OF_THE_COMPARISON = 48
    OVERVIEW_OF_FINDINGS = 49
    PREVIOUS_WORK = 50
    IMPLICATIONS = 51
    STRENGTHS_AND_LIMITS = 52
    SHARING_IMAGES = 53
    SHARING_FEATURES = 54
    SHARING_SETTINGS = 55
    SHARING_CODE = 56
    SHARING_THE_MODEL = 57
    SHARING_A_READY_SYSTEM = 58


_SECTION_STARTS = {
    Item.TITLE: "Title, abstract and keywords",
    Item.BACKGROUND: "Introduction",
    Item.GUIDELINES_FOLLOWED: "Methods",
    Item.BASELINE_CHARACTERISTICS: "Results",
    Item.OVERVIEW_OF_FINDINGS: "Discussion",
    Item.SHARING_IMAGES: "Open science",
}


@dataclass(frozen=True)
class Statement:
    """Sentences, and the items that they answer."""

    text: str
    items: tuple[Item, ...] = ()


def said(text: str, *items: Item) -> Statement:
    return Statement(text, items)


def prose(statements: Iterable[Statement]) -> str:
    return " ".join(statement.text for statement in statements if statement.text)


def checklist(statements: Iterable[Statement]) -> pd.DataFrame:
    """Every item. Those that only the authors can answer are left empty."""
    statements = list(dict.fromkeys(statements))
    rows = []
    section = ""
    for item in Item:
        section = _SECTION_STARTS.get(item, section)
        answer = prose(statement for statement in statements if item in statement.items)
        rows.append((item.value, section, item.name.replace("_", " ").capitalize(), answer))
    return pd.DataFrame(rows, columns=["item", "section", "topic", "answer"])
