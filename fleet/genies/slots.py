"""A slot fixes a chat's name, and with it its address, project and subnet."""

import ipaddress
from collections.abc import Iterable

# Append only: a slot's name is the address of a Genie that someone has bookmarked.
_NAMES = """
aladdin jafar genie jasmine merlin morgana circe medea prospero ariel oberon titania puck sinbad
scheherazade dunyazad morgiana badroulbadour zumurrud maimuna dahnash marid ifrit jinn peri
simurgh roc anqa huma buraq apollo artemis athena hermes hestia demeter hera zeus poseidon hades
ares iris nike eos helios selene atlas rhea gaia cronus hyperion theia themis metis leto maia
calypso daphne echo orpheus eurydice perseus theseus jason ariadne daedalus icarus pandora
prometheus achilles hector odysseus penelope nestor ajax helen cassandra aeneas dido castor
pollux orion electra phoebe triton nereus proteus thetis galatea pegasus chiron argus phoenix
griffin sphinx hydra chimera kraken siren dryad naiad sylph undine odin thor freya frigg loki
baldur heimdall tyr idun bragi njord skadi sif vidar mimir hugin munin sleipnir fenrir sigurd
brynhild gudrun saga nanna forseti ullr aegir embla volund fafnir arthur guinevere lancelot
gawain galahad percival tristan isolde bedivere nimue viviane elaine gareth lionel uther igraine
taliesin rhiannon branwen arawn ceridwen gwydion pryderi olwen brigid lugh dagda danu oisin
niamh fionn deirdre maeve aengus etain manannan osiris horus anubis thoth bastet hathor sekhmet
ptah amun maat sobek khonsu neith seshat bennu gilgamesh enkidu ishtar marduk enki nabu shamash
tiamat ninsun anzu rostam sohrab zal rudaba tahmina jamshid fereydun kaveh arash mithra anahita
anansi nyame oshun shango yemoja ogun eshu oya obatala mawu kitsune tanuki tengu kappa raijin
fujin kaguya momotaro urashima kintaro benten ebisu hotei wukong nezha nuwa pangu fuxi mulan
houyi qilin maui pele hina tane rangi vasilisa sadko koschei perun veles lada zorya rusalka
ilmarinen
"""
NAMES = tuple(_NAMES.split())

# A Marquee's range holds 256 subnets: one for each slot, and the last two for logins and Traefik.
RANGE_PREFIX = 20
SUBNET_PREFIX = 28
CANDIDATE_RANGES = ("10.213.0.0/16", "172.29.0.0/16", "192.168.128.0/17")


def project_name(slot: int) -> str:
    return f"genie-{NAMES[slot]}"


def lowest_free(taken: Iterable[int], at_least: int = 0) -> int | None:
    return min(set(range(at_least, len(NAMES))) - set(taken), default=None)


def subnet(subnet_range: str, slot: int) -> str:
    return str(list(ipaddress.IPv4Network(subnet_range).subnets(new_prefix=SUBNET_PREFIX))[slot])


def free_range(in_use: Iterable[str]) -> str | None:
    """Pick the first range that overlaps none of a host's routes and networks."""
    networks = [ipaddress.IPv4Network(route, strict=False) for route in in_use]
    # VPNs route 0.0.0.0/1 and 128.0.0.0/1, which stand for the default route.
    networks = [network for network in networks if network.prefixlen > 1]
    for candidates in map(ipaddress.IPv4Network, CANDIDATE_RANGES):
        for candidate in candidates.subnets(new_prefix=RANGE_PREFIX):
            if not any(map(candidate.overlaps, networks)):
                return str(candidate)
    return None
