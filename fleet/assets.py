"""Where the playbooks, roles, plugins and the runtime's sources are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent

# A wheel carries them in fleet/share; a checkout has them at its top.
ROOT = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.parent
ANSIBLE_CONFIG = ROOT / "ansible.cfg"
PLAYBOOKS = ROOT / "playbooks"
ROLES = ROOT / "roles"
RUNTIME = ROOT / "runtime"
