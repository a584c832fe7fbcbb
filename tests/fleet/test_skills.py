import io
import shutil
import zipfile
from pathlib import Path

import pytest

from fleet.agents import skills
from fleet.agents.skills import Skill, SkillFile
from fleet.errors import FleetError
from fleet.settings import MB

KNOTS = Skill(
    name="knots",
    body="Tie them.\n",
    files=(SkillFile("scripts/tie.sh", b"#!/bin/sh\r\n", True), SkillFile("ü.png", b"\xff", False)),
)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return skills.from_upload(content.getvalue(), Path("Knots.ZIP"))


def test_a_folder_and_its_zips_give_the_same_skill(tmp_path):
    folder = KNOTS.write(tmp_path / "source/knots")
    (folder / "SKILL.md").write_text(KNOTS.body, "utf-8-sig", newline="\r\n")
    (folder / ".DS_Store").write_text("clutter")
    with_folder = shutil.make_archive(tmp_path / "download", "zip", folder.parent)
    without = shutil.make_archive(tmp_path / "knots", "zip", folder)

    assert [skills.read(Path(each)) for each in (folder, with_folder, without)] == [KNOTS] * 3
    assert skills.read(folder / "SKILL.md") == Skill(name="knots", body=KNOTS.body)


def test_zips_as_macos_and_windows_make_them():
    members = {"knots\\skill.md": "x", "knots\\a\\b": "y", "__MACOSX/knots/._b": "z"}
    assert zipped(members) == Skill(name="knots", body="x", files=(SkillFile("a/b", b"y", False),))


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"README.md": ""}, "with a SKILL.md at its top"),
        ({"a/SKILL.md": "", "b/SKILL.md": ""}, "one skill"),
        ({"SKILL.md": "", "../x": ""}, "outside the skill"),
        ({"SKILL.md": "", "/x": ""}, "outside the skill"),
        ({"SKILL.md": "", "a": "", "a/b": ""}, "a file and a folder"),
        ({"SKILL.md": "0" * (MB + 1)}, "its SKILL.md is larger than 1 MB"),
        ({"SKILL.md": "", **dict.fromkeys("abc", "0" * 17 * MB)}, "larger than 50 MB"),
        ({"SKILL.md": "", **dict.fromkeys(map(str, range(2000)), "")}, "over 2,000 files"),
        ({"SKILL.md": "é".encode("utf-16")}, "not UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "zip",
)
def test_a_bad_zip_names_the_cause(members, cause):
    with pytest.raises(FleetError, match=cause):
        zipped(members)


def test_skills_are_read_only_until_they_pass_the_agents_limit(configure):
    configure(max_total_skill_bytes=2 * KNOTS.size)
    offered = iter([KNOTS] * 10)

    with pytest.raises(FleetError, match="skills can total at most"):
        skills.collect(offered)

    assert len(list(offered)) == 7


def test_a_link_in_a_folder_is_not_followed(tmp_path):
    (KNOTS.write(tmp_path / "knots") / "link").symlink_to(tmp_path)

    with pytest.raises(FleetError, match="is a link"):
        skills.read(tmp_path / "knots")


def test_front_matter_is_added_only_where_there_is_none():
    own = Skill(name="a", body="---\nname: a\ndescription: Use when: asked\n---\nx")
    assert own.with_front_matter() == own
    assert (
        KNOTS.with_front_matter().body
        == "---\nname: knots\ndescription: Tie them.\n---\nTie them.\n"
    )
