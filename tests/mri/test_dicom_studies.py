import errno
import os
import shutil

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import uid

from tests.support.dicom import SECRETS, enhanced, export, slices
from tests.support.mri import OBLIQUE, array, assert_phases, blank, like, phantom, read
from vbiopsy.core.errors import InputError

GRID = blank((32, 34, 5), (1.5, 1.25, 3.0), OBLIQUE)
IMAGES = phantom(GRID)[0]
TIMES = ("101500", "101800", "101930")
NOISE = like(GRID, np.random.default_rng(0).integers(0, 4000, array(GRID).shape).astype(np.int16))


def flat(series):
    return [dataset for datasets in series for dataset in datasets]


def one_series(tag, values, **tags):
    return flat(slices(image, **{tag: value}, **tags) for image, value in zip(IMAGES, values, strict=True))


def a_series_each(names=("dyn",) * 3, numbers=(5, 6, 7), times=TIMES, **tags):
    return [
        slices(*each[:3], AcquisitionTime=each[3], **tags) for each in zip(IMAGES, numbers, names, times, strict=True)
    ]


def refusal(**cells):
    with pytest.raises(InputError) as raised:
        read(**cells)
    assert not any(secret in str(raised.value) for secret in SECRETS)
    return str(raised.value)


@pytest.mark.parametrize(
    ("tag", "values"),
    [
        ("TemporalPositionIdentifier", (1, 2, 3)),
        ("TriggerTime", (0, 90_000, 180_000)),
        ("AcquisitionTime", TIMES),
        ("AcquisitionTime", ("235800", "000030", "000200")),
        ("ContentTime", TIMES),
        ("AcquisitionNumber", (1, 2, 3)),
    ],
)
def test_volumes_under_one_series_uid_are_split_and_ordered_despite_random_instance_numbers(tmp_path, tag, values):
    datasets = one_series(tag, values)
    for dataset, number in zip(datasets, np.random.default_rng(1).permutation(len(datasets)), strict=True):
        dataset.InstanceNumber = int(number)
    study = read(dce=export(tmp_path, datasets))
    assert_phases(study, IMAGES)
    assert f"series 5 by {tag}" in study.notes[1]


@pytest.mark.parametrize(
    "number", [lambda phase, depth: 5 * phase + depth, lambda phase, depth: phase + 3 * (4 - depth)]
)
def test_instance_numbers_may_run_through_slices_or_through_time_first(tmp_path, number):
    datasets = one_series("AcquisitionNumber", (1, 2, 2))
    for position, dataset in enumerate(datasets):
        dataset.InstanceNumber = number(*divmod(position, 5))
    assert_phases(read(dce=export(tmp_path, datasets)), IMAGES)


def test_random_instance_numbers_alone_order_nothing(tmp_path):
    datasets = flat(map(slices, IMAGES))
    for dataset, number in zip(datasets, np.random.default_rng(1).permutation(len(datasets)), strict=True):
        dataset.InstanceNumber = int(number)
    assert "no tag tells their order" in refusal(dce=export(tmp_path, datasets))


def test_phases_are_found_among_localizers_t2_and_derived_series(tmp_path):
    views = [sitk.DICOMOrient(NOISE[:4, :4, :4], view) for view in ("LPS", "LIP", "PIR")] * 2
    others = [
        flat(slices(view, 1, "3pl") for view in views),
        slices(NOISE, 2, "tse", RepetitionTime=4000, EchoTime=90),
        slices(NOISE, 3, "dwi", RepetitionTime=6000) + slices(NOISE, 3, "dwi", 6, RepetitionTime=6000),
        slices(NOISE, 4, "t1", ScanOptions=""),
        slices(NOISE, 8, "dyn_SUB") + slices(NOISE, 8, "dyn_SUB", 6),
        slices(NOISE, 9, "dyn", ImageType=["DERIVED", "SECONDARY", "PROCESSED"]),
    ]
    export(tmp_path / "deep" / "er", *others, *a_series_each())
    (tmp_path / "README.txt").write_text("exported")
    study = read(dce=tmp_path)
    assert_phases(study, IMAGES)
    assert "the 3 phases are series 5 'dyn', 6 'dyn', 7 'dyn', the only" in study.notes[0]
    assert study.notes[1] == (
        "set aside: series 1 (localizer), series 2, 3 (not T1-weighted), series 4 (another protocol or name), "
        "series 8, 9 (derived)"
    )
    assert not any(secret in note for note in study.notes for secret in SECRETS)


