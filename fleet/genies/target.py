"""The names and ids by which one chat is known on its Marquee. None of them is a secret."""

from dataclasses import asdict, dataclass

from fleet.deploy.genie_file import volume_names
from fleet.genies import slots

# Stands where an installation's id would, on projects that are run by hand.
BY_HAND = "hand"


def url_of(name: str, root_domain: str, https_port: int) -> str:
    port = "" if https_port == 443 else f":{https_port}"
    return f"https://{name}.{root_domain}{port}"


@dataclass(frozen=True)
class Target:
    installation: str
    chat: str
    agent: str
    slot: int
    root_domain: str = ""
    https_port: int = 443

    @property
    def project(self) -> str:
        return slots.project_name(self.slot)

    @property
    def container(self) -> str:
        """The container's name. It has the chat's id in it, so no other chat can hold it."""
        return f"{self.project}-{self.chat[:8]}"

    @property
    def network(self) -> str:
        return f"{self.project}_default"

    @property
    def volumes(self) -> list[str]:
        return volume_names(self.agent)

    @property
    def host_name(self) -> str:
        return f"{slots.NAMES[self.slot]}.{self.root_domain}"

    @property
    def url(self) -> str:
        return url_of(slots.NAMES[self.slot], self.root_domain, self.https_port)

    @property
    def owner(self) -> dict[str, str]:
        return {key: asdict(self)[key] for key in ("installation", "chat", "agent")}

    @property
    def labels(self) -> dict[str, str]:
        return {f"genie-fleet.{key}": value for key, value in self.owner.items()}
