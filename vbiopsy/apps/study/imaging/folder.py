"""The results folder of the commands that can export."""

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

    def recorded_options(self) -> dict[str, object]:
        """An export changes no result, so it is recorded only when it is on."""
        off = {name for name, is_on in self.exports if not is_on}
        return {name: value for name, value in super().recorded_options().items() if name not in off}
