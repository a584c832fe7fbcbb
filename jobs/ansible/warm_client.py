"""usage: warm_client.py SOCKET ENVIRONMENT_FILE ansible-playbook ARGUMENTS...

Hands its standard streams, the command and the environment to warm_server.py, and exits as that
run does. If nothing listens at SOCKET, it becomes the plain command. It starts for every run, so it
imports little.
"""

import _socket
import marshal
import os
import struct
import sys


def main(socket_path: str, environment_file: str, *command: str) -> None:
    os.setsid()  # a run cleans up after its worker, so it must not be killed along with it
    with open(environment_file, "rb") as file:  # noqa: PTH123 - pathlib is slow to import
        environment = marshal.load(file)
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(socket_path)
    except OSError:
        os.execve(command[0], command, environment)
    streams = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("3i", 0, 1, 2))
    server.sendmsg([b"."], [streams])
    server.sendall(marshal.dumps((command, environment)))
    server.shutdown(_socket.SHUT_WR)
    os._exit(int(server.recv(16) or 137))  # no answer means that it was killed


if __name__ == "__main__":
    main(*sys.argv[1:])
