import json

from fleet.agents.config import Registry
from fleet.deploy import docker_config


def test_a_login_to_dockers_default_registry_is_filed_under_its_index_url():
    registries = [
        Registry(host=host, username="u", password="p") for host in ("hub.test", "own.test:5000")
    ]

    config = json.loads(docker_config.render(registries, "https://index.hub.test/v1/"))

    assert config == {
        "auths": {key: {"auth": "dTpw"} for key in ("https://index.hub.test/v1/", "own.test:5000")}
    }