@pytest.mark.parametrize(
    "series",
    [
        lambda: a_series_each(("ax dyn pre", "ax dyn 1st pass", "ax dyn 2nd pass"), ContrastBolusAgent="Gd"),
        lambda: a_series_each(("vibrant", "Ph1/vibrant", "Ph2/vibrant"), (700, 602, 601), ("101500",) * 3),
        lambda: [slices(NOISE, 3, "dyn pre"), *a_series_each(("dyn", "Ph1/dyn", "Ph2/dyn"), (500, 501, 502))],
        lambda: a_series_each(numbers=(9, 3, 6)),
        lambda: a_series_each(numbers=(5, 6, 6)),
        lambda: a_series_each(("t1 pre", "multiphase", "multiphase"), (5, 6, 6)),
        lambda: a_series_each(times=("",) * 3),
        lambda: [slices(NOISE, 2, "ax t1"), *a_series_each(("dyn pre", "dyn post1", "dyn post2"))],
    ],
    ids=[
        "duke",
        "ge",
        "ge after a trial run",
        "renumbered",
        "pre apart",
        "pre named apart",
        "no times",
        "other t1 with the same protocol",
    ],
)
def test_phases_in_several_series(tmp_path, series):
    assert_phases(read(dce=export(tmp_path, *series())), IMAGES)


@pytest.mark.parametrize(
    "tags", [{"ImageType": ["ORIGINAL", "PRIMARY", "PHASE MAP", "P", "FFE"]}, {"EchoTime": 3.4}], ids=["phase", "echo"]
)
@pytest.mark.parametrize("series", [None, "5"])
def test_other_images_in_the_same_series_are_left_out(tmp_path, tags, series):
    others = flat(slices(NOISE, TriggerTime=time, **tags) for time in (0, 1, 2))
    assert_phases(read(dce=export(tmp_path, one_series("TriggerTime", (0, 1, 2)), others), series=series), IMAGES)


def test_ges_private_tag_marks_phase_images(tmp_path):
    others = flat(slices(NOISE, TriggerTime=time) for time in (0, 1, 2))
    for dataset in others:
        dataset.private_block(0x0043, "GEMS_PARM_01", create=True).add_new(0x2F, "SS", 1)
    assert_phases(read(dce=export(tmp_path, one_series("TriggerTime", (0, 1, 2)), others)), IMAGES)


def test_dixons_water_images_are_taken_though_marked_derived(tmp_path):
    water = one_series("TriggerTime", (0, 1, 2), ImageType=["DERIVED", "PRIMARY", "DIXON", "WATER"])
    others = [
        slices(NOISE, number, TriggerTime=time, ImageType=["ORIGINAL", "PRIMARY", "DIXON", kind])
        for number, kind in ((3, "IN_PHASE"), (4, "FAT"))
        for time in (0, 1)
    ]
    assert_phases(read(dce=export(tmp_path, water, *others)), IMAGES)


def test_each_image_has_its_own_rescale(tmp_path):
    datasets = one_series("TriggerTime", (0, 1, 2))
    for position, dataset in enumerate(datasets):
        gain = 2 ** (position % 3)
        dataset.PixelData = ((dataset.pixel_array + position) * gain).tobytes()
        dataset.RescaleSlope, dataset.RescaleIntercept = 1 / gain, -position
    assert_phases(read(dce=export(tmp_path, datasets)), IMAGES)


def test_philips_series_are_brought_to_one_scale(tmp_path):
    series = a_series_each()
    for datasets, gain in zip(series, (4, 1, 2), strict=True):
        for dataset in datasets:
            dataset.PixelData, dataset.RescaleSlope = (dataset.pixel_array * gain).tobytes(), 1.5
            dataset.private_block(0x2005, "Philips MR Imaging DD 001", create=True).add_new(0x0E, "FL", gain)
    assert_phases(read(dce=export(tmp_path, *series)), IMAGES)


