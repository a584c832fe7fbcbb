"""usage: warm_client.py SOCKET ansible-playbook ARGUMENTS...

Hands its terminal, arguments and environment to warm_server.py, and exits as that run does.
Where none listens, it becomes the plain command. It imports little, since it starts for every run.
"""

import _socket
import marshal
import os
import struct
import sys


def main(socket_path: str, *command: str) -> None:
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(socket_path)
    except OSError:
        os.execv(command[0], command)
    terminal = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("3i", 0, 1, 2))
    server.sendmsg([b"."], [terminal])
    server.sendall(marshal.dumps((command, dict(os.environ))))
    server.shutdown(_socket.SHUT_WR)
    os._exit(int(server.recv(16) or 137))  # no answer means that it was killed


if __name__ == "__main__":
    main(*sys.argv[1:])
