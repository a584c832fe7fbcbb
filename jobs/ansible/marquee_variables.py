"""Turn a stored Marquee into the files and variables that a hand run would give the role."""

import hashlib
import json
from typing import Any

from fleet.access import keys
from fleet.settings import settings
from fleet.store import images, installation, marquees
from fleet.store.db import transaction
from fleet.store.marquees import Marquee
from fleet.tls import acme_dns
from jobs.ansible.inventory import unsafe
from jobs.ansible.playbooks import Session


def of_traefik(session: Session, marquee: Marquee) -> dict[str, Any]:
    with transaction() as db:
        secret = installation.get(db).proxy_secret
    session.redactor.add(secret)
    secret_file = session.write("proxy-secret", secret)
    return _of_tls(session, marquee) | {"marquee_panel_secret_file": secret_file}


def _of_tls(session: Session, marquee: Marquee) -> dict[str, Any]:
    config = marquee.config()
    if not marquee.orders_certificates:
        chain, key = config.own_certificate, config.own_key
        if marquee.tls == "private-ca":
            chain, key = marquee.certificate, keys.decrypt(marquee.sealed_certificate_key)
        session.redactor.add(key)
        return {
            "marquee_tls": "own",
            "marquee_certificate_file": session.write("wildcard.pem", chain),
            "marquee_key_file": session.write("wildcard.key", key),
        }
    session.redactor.add(config.eab_key)
    plain = ("tls", "acme_directory", "acme_email", "acme_dns_url", "dns_resolver", "eab_kid")
    variables: dict[str, Any] = {
        **{f"marquee_{name}": unsafe(getattr(config, name)) for name in plain},
        "marquee_eab_key_file": session.write("eab.key", config.eab_key),
        "marquee_acme_ca_file": config.trusted_ca and session.write("ca.pem", config.trusted_ca),
    }
    if marquee.tls == "wildcard":
        account = _acme_dns_account(marquee)
        session.redactor.add(json.loads(account)["password"])
        variables["marquee_acme_dns_account_file"] = session.write("acme-dns.json", account)
    return variables


def of_identity(marquee: Marquee) -> dict[str, Any]:
    with transaction() as db:
        others = [f"{key}={name}" for key, name in marquees.names(db).items() if key != marquee.id]
        key_hash = hashlib.sha256(installation.get(db).gateway_key(marquee.id).encode()).hexdigest()
    return {
        "marquee_id": str(marquee.id),
        "marquee_others": others,
        "marquee_gateway_key_hash": key_hash,
    }


def of_images(session: Session, marquee: Marquee) -> dict[str, Any]:
    registries = marquee.config().registries
    session.redactor.add(*(each.password for each in registries))
    with transaction() as db:
        this, known = installation.get(db), images.on_marquee(db, marquee.id)
    return {
        "marquee_installation": str(this.id),
        "marquee_traefik_image": settings().traefik_image,
        "marquee_image_archives": [
            unsafe(str(path)) for path in sorted(settings().images_dir.glob("*.tar"))
        ],
        "marquee_image_providers": marquee.providers,
        "marquee_update_images": marquee.images_wanted,
        "marquee_image_repository": settings().image_repository,
        "marquee_registries_file": session.write(
            "registries.json", json.dumps([each.model_dump() for each in registries])
        ),
        "marquee_pinned_images": {
            each.provider: each.previous_id for each in known if each.state == "failed"
        },
    }


def _acme_dns_account(marquee: Marquee) -> str:
    """Stored before it is used, since the CNAME that the operator creates depends on it."""
    if marquee.sealed_acme_dns_account:
        return keys.decrypt(marquee.sealed_acme_dns_account)
    account = acme_dns.register(marquee.acme_dns_url)
    with transaction() as db:
        if marquees.get(db, marquee.id, for_update=True).acme_dns_url == marquee.acme_dns_url:
            sealed = keys.encrypt(account.model_dump_json())
            marquees.set_state(
                db, marquee.id, sealed_acme_dns_account=sealed, cname_target=account.fulldomain
            )
    return account.model_dump_json()
