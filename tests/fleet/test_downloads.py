import pytest

from fleet.deploy.downloads import download, is_allowed
from fleet.deploy.failures import Cause, StepError
from fleet.marquees import funding
from lab.shell import free_port
from tests.support.servers import web_server


@pytest.fixture
def web():
    with web_server() as server:
        yield server


def cause_of(url):
    with pytest.raises(StepError) as failure:
        download("guide", url)
    assert "signature" not in str(failure.value)
    return failure.value.cause


def test_a_private_address_needs_the_allow_list(web, configure):
    web.pages = {"/old": "/new", "/new": b"content"}
    assert cause_of(f"{web.url}/old") == Cause.BAD_INPUT
    assert not web.hits

    configure(download_allow="127.0.0.1/32")
    assert download("guide", f"{web.url}/old") == b"content"


def test_a_redirect_is_checked_too(web, configure):
    configure(download_allow="127.0.0.1/32")
    web.pages = {"/a": f"http://127.0.0.2:{web.port}/", "/b": "file:///etc/hostname", "/c": "/c"}

    assert [cause_of(f"{web.url}/{path}") for path in "abc"] == [
        Cause.BAD_INPUT,
        Cause.BAD_INPUT,
        Cause.DOWNLOAD,
    ]


def test_a_failure_is_temporary_and_an_oversized_file_is_not(web, configure):
    configure(download_allow="127.0.0.1/32", max_file_bytes=10)
    web.pages = {"/large": b"x" * 11}

    assert cause_of(f"{web.url}/absent?signature=1") == Cause.DOWNLOAD
    assert cause_of(f"http://127.0.0.1:{free_port()}/?signature=1") == Cause.DOWNLOAD
    assert cause_of(f"{web.url}/large") == Cause.BAD_INPUT


@pytest.mark.parametrize(
    "address",
    ["10.0.0.1", "169.254.1.1", "100.64.0.1", "0.0.0.0", "::1", "fe80::1", "::ffff:10.0.0.1"],
)
def test_which_addresses_count_as_private(address):
    assert not is_allowed(address)


@pytest.mark.parametrize("before", [True, False])
def test_only_402_means_unfunded_and_an_outage_changes_nothing(web, before):
    web.pages = {"/paid": b"", "/due": 402, "/broken": 500, "/moved": "/due"}
    urls = [web.url + path for path in web.pages] + [f"http://127.0.0.1:{free_port()}", ""]

    assert [funding.is_funded(url, before) for url in urls] == [True, False, *[before] * 4]
