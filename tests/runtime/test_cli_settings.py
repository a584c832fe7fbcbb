import pytest

from runtime.genie import cli_settings


@pytest.mark.parametrize("name", ["settings.json", "config.toml"])
def test_what_a_deploy_set_is_taken_back_and_the_users_own_is_kept(tmp_path, name):
    def deploy(settings):
        assert cli_settings.apply(tmp_path, {name: settings}, tmp_path / "record.json") == []
        return cli_settings.read(tmp_path / name)

    tuned = deploy({"mode": "never ask", "servers": {"a": {"command": "x"}, "b": {"command": "y"}}})
    tuned["theme"] = "dark"
    tuned["servers"]["own"] = {"command": "z"}
    cli_settings.write(tmp_path / name, tuned)

    assert deploy({"servers": {"a": {"url": "u"}}}) == {
        "theme": "dark",
        "servers": {"a": {"url": "u"}, "own": {"command": "z"}},
    }


def test_comments_in_toml_are_kept(tmp_path):
    (tmp_path / "config.toml").write_text(
        '# mine\r\nmodel = "x"\r\n[tui]\r\ntheme = 1\r\n', "utf-8-sig"
    )

    cli_settings.merge(tmp_path / "config.toml", {"update": False, "a": {"b": 1}})

    assert (tmp_path / "config.toml").read_text().startswith("# mine\n")
    assert cli_settings.read(tmp_path / "config.toml") == {
        "model": "x",
        "tui": {"theme": 1},
        "update": False,
        "a": {"b": 1},
    }


def test_a_file_that_cannot_be_parsed_is_set_aside_and_not_lost(tmp_path):
    (tmp_path / "settings.json").write_text("{broken")

    [notice] = cli_settings.merge(tmp_path / "settings.json", {"a": 1})

    [aside] = tmp_path.glob("*.invalid-*")
    assert (aside.read_text(), aside.name in notice) == ("{broken", True)
