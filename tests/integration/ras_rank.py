"""A rank that hangs in a collective and plays NCCL's RAS port, where rank 1 is behind. For lab hosts."""

import json
import os
import threading
import time
from pathlib import Path

from ras_server import listen, serve

RANK, SIZE = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
WAITING = "import threading\ndef all_reduce():\n    lock = threading.Lock()\n    lock.acquire()\n    lock.acquire()"
exec(compile(WAITING, "/opt/site-packages/torch/distributed/distributed_c10d.py", "exec"), c10d := {})

Path(f"/shared/pid{RANK}").write_text(str(os.getpid()))
for step in range(1, 31):
    print(f"step {step} loss 0.5", flush=True)
    time.sleep(0.05)
pids = [int(Path(f"/shared/pid{rank}").read_text()) for rank in range(SIZE)]
ranks = [
    {"rank": rank, "host": "127.0.0.1", "pid": pid, "collective_counts": {"AllReduce": 31 - (rank == 1)}}
    for rank, pid in enumerate(pids)
]
Path(reply := f"/shared/reply{RANK}").write_text(
    json.dumps({"communicators": [{"hash": "0x1", "size": SIZE, "ranks": ranks}]})
)
threading.Thread(target=serve, args=(listen(28028), "json", reply, "/shared/asked"), daemon=True).start()
c10d["all_reduce"]()
