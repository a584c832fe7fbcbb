"""What an operator says about a Marquee."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from fleet.agents.config import Registry
from fleet.marquees import ssh
from fleet.support.validation import Address, Domain, HttpUrlText, matching
from fleet.tls.config import TlsConfig

Port = Annotated[int, Field(ge=1, le=65535)]


class MarqueeConfig(TlsConfig):
    # It is also a host name in Ansible inventories and a part of API paths.
    name: Annotated[str, matching(r"\w[\w.-]{0,62}", "Use up to 63 letters, digits and dashes")]
    root_domain: Domain
    address: Address = ""  # empty: the Docker engine of the machine that the workers run on
    ssh_port: Port = 22
    ssh_user: Annotated[str, matching(r"([A-Za-z_][A-Za-z0-9_.-]*)?", "Not a user name")] = ""
    ssh_key: Annotated[str, AfterValidator(lambda key: key and ssh.private_key(key))] = Field(
        "", repr=False
    )
    host_key: Annotated[str, AfterValidator(lambda key: key and ssh.host_key(key))] = ""
    https_port: Port = 443
    probe_address: Address = ""
    funding_url: HttpUrlText = ""
    root_docker: bool = False  # Genies get the full Docker socket, which is root on the host
    firewall: bool = True  # keeps Genies from link-local addresses
    panel_upstream: HttpUrlText = ""  # where its Traefik finds the panel, for panel.<root domain>
    registries: tuple[Registry, ...] = ()

    @model_validator(mode="after")
    def _local_or_over_ssh(self) -> Self:
        if len({bool(self.address), bool(self.ssh_user), bool(self.ssh_key)}) > 1:
            raise ValueError("A Marquee over SSH needs an address, a user and a key")
        return self
