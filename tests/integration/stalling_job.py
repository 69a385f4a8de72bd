"""A Gloo job with no Flight Recorder, whose last rank stalls: stalling_job.py [SECONDS of a checkpoint first]."""

import os
import sys
import time

import torch
import torch.distributed as dist


def train(steps):
    for step in steps:
        dist.all_reduce(torch.ones(8))
        print(f"step {step} loss 0.5", flush=True)
        time.sleep(0.05)


def save_checkpoint(seconds):
    give_up = time.monotonic() + seconds
    with open("/scratch/checkpoint", "wb", buffering=0) as checkpoint:
        while dist.get_rank() == 0 and time.monotonic() < give_up:
            checkpoint.write(bytes(1 << 16))
            time.sleep(0.1)
    dist.barrier()


def load_batch():
    os.mkfifo(path := f"/scratch/shard-{os.getpid()}")
    with open(path, "rb") as shard:
        return shard.read()


dist.init_process_group("gloo", rank=int(os.environ["RANK"]), world_size=int(os.environ["WORLD_SIZE"]))
train(range(20))
save_checkpoint(float(sys.argv[1]) if sys.argv[1:] else 0)
train(range(20, 40))
if dist.get_rank() == dist.get_world_size() - 1:
    load_batch()
train(range(40, 41))
