import stat
import zipfile
import zlib

import numpy as np
import pytest
from rars import RarBuilder

from vbiopsy.core.errors import InputError
from vbiopsy.packs import archive
from vbiopsy.packs.archive import unpack

CONTENT = np.random.default_rng(0).integers(0, 16, 60_000, np.uint8).tobytes()


def everything(name):
    return True


def write_rar(path, files, **options):
    builder = RarBuilder(**options)
    for name, content in files.items():
        builder.add_bytes(content, name)
    path.write_bytes(builder.to_bytes())
    return path


def written(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if not file.is_dir()}


@pytest.mark.parametrize(
    "options", [{"format": "rar50"}, {"format": "rar50", "solid": True}, {"format": "rar40", "solid": True}]
)
def test_only_the_wanted_files_of_a_compressed_rar_are_written(tmp_path, options):
    files = {"a/skipped.bin": CONTENT[::-1], "a/b c/wanted.pkl": CONTENT, "empty.pkl": b""}
    path = write_rar(tmp_path / "models.rar", files, **options)
    assert path.read_bytes().startswith(b"Rar!")
    assert path.stat().st_size < 1.5 * len(CONTENT)
    assert unpack(path, tmp_path / "out", lambda name: name.endswith(".pkl")) == list(files)
    assert written(tmp_path / "out") == {"a/b c/wanted.pkl": CONTENT, "empty.pkl": b""}


@pytest.mark.parametrize("name", ["../x", "a/../../x", "a\\..\\..\\x", "{tmp}/x", "C:/x", "a/C:x"])
def test_a_path_that_leads_out_is_refused(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        file.writestr(zipfile.ZipInfo(name.format(tmp=tmp_path)), "text")
    with pytest.raises(InputError, match="leads out of its folder"):
        unpack(tmp_path / "a.zip", tmp_path / "out", everything)
    assert list(written(tmp_path)) == ["a.zip"]


def test_links_are_never_made(tmp_path):
    (tmp_path / "outside").mkdir()
    builder = RarBuilder()
    builder.add_unix_symlink("door", str(tmp_path / "outside"), target_is_directory=True)
    builder.add_bytes(b"text", "door/file")
    (tmp_path / "a.rar").write_bytes(builder.to_bytes())
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as file:
        link = zipfile.ZipInfo("link")
        link.external_attr = (stat.S_IFLNK | 0o777) << 16
        file.writestr(link, str(tmp_path / "a.rar"))
    assert unpack(tmp_path / "a.rar", tmp_path / "out", everything) == ["door/file"]
    assert unpack(tmp_path / "a.zip", tmp_path / "out", everything) == []
    assert written(tmp_path / "out") == {"door/file": b"text"}
    assert written(tmp_path / "outside") == {}


@pytest.mark.parametrize(("limit", "value"), [("MAX_ARCHIVE_BYTES", 100_000), ("MAX_ARCHIVE_ENTRIES", 1)])
def test_an_archive_past_a_limit_is_refused_from_the_header(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(archive, limit, value)
    path = write_rar(tmp_path / "a.rar", {"first": CONTENT, "second": CONTENT})
    with pytest.raises(InputError, match="the limit for an archive"):
        unpack(path, tmp_path / "out", everything)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("store", [False, True])
@pytest.mark.parametrize("wanted", [everything, lambda name: name == "later"])
@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:9000], lambda data: data[:9000] + bytes([data[9000] ^ 1]) + data[9001:], lambda _: b"<html>"],
    ids=["cut short", "one bit", "a web page"],
)
def test_a_damaged_archive_is_refused(tmp_path, damage, store, wanted):
    path = write_rar(tmp_path / "a.rar", {"file": CONTENT, "later": b"text"}, store=store)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="download it again"):
        unpack(path, tmp_path / "out", wanted)


def test_a_damaged_header_is_not_taken_for_the_end(tmp_path):
    path = write_rar(tmp_path / "a.rar", {"first": b"1", "second": b"2", "third": b"3"})
    path.write_bytes(path.read_bytes().replace(b"second", b"secund"))
    with pytest.raises(InputError, match="download it again"):
        unpack(path, tmp_path / "out", everything)


def test_encrypted_and_split_archives_are_refused(tmp_path):
    split = RarBuilder(store=True, volume_size=40_000)
    split.add_bytes(CONTENT, "file")
    split.write_volumes(str(tmp_path / "split.part1.rar"))
    for path in write_rar(tmp_path / "secret.rar", {"file": b"1"}, password="x"), next(tmp_path.glob("split.*1.rar")):
        with pytest.raises(InputError, match="encrypted, or is one of several volumes"):
            unpack(path, tmp_path / "out", everything)


def test_a_rar_with_a_path_that_leads_out_is_refused(tmp_path):
    data = bytearray(write_rar(tmp_path / "a.rar", {"up/x": b"text"}, format="rar40", store=True).read_bytes())
    # The writer refuses such a name, so it is put in by hand. Its header starts with a CRC, 32 bytes before it.
    data = data.replace(b"up/x", b"../x").replace(b"up\\x", b"..\\x")
    start = data.rindex(b"..") - 32
    data[start : start + 2] = (zlib.crc32(data[start + 2 : start + 36]) & 0xFFFF).to_bytes(2, "little")
    (tmp_path / "a.rar").write_bytes(data)
    with pytest.raises(InputError, match="leads out of its folder"):
        unpack(tmp_path / "a.rar", tmp_path / "out", everything)
    assert list(written(tmp_path)) == ["a.rar"]
