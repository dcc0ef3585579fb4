"""DICOM: finding the phases among a study's series, and reading segmentations and contours."""