def test_enhanced_multi_frame_with_magnitude_and_phase_shuffled(tmp_path):
    frames = flat(
        slices(image * 2, TemporalPositionIdentifier=n, RescaleSlope=0.5) for n, image in enumerate(IMAGES, 1)
    )
    frames += flat(slices(NOISE, TemporalPositionIdentifier=n) for n in (1, 2, 3))
    order = np.random.default_rng(0).permutation(30)
    export(tmp_path, [enhanced([frames[n] for n in order], ["MAGNITUDE" if n < 15 else "PHASE" for n in order])])
    assert_phases(read(dce=tmp_path), IMAGES)
    assert_phases(read(dce=next(tmp_path.iterdir())), IMAGES)


@pytest.mark.parametrize("syntax", ["RLE", "JPEGLSLossless", "JPEG2000Lossless", "JPEGLosslessProcess14_1"])
def test_compressed_pixels(tmp_path, syntax):
    import gdcm

    for path in export(tmp_path, *a_series_each()).iterdir():
        reader, change, writer = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax(), gdcm.ImageWriter()
        reader.SetFileName(str(path))
        assert reader.Read()
        change.SetTransferSyntax(
            gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax.replace("RLE", "RLELossless")))
        )
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(str(path))
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID.is_compressed
    assert_phases(read(dce=tmp_path), IMAGES)


def test_files_without_a_preamble_and_second_copies(tmp_path):
    (tmp_path / "a").mkdir()
    for position, dataset in enumerate(flat(a_series_each())):
        del dataset.file_meta
        pydicom.dcmwrite(tmp_path / "a" / str(position), dataset, implicit_vr=True)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert_phases(read(dce=tmp_path), IMAGES)


def test_a_dicom_folder_for_each_phase(tmp_path):
    folders = tuple(export(tmp_path / str(n), datasets) for n, datasets in enumerate(a_series_each()))
    assert_phases(read(phases=folders), IMAGES)
    assert "put a whole study in the `dce` column" in refusal(phases=(tmp_path, folders[1]))


@pytest.mark.parametrize(("name", "interval_ms"), [("dce", 5000), ("twist", 0)])
def test_an_ultrafast_series_gives_way_to_the_dynamic_one(tmp_path, name, interval_ms):
    fast = flat(slices(NOISE[::2, ::2], 4, name, 5 * n + 1, TriggerTime=n * interval_ms) for n in range(4))
    study = read(dce=export(tmp_path, fast, *a_series_each()))
    assert_phases(study, IMAGES)
    assert "the one that is not ultrafast" in study.notes[0]


def test_two_equal_dynamic_series_are_listed_and_the_table_chooses(tmp_path):
    other = flat(slices(NOISE[::2, ::2], 4, "dyn twist", TriggerTime=60_000 * n) for n in range(4))
    message = refusal(dce=export(tmp_path, other, *a_series_each()))
    assert "series 4 ('dyn twist', 4 × 5 axial slices of 16 × 17); or series 5 ('dyn', 1 × 5" in message
    assert "`series` column" in message
    assert_phases(read(dce=tmp_path, series="5, 7"), IMAGES[::2])
    assert "it holds series 4" in refusal(dce=tmp_path, series="5 12")
    assert "darker than pre" in refusal(dce=tmp_path, series="7 5")


