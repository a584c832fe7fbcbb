"""What an operator says about a Marquee."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from fleet.agents.config import Registry
from fleet.errors import FleetError
from fleet.gateway.networks import PrivateAddress
from fleet.marquees import ssh
from fleet.settings import COMMA_SEPARATED
from fleet.support.declarations import setting, settings_of
from fleet.support.validation import Address, Domain, HttpUrlText, matching
from fleet.tls.config import TlsConfig

Port = Annotated[int, Field(ge=1, le=65535)]
# It is also a host name in Ansible inventories and a part of API paths.
MarqueeName = Annotated[str, matching(r"\w[\w.-]{0,62}", "Use up to 63 letters, digits and dashes")]
UserName = Annotated[str, matching(r"([A-Za-z_][A-Za-z0-9_.-]*)?", "Not a user name")]
# Its key is fetched from it, and whoever has that key is root on the host.
HttpsUrlText = Annotated[HttpUrlText, matching(r"(https://[!-~]+)?", "Use an https:// address")]
OTHER = "Other"


def address_to_probe(address: str, probe_address: str) -> str:
    """Say where to connect to a Marquee's Genies. Empty means wherever their names lead."""
    return probe_address or ("" if address else "127.0.0.1")


class MarqueeConfig(TlsConfig):
    name: MarqueeName = setting(..., "Name", "Letters, digits and dashes.")
    root_domain: Domain = setting(
        ...,
        "Root domain",
        "Genies are served at NAME.<root domain>, so point *.<root domain> at the host.",
    )
    address: Address = setting(
        "", "Address", "The SSH server. Empty means the Docker engine of the workers' machine."
    )
    ssh_port: Port = setting(22, "SSH port", "Where its SSH server listens.")
    ssh_user: UserName = setting("", "SSH user", "With sudo, and no password for it.")
    ssh_key: ssh.PrivateKey = setting(
        "",
        "Private SSH key",
        "Without a passphrase. A new Marquee that is given none gets one made.",
        secret=True,
        lines=2,
    )
    host_key: Annotated[str, AfterValidator(lambda key: key and ssh.host_key(key))] = setting(
        "", "Host key", "The key to trust. A new Marquee that is given none pins the one it shows."
    )
    https_port: Port = setting(
        443, "HTTPS port", "Like the root domain, it is fixed once a Genie has run."
    )
    probe_address: Address = setting(
        "",
        "Probe address",
        "Where to connect, if the root domain does not resolve from the control plane.",
    )
    funding_url: HttpUrlText = setting(
        "", "Billing URL", "HTTP 402 from it means that the Marquee is unfunded.", section=OTHER
    )
    root_docker: bool = setting(
        False,
        "Docker access of its Genies",
        "Give its Genies the full Docker socket. This makes them ROOT on the host.",
        section=OTHER,
        choices={
            False: "Read-only, and each sees only itself",
            True: "The full socket: this is ROOT on the host",
        },
    )
    firewall: bool = setting(
        True,
        "Private networks",
        "Keep its Genies from the host itself, private networks and a cloud's metadata service.",
        section=OTHER,
        choices={True: "Closed by a firewall rule", False: "Install no rule"},
    )
    private_allow: Annotated[
        tuple[PrivateAddress, ...], Field(max_length=1000), COMMA_SEPARATED
    ] = setting(
        (),
        "Allowed private addresses",
        "What its Genies may reach all the same, such as `10.1.0.0/16` or `git.internal:443`.",
        section=OTHER,
    )
    panel_upstream: HttpUrlText = setting(
        "",
        "Serve the panel from",
        "A URL that its Traefik then serves at panel.<root domain>.",
        section=OTHER,
    )
    docker_repository: HttpsUrlText = setting(
        "",
        "Docker's apt repository",
        "Setup adds it if the host has no Compose v2. Its key is at URL/gpg.",
        section=OTHER,
    )
    registries: tuple[Registry, ...] = setting(
        (), "Registries", "Logins for private images.", secret=True, by_entry=True
    )

    @model_validator(mode="after")
    def _local_or_over_ssh(self) -> Self:
        missing = [name for name in ("address", "ssh_user", "ssh_key") if not getattr(self, name)]
        if 0 < len(missing) < 3:
            raise FleetError("A Marquee over SSH needs an address, a user and a key", missing[0])
        return self


SETTINGS = settings_of(MarqueeConfig)
SECRETS = tuple(name for name, each in SETTINGS.items() if each.secret and not each.by_entry)
