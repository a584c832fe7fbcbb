import socket
import ssl

import pytest
from playwright.sync_api import expect

from fleet.errors import FleetError
from fleet.genies.probes import Endpoint
from fleet.tls import certificates
from jobs.actions import marquees
from lab.services.acme import EAB_KID, Acme
from lab.shell import wait_for
from tests.support import workspace
from tests.support.records import USER, fresh, kinds, runs_of, sql

DOMAIN = "genies.test"


@pytest.fixture
def machine(fleet):
    with fleet.spare() as host:
        host.tiny_image()
        yield host.machine


@pytest.fixture
def acme(fleet, machine, tmp_path):
    with Acme(fleet.lab.gateway, tmp_path, machine.https_port) as acme:
        machine.root_domain = DOMAIN
        acme.records[f"*.{DOMAIN}.", "A"] = [machine.address]
        yield acme


def add(fleet, machine, acme, folder, mode, eab_key):
    (folder / "eab").write_text(f"{eab_key}=\n", "utf-8-sig", newline="\r\n")
    (folder / "ca.pem").write_text(acme.authorities, "utf-8-sig", newline="\r\n")
    fleet.add_spare(
        *("--tls", mode, "--acme-directory", acme.directory, "--eab-kid", EAB_KID),
        *("--eab-key-file", folder / "eab", "--trusted-ca-file", folder / "ca.pem"),
        *("--acme-dns-url", acme.acme_dns_url, "--dns-resolver", acme.resolver),
    )
    return fleet.marquee("spare")


def served(fleet, chat, authorities):
    target, machine = fleet.genie(chat).target, fleet.host(chat).machine
    context = ssl.create_default_context(cadata=authorities)
    with (
        socket.create_connection((machine.address, machine.https_port)) as plain,
        context.wrap_socket(plain, server_hostname=target.host_name) as connection,
    ):
        certificate = connection.getpeercert()
    return certificate["serialNumber"], [name for _, name in certificate["subjectAltName"]]


@pytest.mark.long
def test_one_wildcard_is_issued_once_the_cname_and_the_eab_key_are_right(
    fleet, machine, acme, page, tmp_path
):
    with fleet.with_settings(health_wait_seconds=12, order_retry_seconds=2):
        marquee = add(fleet, machine, acme, tmp_path, "wildcard", "d3Jvbmcta2V5LWZvci10aGUtbGFi")
        [account] = acme.accounts.values()
        page.goto(f"{fleet.plane.url}/marquees/{marquee.id}")
        expect(page.locator("#state")).to_contain_text("its CNAME is missing")
        expect(page.locator("#certificate")).to_contain_text(f"CNAME {account['fulldomain']}")

        early = fleet.start("early", on="spare", image="tiny:plain")
        assert early.summary == "The certificate is still issuing."
        assert "new-account" not in (tmp_path / "pebble.log").read_text()
        assert "sign-me-up" not in (tmp_path / "pebble.log").read_text()

        acme.records[f"_acme-challenge.{DOMAIN}.", "CNAME"] = [f"{account['fulldomain']}."]
        fleet.guard(lambda: "EAB" in fleet.marquee("spare").tls_warning, "the refusal")
        expect(page.locator("#state")).to_contain_text("refused the EAB key")
        fleet.guard(lambda: kinds(marquee).count("certificate-ordered") >= 2, "a second order")
        container = fleet.host(early).inspect(fleet.container(early))["Id"]

        page.get_by_label("EAB key", exact=True).fill(acme.eab_key)
        page.get_by_role("button", name="Save").click()
        fleet.guard(lambda: acme.issued() and not fleet.marquee("spare").served_problem, "it")
        expect(page.locator("#certificate")).to_contain_text("Valid until")

    chats = [fleet.when(early, lambda now: now.summary == "", guarded=True)]
    chats.append(fleet.start("second", on="spare", image="tiny:plain"))
    seen = [served(fleet, chat, acme.authorities) for chat in chats]
    assert seen == [(seen[0][0], [f"*.{DOMAIN}"])] * 2
    assert (acme.issued(), len(acme.accounts), fleet.marquee("spare").warnings) == (1, 1, [])
    assert len(runs_of(early)) == 1
    assert fleet.host(early).inspect(fleet.container(early))["Id"] == container
    everywhere = machine.sh("docker inspect genie-traefik; ps axww") + str(
        sql("SELECT marquees::text FROM marquees UNION ALL SELECT log FROM runs")
    )
    assert acme.eab_key not in everywhere
    assert account["password"] not in everywhere


