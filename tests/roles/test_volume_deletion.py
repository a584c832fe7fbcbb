import re

from fleet import assets

DELETES_VOLUMES = re.compile(
    r"""(volume|system)["',\s]+(rm|remove|prune) | --volumes(?!-from) | --renew-anon | docker_volume
        | \b(down|rm)\b[^\n|&;]*[\s"'](-v|-[a-z]v|-v[a-z])\b""",
    re.VERBOSE,
)
PRODUCT = (
    *("api", "fleet", "geniectl", "host", "jobs", "panel", "plugin_utils", "runtime"),
    *("roles", "playbooks", "*_plugins"),
)


def files_that_match(pattern):
    return sorted(
        str(path.relative_to(assets.ROOT))
        for folder in PRODUCT
        for path in assets.ROOT.glob(f"{folder}/**/*")
        if path.suffix in (".py", ".yml", ".j2", ".sh") and re.search(pattern, path.read_text())
    )


def test_one_script_holds_every_command_that_deletes_a_volume_and_one_task_runs_it():
    assert files_that_match(DELETES_VOLUMES) == ["roles/genie_chat/files/project/absent.sh"]
    assert files_that_match("state: *.?absent|absent\\.sh") == [
        "roles/genie_chat/tasks/delete-data.yml",
        "roles/marquee/tasks/docker-repository.yml",  # its own file of apt's
        "roles/marquee/tasks/no-firewall.yml",  # its own script and unit
    ]


def test_only_purge_and_the_reaper_include_it():
    tasks = ["roles/genie_chat/tasks/purge.yml", "roles/genie_chat/tasks/reap.yml"]
    assert files_that_match(r"(_tasks|tasks_from|file): *\S*delete-data") == tasks
    playbooks = ["playbooks/purge.yml", "playbooks/reap.yml"]
    assert files_that_match(r"(_tasks|tasks_from|_playbook): *\S*(purge|reap)") == playbooks
