"""Stands in for a rank's RAS port on loopback: ras_server.py MODE PORT REPLY_FILE LOG_FILE.

It prints its port. MODE is json, text (a release without JSON), slow (its first connection gets no answer) or other.
"""

import socket
import sys
from pathlib import Path


def listen(port):
    return socket.create_server(("127.0.0.1", port), reuse_port=True)


def serve(server, mode, reply, log):
    ignored = [server.accept()] if mode == "slow" else []
    while True:
        with server.accept()[0] as client, client.makefile("r") as commands:
            for command in commands:
                with open(log, "a") as file:
                    file.write(command)
                if command.endswith("STATUS\n"):
                    client.sendall(Path(reply).read_bytes().removeprefix(b"OK\n"))
                    break
                if command.startswith("CLIENT PROTOCOL"):
                    client.sendall(b"HTTP/1.1 400\n" if mode == "other" else b"SERVER PROTOCOL 2\n")
                else:
                    client.sendall(f"ERROR: Unknown command {command}".encode() if mode == "text" else b"OK\n")
        ignored.clear()


if __name__ == "__main__":
    mode, port, reply, log = sys.argv[1:]
    listener = listen(int(port))
    print(listener.getsockname()[1], flush=True)
    serve(listener, mode, reply, log)