@pytest.mark.long
def test_per_name_certificates_are_issued_and_a_failed_order_is_retried(
    fleet, machine, acme, tmp_path
):
    with fleet.with_settings(health_wait_seconds=15, order_retry_seconds=2):
        add(fleet, machine, acme, tmp_path, "per-name", acme.eab_key)
        acme.records[f"jafar.{DOMAIN}.", "A"] = [fleet.mq1.machine.address]
        first, second = (
            fleet.request_start(name, on="spare", image="tiny:plain")
            for name in ("first", "second")
        )

        assert fleet.until(first, "running").summary == ""
        warning = wait_for(lambda: fleet.marquee("spare").tls_warning, "the warning")
        assert f"jafar.{DOMAIN}" in warning
        del acme.records[f"jafar.{DOMAIN}.", "A"]
        wait_for(lambda: fleet.answers(second), "the second order")
        wait_for(lambda: not fleet.marquee("spare").tls_warning, "the warning to go")

    names = [served(fleet, chat, acme.authorities)[1] for chat in (first, second)]
    assert names == [[f"aladdin.{DOMAIN}"], [f"jafar.{DOMAIN}"]]
    assert len(runs_of(second)) == 1


@pytest.mark.long
def test_a_marquee_switches_to_its_own_certificate_and_back_with_no_redeploy(fleet):
    chat, marquee = fleet.start(), fleet.marquee()
    ca = certificates.new_ca("The operator's")
    own, other = (certificates.wildcard(ca, name) for name in (marquee.root_domain, "other.test"))

    def use(pair, key):
        given = {"own_certificate": pair.certificate, "own_key": key, "trusted_ca": ca.certificate}
        marquees.change(USER, marquee.id, {"tls": "own", **given})

    with pytest.raises(FleetError, match=r"covers \*.other.test"):
        use(other, other.key)
    with pytest.raises(FleetError, match="key is not that of"):
        use(own, other.key)
    try:
        use(own, own.key)
        wait_for(lambda: fleet.marquee().served_until == own.expires_at, "the certificate")
        assert served(fleet, chat, ca.certificate)[1] == [f"*.{marquee.root_domain}"]
    finally:
        fleet.ctl("marquee", "set", "mq1", "--tls", "private-ca")
        fleet.ctl("marquee", "setup", "mq1", "--wait")

    wait_for(lambda: fleet.answers(chat), "the private CA's certificate")
    assert (fresh(chat).status, len(runs_of(chat))) == ("running", 1)


@pytest.mark.long
@pytest.mark.parametrize("mode", ["wildcard", "per-name", "own"])
def test_a_preview_has_a_valid_certificate_and_hot_reloads(
    fleet, machine, acme, page, browser, tmp_path, mode
):
    machine.root_domain = domain = "spare.localhost"  # which the browser resolves by itself
    acme.records[f"*.{domain}.", "A"] = [machine.address]
    fleet.hosts["spare"].light_image()
    if mode == "own":
        ca = certificates.new_ca("The operator's")
        own, authorities = certificates.wildcard(ca, domain), ca.certificate
        fleet.add_spare()
        given = {"own_certificate": own.certificate, "own_key": own.key, "trusted_ca": authorities}
        marquees.change(USER, fleet.marquee("spare").id, {"tls": "own", **given})
    else:
        add(fleet, machine, acme, tmp_path, mode, acme.eab_key)
        authorities = acme.authorities
    for account in acme.accounts.values():
        acme.records[f"_acme-challenge.{domain}.", "CNAME"] = [f"{account['fulldomain']}."]
    chat = fleet.start(on="spare")
    wait_for(lambda: fleet.answers(chat), "the certificate", 180)
    workspace.start_vite(fleet, chat)
    page.goto(f"{fleet.plane.url}/genies/{chat.id}")

    preview = workspace.open_preview(page, 5173)

    workspace.check_that_it_hot_reloads(fleet, chat, preview)
    stranger = browser.new_context(ignore_https_errors=True).new_page()
    workspace.check_that_it_is_apart(fleet, chat, page, preview, stranger)
    label = "preview" if mode == "per-name" else "5173"
    assert preview.url == f"https://aladdin-{label}.{domain}:{machine.https_port}/"
    assert Endpoint(preview.url, machine.address, authorities).status_code("/") == 401
    assert acme.issued() == {"own": 0, "wildcard": 1, "per-name": 2}[mode]  # with the gateway's
