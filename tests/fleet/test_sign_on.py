import pytest

from fleet.access import sign_on
from fleet.errors import FleetError
from fleet.settings import settings


@pytest.mark.parametrize(
    ("claim", "claims", "role"),
    [
        ("groups", {"groups": ["Dev Team", "leads"]}, "admin"),
        ("groups", {"groups": "Dev Team"}, "operator"),
        ("groups", {"groups": ["dev team", "Dev", "", {"leads": 1}]}, None),
        ("groups", {}, None),
        ("realm_access.roles", {"realm_access": {"roles": ["leads"]}}, "admin"),
        ("realm_access.roles", {"realm_access": "leads"}, None),
        ("https://a.test/roles", {"https://a.test/roles": ["leads"]}, "admin"),
        ("email", {"email": "a@a.test", "email_verified": True}, "viewer"),
        ("email", {"email": "a@a.test", "email_verified": "false"}, None),
        ("email", {"email": "a@a.test"}, None),
    ],
)
def test_only_a_listed_value_gives_a_role(configure, claim, claims, role):
    configure(oidc_role_claim=claim, oidc_admins="leads,", oidc_operators=" Dev Team , x")
    configure(oidc_viewers="a@a.test")

    assert sign_on.role_of(claims) == role


def test_a_name_cannot_pass_for_a_token_or_a_routine_in_the_audit_log():
    assert sign_on.name_of({"preferred_username": "admin (token ci)\n"}) == "admin -token ci-"
    assert sign_on.name_of({"preferred_username": "\0", "email": 7, "sub": "42"}) == "42"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"oidc_issuer": "http://id.example.com", "oidc_client_id": "a"}, "https://"),
        ({"oidc_issuer": "https://id.example.com"}, "GENIE_OIDC_CLIENT_ID"),
        (
            {"oidc_issuer": "https://a.test", "oidc_client_id": "a", "oidc_scopes": "email"},
            "openid",
        ),
    ],
)
def test_settings_that_cannot_work_safely_are_refused(configure, given, words):
    with pytest.raises(FleetError, match=words):
        configure(**given)
        settings()
