"""Which sub-folders of loose evidence are named after hosts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from ..model.hosts import name_pattern

_HOST_NAME = re.compile(r"[a-z][a-z0-9.-]*|(node|gpu|host)_\d+|\d+\.\d+\.\d+\.\d+", re.IGNORECASE)
_OTHER_NAME = re.compile(
    r"(local-?)?(ranks?|attempt|try|restart|steps?|epoch|iter|runs?|jobs?|exp|trial|task|stage|replica|version|v|tp|dp|pp"
    r"|fr|logs?|dumps?|traces?|prof|profiles?|profiler|plugins|tb|tensorboard|nccl|rccl|nsys|rocprof|slurm|torch|out"
    r"|outputs?|results?|data|evidence|shared|hosts|nodes|var|tmp|home|scratch|kernel|debug|old|new|latest|backup"
    r"|wandb|mlruns|lightning|multirun|seed|fold|split|shard|cycle|retry|requeue|(pre)?train|eval|test|before|after|checkpoints?|flight-?recorder)([.-].*|\d[\w.-]*)?",
    re.IGNORECASE,
)
# Runs that are compared are named after their models and settings, in series as hosts are.
_EXPERIMENT = re.compile(
    r"(?:^|[-_.])(?:llama|qwen|gpt|bert|resnet|vit|gemma|mistral|mixtral|phi|deepseek|olmo|t5|bs|batch|lr|seq|ctx|zero"
    r"|fp|bf|phase|round|part|config|cfg|model|sweep|ablation|baseline|sft|dpo|exp|run|test|try|incident|ticket|case)"
    r"[-_.]?\d|(?:^|[-_.])\d+(?:\.\d+)?[bmk](?:$|[-_.])|(?:^|[-_])\d+-?(?:gpu|node)s?(?![-_]?\d)|multi-?(?:gpu|node)",
    re.IGNORECASE,
)
_PLAINLY_A_HOST = re.compile(r"gpu|node|host|compute|[dh]gx|^(nid|cn|ip-)\d|^\d+\.\d", re.IGNORECASE)
_ENDS_LIKE_A_HOST = re.compile(r"(?<![a-z])(?:gpu|node|host|worker|compute)-?\d+(?:$|\.)", re.IGNORECASE)
_ENDS_IN_A_SIZE = re.compile(r"(?<!\d)(?:8|16|32|64|128|256|512|1024|2048|4096|8192)$")
_DEEPEST = 3


def split_hosts(relatives: Iterable[str]) -> dict[str, tuple[str | None, str]]:
    """For each path, its host if it has one, and the path without the host's folder."""
    paths = {relative: tuple(relative.split("/")) for relative in relatives}
    below: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for parts in paths.values():
        for depth, name in enumerate(parts[:-1][:_DEEPEST]):
            if _HOST_NAME.fullmatch(name) and not _OTHER_NAME.fullmatch(name):
                below[parts[:depth]].add(name)
    series = {folder for folder, names in below.items() if sum(map(_is_numbered, names)) > 1}
    above_hosts = {folder[:depth] for folder in series for depth in range(len(folder) + 1)}

    def is_host(folder: tuple[str, ...]) -> bool:
        name, alike = folder[-1], below[folder[:-1]]
        if name not in alike:
            return False
        if not _is_numbered(name):
            # A lone `llama` is a project, and `scripts` is no host among gpu01 and gpu02.
            return len(alike) > 1 and folder[:-1] not in above_hosts
        # A lone `llama3` is a project too, if it holds a series.
        return folder[:-1] in series or folder not in above_hosts or bool(_PLAINLY_A_HOST.search(name))

    def split(parts: tuple[str, ...]) -> tuple[str | None, str]:
        for depth in range(min(len(parts) - 1, _DEEPEST)):
            if is_host(parts[: depth + 1]):
                return parts[depth], "/".join(parts[:depth] + parts[depth + 1 :])
        return None, "/".join(parts)

    return {relative: split(parts) for relative, parts in paths.items()}


def is_plainly_a_host(name: str) -> bool:
    return bool(_HOST_NAME.fullmatch(name) and not _OTHER_NAME.fullmatch(name)) and not may_be_no_host(name, [])


def may_be_no_host(name: str, folders: Collection[str]) -> bool:
    """`alpha` or a lone `llama3` may as well be a project, so a line or a kernel log has to confirm it."""
    if _EXPERIMENT.search(name) and not _ENDS_LIKE_A_HOST.search(name):
        return True
    if _is_numbered(name) and _PLAINLY_A_HOST.search(name):
        return False
    series = [other for other in folders if name_pattern(other) == name_pattern(name)]
    return not _is_numbered(name) or len(series) < 2 or all(map(_ENDS_IN_A_SIZE.search, series))


def _is_numbered(name: str) -> bool:
    return any(map(str.isdigit, name.partition(".")[0]))
