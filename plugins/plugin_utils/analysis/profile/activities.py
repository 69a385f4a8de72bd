"""What an event means, from its category and name."""

from __future__ import annotations

import re
from enum import IntEnum

MAX_NAMES = 20_000
MAX_NAME_CHARACTERS = 8 << 20

_COLLECTIVE_KERNEL = re.compile(r"(?:void )?(?:[nr]ccl|msccl)\w{0,64}[Kk]ernel")
_COPY_KERNEL = re.compile(r"Memcpy|Memset|dma|__amd_rocclr_(?:copy|fill)Buffer")
_STEP = re.compile(r"ProfilerStep#\d{1,15}")
_OTHER_CATEGORIES = ("python_function", "user_annotation", "cuda_runtime", "cuda_driver", "ac2g", "fwdbwd")
_HOST_COLLECTIVES = ("gloo:", "mpi:")
_COLLECTIVE_CALLS = ("nccl:", "c10d::", "_c10d_functional::", "c10d_functional::", "record_param_comms")


class EventRole(IntEnum):
    OTHER = 0
    GPU_COMPUTE = 1
    GPU_COMMUNICATION = 2
    GPU_MEMORY = 3
    CPU_COMPUTE = 4
    CPU_COMMUNICATION = 5
    COLLECTIVE_CALL = 6  # Only queues the work, so its duration says nothing about waiting.
    STEP = 7
    GPU_STEP = 8
    ALLOCATION = 9


def role_of(category: str, name: str) -> EventRole:
    category = category.lower()
    if category == "kernel":
        if _COLLECTIVE_KERNEL.match(name):
            return EventRole.GPU_COMMUNICATION
        return EventRole.GPU_MEMORY if _COPY_KERNEL.match(name) else EventRole.GPU_COMPUTE
    if category in ("gpu_memcpy", "gpu_memset", "memcpy", "memset"):
        return EventRole.GPU_MEMORY
    if category == "gpu_user_annotation":
        return EventRole.GPU_STEP if _STEP.fullmatch(name) else EventRole.OTHER
    if category in ("user_annotation", "cpu_op", "operator"):
        if _STEP.fullmatch(name):
            return EventRole.STEP
        if name.startswith(_HOST_COLLECTIVES):
            return EventRole.CPU_COMMUNICATION
        if name.startswith(_COLLECTIVE_CALLS):
            return EventRole.COLLECTIVE_CALL
        return EventRole.OTHER if category == "user_annotation" else EventRole.CPU_COMPUTE
    return EventRole.ALLOCATION if name == "[memory]" and category in ("", "cpu_instant_event") else EventRole.OTHER


class Activities(dict[tuple[str | None, str | None], int]):
    """Numbers each (category, name). Past the limits, new names share their role's own number."""

    def __init__(self) -> None:
        self.roles = bytearray(EventRole)
        self.names = ["(other names)"] * len(EventRole)
        self.from_pytorch = False
        self._characters = 0

    def __missing__(self, key: tuple[str | None, str | None]) -> int:
        category, name = key[0] or "", key[1] or ""
        role = role_of(category, name)
        self.from_pytorch |= role is not EventRole.OTHER or category in _OTHER_CATEGORIES
        if len(self) >= MAX_NAMES or self._characters >= MAX_NAME_CHARACTERS:
            return role
        self._characters += len(category) + len(name)
        self[key] = number = len(self.names)
        self.roles.append(role)
        self.names.append(name)
        return number
