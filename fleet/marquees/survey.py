"""What a look at a Marquee found."""

from pydantic import BaseModel

from host.survey import GATEWAY, TRAEFIK


class Container(BaseModel):
    name: str
    chat: str = ""
    state: str
    held: bool = False  # paused by a backup that is still under way
    health: str = ""
    exit_code: int = 0
    restarts: int = 0
    seconds_up: float = 0
    networks: list[str] = []
    # Known only for the chats that were suspect, and the first for the gateway.
    answers: bool = False
    routed: bool = False
    log_tail: str = ""


class Project(BaseModel):
    name: str
    installation: str
    chat: str
    agent: str
    staged: bool = False  # its last deploy's files are there, and a route can be written from them
    has_route: bool = False


class Survey(BaseModel):
    docker_problem: str = ""
    containers: list[Container] = []
    projects: list[Project] = []
    volumes: dict[str, str] | None = None  # each data volume's mark, by its Agent's id
    tls_reason: str = ""
    free_disk_mb: int | None = None

    def container(self, name: str) -> Container | None:
        return next((each for each in self.containers if each.name == name), None)

    @property
    def traefik(self) -> Container | None:
        return self.container(TRAEFIK)

    @property
    def gateway(self) -> Container | None:
        return self.container(GATEWAY)
