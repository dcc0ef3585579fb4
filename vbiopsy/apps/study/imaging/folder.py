"""The results folder of the commands that make masks."""

from collections.abc import Collection

from vbiopsy.apps.study.options import RadiomicsOptions, RunOptions, SegmentOptions
from vbiopsy.mri.dicom.seg import import_highdicom
from vbiopsy.runs.results import Results


class ImagingFolder(Results):
    def __init__(
        self, options: SegmentOptions | RadiomicsOptions | RunOptions, *outputs: str, replaces: Collection[str] = ()
    ) -> None:
        if options.exports.export_dicom_seg:
            import_highdicom()  # refuses now, and not after the masks
        super().__init__(options, *outputs, replaces=replaces)
        self.exports = options.exports
        self.cohort_table = options.cohort
        self.accept_doubtful = options.accept_doubtful
