"""A light process that looks like a rank from outside: stand_in.py STEP..., where each step is a function here."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
import time


def group(name=b"pt_gloo_runloop"):
    """The thread that a process group has."""
    named = threading.Event()

    def run_loop():
        ctypes.CDLL(None).prctl(15, name)
        named.set()
        time.sleep(600)

    threading.Thread(target=run_loop, daemon=True).start()
    named.wait()


def start(*steps, **variables):
    argv = [sys.executable, "-S", __file__, *steps]
    subprocess.Popen(argv, env={**os.environ, **variables}, stdout=subprocess.PIPE).stdout.readline()


def launch():
    for rank in "23":
        start("worker", "ready", "idle", RANK=rank, WORLD_SIZE="4", MASTER_ADDR="127.0.0.1", MASTER_PORT="1")


def spawn():
    for _ in range(2):
        start("group", "ready", "idle")


def spawned(index, started):
    group()
    if index == 0:
        group(b"pt_tcpstore_uv")
    started.send(None)
    if index != int(os.environ["EXITS"]):
        idle()


def spawn_as_torch_does():
    import multiprocessing

    context = multiprocessing.get_context("spawn")
    reader, writer = context.Pipe()
    children = [context.Process(target=spawned, args=(index, writer)) for index in range(3)]
    for child in children:
        child.start()
    for _ in children:
        reader.recv()
    for child in children[int(os.environ["EXITS"]) :][:1]:
        child.join()


def lightning():
    start("group", "ready", "idle", LOCAL_RANK="1", NODE_RANK="1", WORLD_SIZE="4", MASTER_ADDR="::1", MASTER_PORT="2")


def checkpoint_writer():
    start("group", "ready", "idle")


def worker():
    if os.fork() == 0:
        idle()


def blocked_worker():
    if os.fork() == 0:
        open_shard()


def open_shard():
    os.open(os.environ["SHARD"], os.O_RDONLY)


def download():
    server = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(server.getsockname(), timeout=600)
    print(server.getsockname()[1], flush=True)
    client.recv(1)


def ready():
    print("ready", flush=True)


def spin():
    while True:
        pass


def train():
    """Makes progress, at little cost."""
    while True:
        print("step", flush=True)
        time.sleep(0.05)


def idle():
    time.sleep(600)


if __name__ == "__main__":
    for step in sys.argv[1:]:
        globals()[step]()
