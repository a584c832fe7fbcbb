"""What a Genie sends for `geniectl cp` stays inside the destination."""

import io
import tarfile

import pytest

from fleet.errors import FleetError
from geniectl.workspace import archives


def archive(*entries):
    """Each entry is a name and a file's bytes, a link's target, or None for a folder."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, content in entries:
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size, entry.mode = len(content), 0o6777
            else:
                entry.type = tarfile.SYMTYPE if content else tarfile.DIRTYPE
                entry.linkname = content or ""
            tar.addfile(entry, io.BytesIO(content) if entry.size else None)
    return io.BytesIO(packed.getvalue())


@pytest.mark.parametrize(
    "entries",
    [
        [("top", None), ("top/../outside/file", b"new")],
        [("top", None), ("top/link", "../outside"), ("top/link/file", b"new")],
        [("top", "outside"), ("top/file", b"new")],
    ],
)
def test_an_entry_that_leads_out_is_refused(tmp_path, entries):
    (tmp_path / "outside").mkdir()

    with pytest.raises(FleetError, match="would lie outside"):
        archives.unpack(archive(*entries), tmp_path / "copy")

    assert list((tmp_path / "outside").iterdir()) == []


def test_links_from_an_earlier_copy_are_replaced_and_not_followed(tmp_path):
    (tmp_path / "outside").mkdir()
    links = [("top", None), ("top/a", "../outside"), ("top/b", "../outside/b")]
    archives.unpack(archive(*links), tmp_path / "copy")

    files = [("top/a", None), ("top/a/file", b"1"), ("top/b", b"2"), ("other/c", b"3")]
    archives.unpack(archive(*files), tmp_path / "copy")

    assert sorted(each.name for each in tmp_path.iterdir()) == ["copy", "outside"]
    assert list((tmp_path / "outside").iterdir()) == []
    assert (tmp_path / "copy/b").stat().st_mode & 0o7777 == 0o755


def test_a_copy_that_breaks_off_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    half = io.BytesIO(archive(("file", b"x" * 9000)).read(5000))

    with pytest.raises(tarfile.TarError):
        archives.unpack(half, tmp_path / "file")

    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("file", "old")]
