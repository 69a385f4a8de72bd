"""Gloo jobs that hang, or are healthy but quiet, with model-labelled answers. benchmarks.live_verdicts runs them.

hang_kinds.py rank KIND | spawn KIND | fork PLAN. A kind's function is what its odd rank does in place of a step.
"""

import ctypes
import json
import logging
import multiprocessing
import os
import queue
import select
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Action = Callable[[], Any]


@dataclass
class Kind:
    action: Action
    functions: tuple[str, ...] | None = None  # any of these is right; none for a rank that has gone; None if healthy
    ranks: int = 2
    odd_rank: int = 1
    shape: str = "ddp"  # or fsdp, all_reduce, pipeline, async_pipeline
    place: str = "step"  # or before_init, dataset, stream, collate, worker_init, backward
    step: int = 30
    log: str = "lines"  # or bar, chatter, buffered, silent
    launcher: str = "env"  # or torchrun, spawn
    pause: float = 0.1  # in each step


KINDS: dict[str, Kind] = {}


def hangs(*other_answers: str, gone: bool = False, **how: Any) -> Callable[[Action], Action]:
    def note(action: Action) -> Action:
        KINDS[action.__name__] = Kind(action, () if gone else (action.__name__, *other_answers), **how)
        return action

    return note


def healthy(**how: Any) -> Callable[[Action], Action]:
    def note(action: Action) -> Action:
        KINDS[action.__name__] = Kind(action, **how)
        return action

    return note


def in_thread(action: Action, daemon: bool = True) -> threading.Thread:
    thread = threading.Thread(target=action, daemon=daemon)
    thread.start()
    return thread


def compute(size: int = 200) -> None:
    torch.randn(size, size).square().sum()


def upload() -> None:
    near, far = socket.socketpair()
    near.sendall(bytes(1 << 24))


def watch_metrics() -> None:
    threading.Event().wait()


@hangs(odd_rank=0)
def dead_prefetcher() -> None:
    queue.Queue().get()


@hangs("upload", ranks=3, odd_rank=2)
def join_uploader() -> None:
    in_thread(upload).join()


@hangs(odd_rank=0, log="bar")
def mute_web_server() -> None:
    server = socket.create_server(("127.0.0.1", 0))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"http://127.0.0.1:{server.getsockname()[1]}/")


@hangs(shape="fsdp")
def locked_database() -> None:
    holder, waiter = (sqlite3.connect(f"{os.getpid()}.db", timeout=9999) for _ in range(2))
    holder.execute("begin exclusive")
    waiter.execute("begin exclusive")


@hangs(odd_rank=0, launcher="torchrun", shape="all_reduce")
def prompt() -> None:
    os.dup2(os.pipe()[0], 0)
    input("Overwrite the checkpoint? ")


@hangs(ranks=3)
def full_pipe() -> None:
    subprocess.Popen(["head", "-c", "9999999", "/dev/zero"], stdout=subprocess.PIPE).wait()


@hangs(log="chatter")
def logging_lock() -> None:
    handler = logging.StreamHandler()
    in_thread(lambda: (handler.acquire(), watch_metrics()))
    time.sleep(0.5)
    handler.handle(logging.makeLogRecord({"msg": "saved"}))


@hangs(ranks=3, odd_rank=0)
def missing_store_key() -> None:
    dist.distributed_c10d._get_default_store().get("never set")


@hangs(launcher="spawn", shape="all_reduce")
def lost_semaphore() -> None:
    multiprocessing.Semaphore(0).acquire()


@hangs()
def endless_retries() -> None:
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    while socket.socket().connect_ex(closed.getsockname()):
        print("the tracking server refused the connection, retrying", flush=True)
        time.sleep(2)


@hangs(ranks=3, shape="pipeline")
def middle_stage() -> None:
    threading.Barrier(2).wait()


@hangs(ranks=3, odd_rank=2, shape="async_pipeline")
def last_stage() -> None:
    with (ready := threading.Condition()):
        ready.wait_for(lambda: ready.wait(1))


@hangs(ranks=4, odd_rank=0, shape="async_pipeline", place="dataset")
def first_stage_loader() -> None:
    os.read(os.pipe()[0], 1)


@hangs(ranks=3, odd_rank=2, shape="fsdp", log="bar")
def idle_select() -> None:
    select.select([os.pipe()[0]], [], [])


@hangs(step=0)
def first_step() -> None:
    signal.pause()


