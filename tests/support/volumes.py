"""Awkward things to keep in a data volume, and a listing that shows whether they survived."""

AWKWARD = r"""
mkdir -p awkward/empty && cd awkward
echo setuid >tool && chown 0:50 tool && chmod 4750 tool
echo locked >locked && chown 1234:4321 locked && chmod 000 locked
echo linked >one && ln one other && ln -s one near && ln -s /absent/target dangling
chown -h 1000:1000 near && mkfifo pipe && truncate -s 64M sparse && touch -d 2001-02-03 old
for name in ' space ' -rf "$(printf 'new\nline')" "$(printf 'latin\351')" \
    'ünï 日本' '*?[a]' 'back\slash' "$(printf 'n%.0s' $(seq 255))"; do echo odd >"./$name"; done
mkdir sealed && echo inside >sealed/file && chmod 555 sealed && chmod 1777 empty
holes=$(printf 'h%.0s' $(seq 200)) && truncate -s 1M "$holes" && echo end >>"$holes"
"""
# Its path is longer than the 4,096 bytes that a system call takes.
DEEP = """python3 - <<'END'
import os
for _ in range(300):
    os.mkdir("a-folder-of-twenty-ch")
    os.chdir("a-folder-of-twenty-ch")
with open("bottom", "w") as file:
    file.write("deep")
os.link("bottom", "twin")
END
"""
LISTING = r"""
find . \( -type d -printf '%p %y %m %U:%G\n' \) -o -printf '%p %y %m %U:%G %n %s %l %TY%Tj%TR\n' |
    LC_ALL=C sort | od -An -c | md5sum
PATH=/usr/bin:/bin find . -type f -execdir md5sum {} ';' | LC_ALL=C sort | md5sum
"""


def in_workspace(host, agent_id, script):
    """As root on the host."""
    return host.sh(f"cd /var/lib/docker/volumes/genie-{agent_id}-data/_data/workspace\n{script}")


def grow(host, agent_id, megabytes):
    in_workspace(host, agent_id, f"head -c {megabytes}M /dev/urandom >big")
