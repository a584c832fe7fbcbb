import hashlib
import ipaddress

from fleet.genies import slots


def test_the_names_never_change():
    assert slots.NAMES[:5] == ("aladdin", "jafar", "genie", "jasmine", "merlin")
    assert len(set(slots.NAMES)) == len(slots.NAMES) >= 250
    assert hashlib.sha256(" ".join(slots.NAMES[:250]).encode()).hexdigest()[:12] == "fcf9bd693102"


def test_every_slot_and_traefik_have_a_subnet_of_their_own():
    subnets = [slots.subnet("10.213.0.0/20", slot) for slot in [*range(len(slots.NAMES)), -1]]
    assert len(set(subnets)) == len(subnets)


def test_the_range_avoids_the_hosts_routes_but_not_a_vpns_default():
    assert slots.free_range(["0.0.0.0/1", "128.0.0.0/1"]) == "10.213.0.0/20"
    assert slots.free_range(["10.213.3.7"]) == "10.213.16.0/20"
    assert not ipaddress.ip_network(slots.free_range(["10.0.0.0/8"])).overlaps(
        ipaddress.ip_network("10.0.0.0/8")
    )
    assert slots.free_range(["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"]) is None
