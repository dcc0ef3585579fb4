"""What finished work depends on, where `roi` is `auto`."""

from vbiopsy.core.files import file_digest
from vbiopsy.packs.tumor import TumorScore
from vbiopsy.runs.resume import code_digest, fingerprint, weights_stamp


def tumor_score_key(score: TumorScore) -> str:
    """Changes whenever the score would."""
    files = [file_digest(file) for file in sorted(score.scorers.glob("[!.]*"))]
    weights = weights_stamp(score.space, score.extractor_weights)
    return fingerprint(str(score), score.space, files, weights, code_digest("inputs/auto_roi.py", "scoring"))