@hangs(ranks=3, odd_rank=2, place="before_init")
def late_for_rendezvous() -> None:
    socket.create_server(("127.0.0.1", 0)).accept()


@hangs(gone=True, ranks=3, place="before_init")
def exits_before_rendezvous() -> None:
    os._exit(0)


@hangs("watch_metrics")
def exit_waits_for_thread() -> None:
    in_thread(watch_metrics, daemon=False)
    sys.exit(0)


@hangs(place="dataset", odd_rank=0)
def stopped_worker() -> None:
    os.kill(os.getpid(), signal.SIGSTOP)


@hangs(place="stream", ranks=3, log="chatter")
def dry_stream() -> None:
    near, far = multiprocessing.Pipe()
    near.recv()


@hangs(place="collate", log="bar")
def collate_in_c() -> None:
    ctypes.CDLL(None).pause()


@hangs(place="worker_init", odd_rank=0)
def worker_never_starts() -> None:
    multiprocessing.Event().wait()


@hangs()
def killed_pool_worker() -> None:
    multiprocessing.get_context("fork").Pool(1).map(os._exit, [1])


@hangs(ranks=3, odd_rank=0)
def lone_new_group() -> None:
    dist.new_group()


@hangs(place="backward", ranks=3)
def gradient_hook() -> None:
    queue.SimpleQueue().get()


@hangs(odd_rank=0)
def never_converges() -> None:
    os.nice(19)
    error = torch.tensor(float("nan"))
    while not error < 1e-6:
        error = error / 2


@hangs(log="buffered")
def unflushed_log() -> None:
    os.system("sleep 9999")


@hangs(ranks=3, shape="async_pipeline")
def lock_between_requests() -> None:
    with (lock := threading.Lock()), lock:
        pass


@healthy(odd_rank=0)
def long_evaluation() -> None:
    while True:
        compute(600)
        time.sleep(0.2)


@healthy(log="bar")
def tracing() -> None:
    os.nice(19)
    with open(threading.__file__) as module:
        source = module.read()
    while True:
        compile(source, "graph", "exec")


@healthy(odd_rank=0)
def builds_an_index() -> None:
    os.nice(19)
    index = []
    while True:
        index.append(str(sum(range(2000))))


@healthy(shape="fsdp")
def compiler_child() -> None:
    subprocess.run([sys.executable, "-c", "import time\nwhile True: sum(range(10**6)); time.sleep(0.2)"])


@healthy(odd_rank=0)
def checkpoint_in_thread() -> None:
    def write() -> None:
        while True:
            torch.save(torch.zeros(100_000), f"{os.getpid()}.pt")
            time.sleep(1)

    in_thread(write).join()


@healthy(odd_rank=0)
def download() -> None:
    near, far = socket.socketpair()
    sender = "import os, time\nwhile True: os.write(1, bytes(65536)); time.sleep(0.1)"
    subprocess.run(["setsid", "--fork", sys.executable, "-c", sender], stdout=far.fileno(), env={})
    while near.recv(65536):
        pass


@healthy(place="before_init")
def indexing_at_start() -> None:
    while True:
        with open(os.__file__, "rb") as shard:
            shard.read()
        time.sleep(0.1)


@healthy(place="dataset")
def refilling_shuffle_buffer() -> None:
    while True:
        with open(torch.__file__, "rb") as shard:
            shard.read()
        time.sleep(0.3)


@healthy()
def polls_a_converter() -> None:
    converter = subprocess.Popen(
        [
            sys.executable,
            "-c",
            "import os\nos.nice(19)\nwhile True: open('/dev/zero', 'rb').read(1 << 20); __import__('time').sleep(0.1)",
        ]
    )
    while converter.poll() is None:
        time.sleep(1)


@healthy(odd_rank=0)
def awaits_an_export() -> None:
    def export() -> None:
        while True:
            with open(f"{os.getpid()}.bin", "wb") as file:
                file.write(bytes(1 << 20))
            time.sleep(0.5)

    in_thread(export)
    threading.Event().wait()


@healthy(pause=25, step=1)
def slow_steps() -> None:
    pass


@healthy(log="buffered", pause=0.5)
def buffered_output() -> None:
    pass


@healthy(log="silent", shape="pipeline", ranks=3, pause=1)
def silent_pipeline() -> None:
    pass


