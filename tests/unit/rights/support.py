"""Files of several users. Their ids have no accounts, as in a container."""

import os

from ansible_collections.gpuops.triage.plugins.module_utils import deadline

OWNER, OTHER, OPERATOR = 54001, 54002, 54003
SECRET = "CUDA error: uncorrectable ECC error encountered in a private file\n"


def folder(path, uid=0, mode=0o755):
    path.mkdir()
    return _give(path, uid, mode)


def file(path, uid=0, mode=0o600, text=SECRET):
    path.write_text(text)
    return _give(path, uid, mode)


def link(path, target, uid=OWNER):
    path.symlink_to(target)
    os.lchown(path, uid, uid)
    return path


def _give(path, uid, mode):
    os.chown(path, uid, uid)
    path.chmod(mode)
    return path


def run_as(uid, function):
    def in_child():
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
        return function()

    return deadline.call(in_child, 60)
