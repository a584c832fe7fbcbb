"""What a deploy would fail on is refused when it is saved."""

import io
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fleet.agents import skills
from fleet.agents.deployable import USUAL_PATH
from fleet.errors import FleetError
from fleet.marquees import ssh
from fleet.store import agents
from fleet.store.db import transaction
from fleet.tls import certificates
from jobs.actions import marquees
from jobs.actions.apply import document as apply
from jobs.actions.edits import MountedFile
from tests.support.furnished import host_key
from tests.support.records import (
    USER,
    add_agent,
    add_marquee,
    edit_agent,
    fresh,
    fresh_marquee,
    running_chat,
    sql,
)

BAD_ENV = {
    "No $ is expanded": {"PATH": "$PATH:/x"},
    "the CLI must be on it": {"PATH": "/x:/usr/bin"},
    "It is always /data/home": {"HOME": "/root"},
    "Give it as the API key": {"ANTHROPIC_API_KEY": "made-up"},
    "1 MB at most": {f"V{number}": "x" * 100_000 for number in range(25)},
    "1,000 characters": {"V" * 40_000: "x" * 100_000},
}


@pytest.mark.parametrize("words", BAD_ENV)
def test_variables_with_which_a_genie_could_not_run_are_refused(marquee, words):
    chat, env = running_chat(marquee), BAD_ENV[words]

    for save in (
        lambda: edit_agent(chat, env=env),
        lambda: add_agent("new", env=env),
        lambda: apply.apply(USER, {"agents": {"reviewer": {"env": env}}}, False),
    ):
        with pytest.raises(FleetError) as refusal:
            save()
        assert (words in str(refusal.value), "env" in refusal.value.where) == (True, True)

    assert fresh(chat) == chat


def test_an_mcp_server_needs_its_variable_when_it_is_added_and_for_as_long_as_it_is_used(marquee):
    chat = running_chat(marquee)
    wiki = {"url": "https://wiki.test", "headers": {"Authorization": "Bearer ${WIKI}"}}
    lacks_it = r"mcp_servers.wiki.headers.Authorization: It uses \$\{WIKI\}"

    with pytest.raises(FleetError, match=lacks_it):
        edit_agent(chat, mcp_servers={"wiki": wiki})
    edit_agent(chat, mcp_servers={"wiki": wiki}, env={"WIKI": "token"})
    with pytest.raises(FleetError, match=lacks_it):
        edit_agent(chat, env={"WIKI": None})
    agent = edit_agent(chat, env={"WIKI": None}, mcp_servers={"wiki": wiki | {"disabled": True}})

    assert agent.config().env == {}


def test_too_little_memory_for_the_providers_cli_is_refused(marquee):
    chat = running_chat(marquee)

    with pytest.raises(FleetError, match="memory_mb: The CLI needs at least 192 MB"):
        edit_agent(chat, fields={"memory_mb": 128})
    assert edit_agent(chat, fields={"memory_mb": 128, "image": "own"}).config().memory_mb == 128


def test_a_full_path_and_another_companys_key_are_fine_until_it_becomes_the_provider(marquee):
    chat = running_chat(marquee, env={"PATH": f"/x:{USUAL_PATH}", "OPENAI_API_KEY": "made-up"})

    with pytest.raises(FleetError, match="OPENAI_API_KEY"):
        edit_agent(chat, fields={"provider": "openai-codex"})


def test_a_bad_variable_from_an_earlier_release_stands_in_no_other_edits_way(marquee):
    chat = running_chat(marquee)
    with transaction() as db:
        agent = agents.get(db, chat.agent_id)
        agents.save(db, agent, agent.config().model_copy(update={"env": {"PATH": "$PATH"}}))

    assert edit_agent(chat, fields={"prompt": "x"}, env={"A": "1"}).config().prompt == "x"


@pytest.mark.parametrize(
    ("path", "words"), [("/inward", "not a public address"), ("/large", "larger than")]
)
def test_a_url_that_every_deploy_would_refuse_is_refused(marquee, web, configure, path, words):
    configure(max_file_bytes=10)
    web.pages.update({"/inward?canary": "http://127.0.0.2/", "/large?canary": bytes(11)})
    chat, url = running_chat(marquee), f"{web.url}{path}?canary"

    for save in (
        lambda: edit_agent(chat, files=[MountedFile(name="f", url=url)]),
        lambda: apply.apply(USER, {"agents": {"reviewer": {"files": {"f": {"url": url}}}}}, False),
    ):
        with pytest.raises(FleetError, match=words) as refusal:
            save()
        assert "canary" not in str(refusal.value)

    assert (fresh(chat), sql("TABLE mounted_files"), web.hits) == (chat, [], {})


def test_a_private_url_is_refused_by_default(configure, web):
    configure(download_allow="")

    with pytest.raises(FleetError, match="GENIE_DOWNLOAD_ALLOW"):
        add_agent(files=[MountedFile(name="f", url=web.url)])


@pytest.mark.parametrize("name", ["é" * 150, "/".join(["folder"] * 600)])
def test_a_skills_file_that_no_file_system_could_hold_is_refused(name):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("SKILL.md", "Text")
        archive.writestr(name, "")
    as_json = skills.PackedSkill(name="s", body="x", files=[{"path": name, "content": ""}])

    for read in (lambda: skills.from_upload(packed.getvalue(), Path("s.zip")), as_json.unpack):
        with pytest.raises(FleetError, match="is too long"):
            read()


def self_signed(begins_in_days):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=own")
    begins = datetime.now(UTC) + timedelta(days=begins_in_days)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), 1, begins, begins + timedelta(90)
    )
    names = x509.SubjectAlternativeName([x509.DNSName("*.mq1.test")])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return certificates.Pair(
        certificate.public_bytes(pem).decode(),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode(),
    )


def test_a_certificate_is_saved_only_if_a_probe_would_accept_it(marquee):
    def use(pair, trusted_ca):
        fields = {
            "own_certificate": pair.certificate,
            "own_key": pair.key,
            "trusted_ca": trusted_ca,
        }
        marquees.change(USER, marquee.id, {"tls": "own", **fields})

    own, early, ca = self_signed(-1), self_signed(2), certificates.new_ca("Ours")
    signed = certificates.wildcard(ca, "mq1.test")
    for pair, trusted_ca, words in (
        (own, "", "self.signed certificate"),
        (early, early.certificate, "not valid before"),
        (signed, "", "unable to get local issuer"),
        (signed, certificates.new_ca("Another").certificate, "would not be accepted"),
    ):
        with pytest.raises(FleetError, match=words):
            use(pair, trusted_ca)
    assert fresh_marquee(marquee) == marquee

    use(own, own.certificate)
    use(signed, ca.certificate)
    assert fresh_marquee(marquee).config().own_certificate == signed.certificate


def test_one_host_is_one_marquee_by_whatever_name():
    login = {"ssh_user": "deploy", "ssh_key": ssh.new_key(), "host_key": host_key()}
    add_marquee("by-name", address="localhost", **login)
    other = add_marquee("other", address="127.0.0.2", **login | {"host_key": host_key()})

    with pytest.raises(FleetError, match="by-name has the same host key"):
        add_marquee("by-address", address="127.0.0.1", **login)
    with pytest.raises(FleetError, match="by-name has the same host key"):
        marquees.change(USER, other.id, {"address": "127.0.0.1", "host_key": login["host_key"]})
