"""The works that the methods cite."""

from collections.abc import Iterable

# By the words that a citation follows, wherever a paragraph first has them.
REFERENCES = {
    "Howard et al. (2024)": (
        "Howard FM, et al. Generative adversarial networks accurately reconstruct pan-cancer histology from "
        "pathologic, genomic, and radiographic latent features. Sci Adv 2024;10:eadq0856. doi:10.1126/sciadv.adq0856"
    ),
    "MONAI": "Cardoso MJ, et al. MONAI: an open-source framework for deep learning in healthcare. arXiv:2211.02701",
    "functional tumor volume": (
        "Hylton NM, et al. Neoadjuvant chemotherapy for breast cancer: functional tumor volume by MR imaging predicts "
        "recurrence-free survival. Radiology 2016;279:44–55. doi:10.1148/radiol.2015150013"
    ),
    "N4 bias field": (
        "Tustison NJ, et al. N4ITK: improved N3 bias correction. IEEE Trans Med Imaging 2010;29:1310–1320. "
        "doi:10.1109/TMI.2010.2046908"
    ),
    "pyradiomics' definitions": (
        "van Griethuysen JJM, et al. Computational radiomics system to decode the radiographic phenotype. "
        "Cancer Res 2017;77:e104–e107. doi:10.1158/0008-5472.CAN-17-0339"
    ),
    "with ComBat": (
        "Johnson WE, Li C, Rabinovic A. Adjusting batch effects in microarray expression data using empirical Bayes "
        "methods. Biostatistics 2007;8:118–127. doi:10.1093/biostatistics/kxj037"
    ),
    "ridge regression": (
        "Hoerl AE, Kennard RW. Ridge regression: biased estimation for nonorthogonal problems. "
        "Technometrics 1970;12:55–67. doi:10.1080/00401706.1970.10488634"
    ),
    "ctranspath features": (
        "Wang X, et al. Transformer-based unsupervised contrastive learning for histopathological image "
        "classification. Med Image Anal 2022;81:102559. doi:10.1016/j.media.2022.102559"
    ),
    "Benjamini-Hochberg": (
        "Benjamini Y, Hochberg Y. Controlling the false discovery rate: a practical and powerful approach to multiple "
        "testing. J R Stat Soc B 1995;57:289–300. doi:10.1111/j.2517-6161.1995.tb02031.x"
    ),
    "Conformal intervals": (
        "Lei J, et al. Distribution-free predictive inference for regression. J Am Stat Assoc 2018;113:1094–1111. "
        "doi:10.1080/01621459.2017.1307116"
    ),
    "Cox model": (
        "Cox DR. Regression models and life-tables. J R Stat Soc B 1972;34:187–202. "
        "doi:10.1111/j.2517-6161.1972.tb00899.x"
    ),
    "Efron ties": (
        "Efron B. The efficiency of Cox's likelihood function for censored data. J Am Stat Assoc 1977;72:557–565. "
        "doi:10.1080/01621459.1977.10480613"
    ),
    "Grambsch-Therneau test": (
        "Grambsch PM, Therneau TM. Proportional hazards tests and diagnostics based on weighted residuals. "
        "Biometrika 1994;81:515–526. doi:10.1093/biomet/81.3.515"
    ),
    "Harrell's C": (
        "Harrell FE, et al. Evaluating the yield of medical tests. JAMA 1982;247:2543–2546. "
        "doi:10.1001/jama.1982.03320430047030"
    ),
    "DeLong's variance": (
        "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated receiver operating "
        "characteristic curves: a nonparametric approach. Biometrics 1988;44:837–845. doi:10.2307/2531595"
    ),
    "Kaplan-Meier curves": (
        "Kaplan EL, Meier P. Nonparametric estimation from incomplete observations. J Am Stat Assoc 1958;53:457–481. "
        "doi:10.1080/01621459.1958.10501452"
    ),
    "reverse Kaplan-Meier method": (
        "Schemper M, Smith TL. A note on quantifying follow-up in studies of failure time. "
        "Control Clin Trials 1996;17:343–346. doi:10.1016/0197-2456(96)00075-X"
    ),
    "elastic net": (
        "Zou H, Hastie T. Regularization and variable selection via the elastic net. J R Stat Soc B 2005;67:301–320. "
        "doi:10.1111/j.1467-9868.2005.00503.x"
    ),
    "calibration slope": (
        "Steyerberg EW, et al. Assessing the performance of prediction models: a framework for traditional and novel "
        "measures. Epidemiology 2010;21:128–138. doi:10.1097/EDE.0b013e3181c30fb2"
    ),
    "Uno's C": (
        "Uno H, et al. On the C-statistics for evaluating overall adequacy of risk prediction procedures with censored "
        "survival data. Stat Med 2011;30:1105–1117. doi:10.1002/sim.4154"
    ),
    "cumulative/dynamic AUC": (
        "Uno H, et al. Evaluating prediction rules for t-year survivors with censored regression models. "
        "J Am Stat Assoc 2007;102:527–537. doi:10.1198/016214507000000149"
    ),
    "net benefit": (
        "Vickers AJ, Elkin EB. Decision curve analysis: a novel method for evaluating prediction models. "
        "Med Decis Making 2006;26:565–574. doi:10.1177/0272989X06295361"
    ),
    "CLEAR checklist": (
        "Kocak B, et al. CheckList for EvaluAtion of Radiomics research (CLEAR): a step-by-step reporting guideline "
        "for authors and reviewers endorsed by ESR and EuSoMII. Insights Imaging 2023;14:75. "
        "doi:10.1186/s13244-023-01415-8"
    ),
}


def cited(paragraphs: Iterable[str]) -> tuple[list[str], list[str]]:
    """The paragraphs with numbers in brackets, and the references in the order of their numbers."""
    references: list[str] = []
    numbered = []
    for text in paragraphs:
        ends = {text.index(words) + len(words): work for words, work in REFERENCES.items() if words in text}
        parts, start = [], 0
        for end, work in sorted(ends.items()):
            if work not in references:
                references.append(work)
                after_any_plural = end + text.startswith("s", end)
                parts.append(f"{text[start:after_any_plural]} [{len(references)}]")
                start = after_any_plural
        numbered.append("".join([*parts, text[start:]]))
    return numbered, references