def batches(kind: Kind, act: Callable[[str, int], None]) -> Any:
    class Samples(torch.utils.data.Dataset):
        def __len__(self) -> int:
            return 1 << 20

        def __getitem__(self, index: int) -> int:
            act("dataset", index)
            return index

    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self) -> Iterator[int]:
            for index in range(1 << 20):
                act("stream", index)
                yield index

    def collate(indices: list[int]) -> Any:
        act("collate", indices[0])
        return torch.randn(4, 16)

    return torch.utils.data.DataLoader(
        Stream() if kind.place == "stream" else Samples(),
        num_workers={"dataset": 2, "collate": 2, "stream": 1, "worker_init": 1}.get(kind.place, 0),
        collate_fn=collate,
        worker_init_fn=lambda _: act("worker_init", kind.step),
        multiprocessing_context="fork" if kind.place in ("dataset", "collate", "stream", "worker_init") else None,
    )


def pass_along(kind: Kind, rank: int, batch: Any) -> None:
    def receive(source: int) -> None:
        if kind.shape == "pipeline":
            dist.recv(batch, source)
        else:
            request = dist.irecv(batch, source)
            request.wait()

    if rank > 0:
        receive(rank - 1)
    if rank < kind.ranks - 1:
        dist.send(batch, rank + 1)
        receive(rank + 1)
    if rank > 0:
        dist.send(batch, rank - 1)


def report_memory() -> None:
    while True:
        print(f"{time.strftime('%F %T')} monitor: {time.process_time() * 7:.1f} GB in use", flush=True)
        time.sleep(2)


def show_progress(kind: Kind, step: int, loss: float) -> None:
    if kind.log == "bar":
        bar = f"{step // 100:3}%|#         | {step}/10000 [00:{step // 10:02}<16:40, 9.90it/s, loss={loss:.3f}]"
        print(f"\r{bar}", end="", file=sys.stderr, flush=True)
    elif kind.log != "silent":
        print(f"step {step} loss {loss:.4f}", flush=kind.log != "buffered")


def train(rank: int, name: str) -> None:
    import_torch()
    kind = KINDS[name]

    def act(place: str, step: int) -> None:
        if (place, step, rank) == (kind.place, kind.step, kind.odd_rank):
            kind.action()

    if kind.log == "chatter":
        in_thread(report_memory)
    act("before_init", kind.step)
    dist.init_process_group("gloo", rank=rank, world_size=kind.ranks)
    model = torch.nn.Linear(16, 16)
    if kind.shape == "ddp":
        model = torch.nn.parallel.DistributedDataParallel(model)
    elif kind.shape == "fsdp":
        torch.distributed.fsdp.fully_shard(model)
    for step, batch in enumerate(batches(kind, act)):
        act("step", step)
        if kind.shape.endswith("pipeline"):
            pass_along(kind, rank, batch)
        loss = model(batch).square().mean()
        loss.register_hook(lambda _, step=step: act("backward", step))
        loss.backward()
        if kind.shape == "all_reduce":
            dist.all_reduce(model.weight.grad)
        if rank == 0:
            show_progress(kind, step, loss.item())
        time.sleep(kind.pause)


def import_torch() -> None:
    """Not at the top, since the runner needs only the answers."""
    global torch, dist
    import torch
    import torch.distributed as dist


def fork_ranks(plan: list[dict[str, str]]) -> None:
    """Imports PyTorch once for all. Each of the plan's variables must already have a value that is long enough."""
    import_torch()
    __import__("torch._dynamo")
    __import__("torch.distributed.fsdp")
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_void_p
    for variables in plan:
        if os.fork() == 0:
            os.setsid()
            for name, value in variables.items():
                # /proc shows the memory that the process began with, which setenv leaves alone.
                ctypes.memmove(
                    getenv(name.encode()), value.encode().ljust(len(os.environ[name]), b"\0"), len(os.environ[name])
                )
            os.environ.update(variables)
            log = os.open(f"{variables['TRIAGE_JOB_ID']}.log", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.dup2(log, 1)
            os.dup2(log, 2)
            return train(int(variables["RANK"]), variables["TRIAGE_JOB_ID"])


if __name__ == "__main__":
    how, what = sys.argv[1:]
    if how == "fork":
        with open(what) as planned:
            fork_ranks(json.load(planned))
    elif how == "spawn":
        import_torch()
        torch.multiprocessing.spawn(train, (what,), KINDS[what].ranks)
    else:
        train(int(os.environ["RANK"]), what)