def without(datasets, *keywords):
    for dataset in datasets:
        for keyword in keywords:
            delattr(dataset, keyword)
    return datasets


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda pre, one, two: [pre[:-1], one, two], "differ in their number of slices"),
        (lambda pre, one, two: [pre[:2], one, two], "series 5 may be the pre-contrast phase"),
        (lambda pre, one, two: [pre, one[:2], two], "series 6 may be one of the phases"),
        (lambda *series: [each[:2] + each[3:] for each in series], "slices missing"),
        (lambda pre, one, two: [without(pre, "PixelSpacing"), one, two], "series 5 may be the pre-contrast phase"),
        (lambda *series: [without(each, "ImagePositionPatient") for each in series], "no geometry"),
        (lambda pre, one, two: [slices(IMAGES[0], 5, EchoTime=2.4), one, two], "may be the pre-contrast phase"),
        (lambda pre, one, two: [pre, one, two, slices(IMAGES[0], 8, AcquisitionTime=TIMES[0])], "the same time"),
        (lambda pre, one, two: [pre, one, two, slices(NOISE, 2, "other")], "unrelated names"),
        (lambda pre, one, two: [pre, one, slices(NOISE, 2, StudyInstanceUID=uid.generate_uid())], "2 examinations"),
        (lambda pre, one, two: [pre], "no T1-weighted volume in it is repeated"),
        (lambda *_: a_series_each(("dyn", "Ph1/dyn", "Ph2/dyn"))[1:], "does not seem to be the pre-contrast one"),
        (lambda *_: [one_series("TriggerTime", (0, 1, 2))[1:]], "incomplete: its slice positions have 2 to 3"),
    ],
)
def test_an_incomplete_or_doubtful_study_is_refused_and_never_read_with_another_baseline(tmp_path, spoil, message):
    assert message in refusal(dce=export(tmp_path, *spoil(*a_series_each())))


def test_a_phase_without_geometry_does_not_drop_out_of_its_series(tmp_path):
    datasets = one_series("TriggerTime", (0, 1, 2))
    without(datasets[:5], "ImageOrientationPatient")
    assert "gives no slice position, orientation or pixel size" in refusal(dce=export(tmp_path, datasets))


def test_tilted_slices_are_refused_as_shear(tmp_path):
    series = a_series_each()
    for dataset in flat(series):
        dataset.ImagePositionPatient[0] += 0.5 * dataset.InstanceNumber
    assert "sheared" in refusal(dce=export(tmp_path, *series))


@pytest.mark.parametrize("kept", [140, 600, -100])
def test_a_file_cut_short_is_refused_without_its_name(tmp_path, kept):
    path = sorted(export(tmp_path, one_series("TriggerTime", (0, 1, 2))).iterdir())[3]
    path.write_bytes(path.read_bytes()[:kept])
    assert "export it again" in refusal(dce=tmp_path)


def test_a_folder_without_dicom_is_refused(tmp_path):
    (tmp_path / "study.zip").write_bytes(b"PK")
    assert "no readable DICOM image" in refusal(dce=tmp_path)


@pytest.mark.parametrize(
    ("injection", "times_s", "post_index"), [("101730", (0, 30, 120), 2), ("080000", None, 1), ("000000", None, 1)]
)
def test_a_credible_time_of_injection_chooses_post(tmp_path, injection, times_s, post_index):
    study = read(dce=export(tmp_path, *a_series_each(ContrastBolusStartTime=injection)))
    assert (study.times_s, study.post_index) == (times_s, post_index)


@pytest.mark.parametrize("number", [errno.EIO, errno.EACCES, errno.ENOENT])
def test_a_phase_that_the_drive_will_not_give_fails_the_study_instead_of_going_missing(tmp_path, monkeypatch, number):
    for name, series in zip(("pre", "early", "late"), a_series_each(), strict=True):
        export(tmp_path / name, series)

    def faltering(path, read_file=pydicom.dcmread, **options):
        if path.parent.name == "late":
            raise OSError(number, os.strerror(number))
        return read_file(path, **options)

    monkeypatch.setattr(pydicom, "dcmread", faltering)
    assert f"a file cannot be read ({os.strerror(number)}); check its permissions" in refusal(dce=tmp_path)


def test_a_stray_file_that_is_cut_short_anywhere_is_passed_over(tmp_path):
    export(tmp_path, *a_series_each())
    whole = next(tmp_path.iterdir()).read_bytes()
    for length in range(0, 400, 7):
        (tmp_path / f"stray-{length}").write_bytes(whole[:length])
    assert_phases(read(dce=tmp_path), IMAGES)
