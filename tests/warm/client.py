"""Stands in for `python`: `client.py SOCKET ARGUMENT...` has the server run the arguments."""

import marshal
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as server, server.makefile("rwb") as stream:
    server.connect(sys.argv[1])
    socket.send_fds(server, [b"."], [0, 1, 2])
    marshal.dump((sys.argv[2:], os.getcwd(), dict(os.environ)), stream)  # noqa: PTH109
    stream.flush()
    sys.exit(int(status) if (status := stream.read()) else "Traceback lost: the command crashed.")
