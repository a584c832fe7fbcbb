"""The two programs that run inside a data volume, on a real folder with the real tar."""

import io
import json
import os
import subprocess
import sys
import tarfile

import pytest

from host import volume_secrets, volume_unpack
from lab.shell import run
from tests.support.volumes import AWKWARD, DEEP, LISTING

KEY = "the-last-20-of-a-key"
SECRETS = {
    "paths": ["home/.claude/.credentials.json", "home/.claude/backups"],
    "settings": {"home/.claude.json": ["customApiKeyResponses", "primaryApiKey"]},
}
SETTINGS = {"customApiKeyResponses": {"approved": [KEY]}, "primaryApiKey": KEY, "theme": "dark"}


@pytest.fixture
def volume(tmp_path):
    (tmp_path / "volume/home").mkdir(parents=True)
    (tmp_path / "restored").mkdir()
    yield tmp_path / "volume"
    run("rm", "-rf", tmp_path)  # pytest cannot remove a tree this deep


def inside(folder, program, *arguments, stdin=b""):
    command = [sys.executable, "-I", program.__file__, *arguments]
    return subprocess.run(command, cwd=folder, input=stdin, capture_output=True)


def save(volume):
    saved = inside(volume, volume_secrets, "save", json.dumps(SECRETS))
    assert saved.returncode == 0, saved.stderr
    return saved.stdout


def restore(volume, archive):
    for action in ("unpack", "compare"):
        done = inside(volume.with_name("restored"), volume_unpack, action, stdin=archive)
        assert done.returncode == 0, done.stderr
    return volume.with_name("restored")


@pytest.mark.parametrize("format_", ["today's", "format 1"])
def test_every_kind_of_file_comes_back_however_deep_it_lies(volume, format_):
    for script in (AWKWARD, DEEP):
        run("sh", "-ec", script, cwd=volume)
    released = (
        "tar",
        "--create",
        "--format=gnu",
        "--sort=name",
        "--sparse",
        "--numeric-owner",
        ".",
    )

    archive = (
        save(volume) if format_ == "today's" else subprocess.check_output(released, cwd=volume)
    )
    restored = restore(volume, archive)

    assert run("sh", "-ec", LISTING, cwd=restored) == run("sh", "-ec", LISTING, cwd=volume)
    assert (restored / "awkward/sparse").stat().st_blocks < 100


def test_attributes_and_exact_times_come_back_and_an_unchanged_volume_is_the_same_bytes(volume):
    file = volume / "home/file"
    file.write_text("x")
    os.setxattr(file, "user.a=b%", b"\x00\xff\nvalue")
    for path in (file, file.parent):
        os.utime(path, ns=(0, 1_234_567_890_123_456_789))

    restored = restore(volume, archive := save(volume))

    assert os.getxattr(restored / "home/file", "user.a=b%") == b"\x00\xff\nvalue"
    assert {(restored / name).stat().st_mtime_ns for name in ("home", "home/file")} == {
        1_234_567_890_123_456_789
    }
    assert save(volume) == archive


@pytest.mark.parametrize("kept", [512, 1024, 3072, 4096, 5000, 8192])
def test_an_archive_that_is_cut_short_is_refused(volume, kept):
    (volume / "home/file").write_text("x" * 5000)

    done = inside(volume.with_name("restored"), volume_unpack, "unpack", stdin=save(volume)[:kept])

    assert done.returncode == 1
    assert done.stderr.startswith(b"Could not unpack")


def test_a_changed_byte_fails_the_comparison(volume):
    (volume / "home/file").write_text("precious")
    restored = restore(volume, archive := save(volume))
    (restored / "home/file").write_text("previous")

    assert b"differs" in inside(restored, volume_unpack, "compare", stdin=archive).stderr


@pytest.mark.parametrize("name", ["../outside", "link/outside"])
def test_nothing_is_unpacked_outside_the_volume(volume, name):
    link, packed = tarfile.TarInfo("link"), io.BytesIO()
    link.type, link.linkname = tarfile.SYMTYPE, ".."
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.addfile(link)
        tar.addfile(tarfile.TarInfo(name))

    assert inside(volume, volume_unpack, "unpack", stdin=packed.getvalue()).returncode == 1
    assert not volume.with_name("outside").exists()


@pytest.fixture(params=["in place", "linked from a dotfiles folder"])
def with_credentials(volume, request):
    home = volume / ("home" if request.param == "in place" else "dotfiles")
    (home / ".claude/backups").mkdir(parents=True)
    for name in (".claude/.credentials.json", ".claude/backups/old"):
        (home / name).write_text(KEY)
    (home / ".claude/CLAUDE.md").write_text("mine")
    (home / ".claude.json").write_text(json.dumps(SETTINGS, indent=2))
    (home / ".claude.json.invalid-1").write_text(json.dumps(SETTINGS).partition(KEY)[0] + KEY)
    for name in (".claude", ".claude.json") if home.name == "dotfiles" else ():
        (volume / "home" / name).symlink_to(f"../dotfiles/{name}")
    return volume


def has_all_but_the_key(volume):
    assert json.loads((volume / "home/.claude.json").read_text())["theme"] == "dark"
    assert (volume / "home/.claude/CLAUDE.md").read_text() == "mine"
    return not any(KEY in path.read_text() for path in volume.rglob("*") if path.is_file())


def test_no_part_of_a_key_is_in_the_archive(with_credentials):
    archive = save(with_credentials)

    assert KEY.encode() not in archive
    assert has_all_but_the_key(restore(with_credentials, archive))
    assert not has_all_but_the_key(with_credentials)


def test_forgetting_removes_every_part_of_a_key(with_credentials):
    inside(with_credentials, volume_secrets, "wipe", json.dumps(SECRETS))

    assert has_all_but_the_key(with_credentials)


def test_forgetting_follows_no_link_to_a_folder(volume):
    (volume / "workspace").mkdir()
    (volume / "workspace/note").write_text("precious")
    (volume / "home/.claude").mkdir()
    (volume / "home/.claude/backups").symlink_to("../../workspace")

    assert inside(volume, volume_secrets, "wipe", json.dumps(SECRETS)).returncode == 0
    assert (volume / "workspace/note").read_text() == "precious"
