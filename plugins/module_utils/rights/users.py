"""Other users: who they are, and what they may read."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import pwd
import stat
import struct
from typing import Iterator, NamedTuple

# No account has this id, so it has only the rights that everyone has.
_NO_ID = 0xFFFFFFFD
_READ_BY_ALL = stat.S_IRGRP | stat.S_IROTH
# From linux/posix_acl_xattr.h and linux/posix_acl.h.
_ACL = "system.posix_acl_access"
_ACL_ENTRY = struct.Struct("<HHI")
_NAMED_USER, _OWNING_GROUP, _NAMED_GROUP = 0x02, 0x04, 0x08


class User(NamedTuple):
    uid: int
    member_of: int = _NO_ID  # for someone who is known only by a group

    @property
    def is_unknown(self) -> bool:
        return self.uid == _NO_ID

    def __str__(self) -> str:
        if self.is_unknown:
            return "an unknown user"
        account = _account(self.uid)
        return f"user {account.pw_name if account else self.uid}"


def user_called(name_or_id: str) -> User:
    if name_or_id.isdecimal():
        return User(int(name_or_id))
    try:
        return User(pwd.getpwnam(name_or_id).pw_uid)
    except KeyError:
        return User(_NO_ID)


def other_writers(folder: os.stat_result) -> frozenset[User]:
    """Whoever besides its owner can put a name into this folder."""
    if folder.st_mode & stat.S_IWOTH:
        return frozenset([User(_NO_ID)])
    return frozenset([User(_NO_ID, folder.st_gid)] if folder.st_mode & stat.S_IWGRP else [])


@contextlib.contextmanager
def acting_as(user: User) -> Iterator[None]:
    """This changes every thread's ids. The real id stays root's, so the user cannot signal or trace us."""
    own_group, own_groups, groups = os.getegid(), os.getgroups(), _groups(user)
    os.setgroups(groups)
    try:
        os.setegid(groups[0])
        os.seteuid(user.uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
        os.setgroups(own_groups)


def can_act_as(user: User) -> bool:
    return os.geteuid() == 0 and _root_can_act_as(user)


def permissions_allow(user: User, descriptor: int, status: os.stat_result, wanted: int) -> bool:
    """The kernel's rule for someone who is not the owner, for when it cannot be asked. `wanted` is such as os.R_OK."""
    group_bits, groups = status.st_mode >> 3, _groups(user)
    # With an access list, the mode's group bits are the most that any entry grants.
    entries = _access_list(descriptor) or [(_OWNING_GROUP, group_bits, 0)]
    granted = [bits for tag, bits, number in entries if tag == _NAMED_USER and number == user.uid] or [
        bits
        for tag, bits, number in entries
        if (tag == _OWNING_GROUP and status.st_gid in groups) or (tag == _NAMED_GROUP and number in groups)
    ]
    if granted:
        return any(bits & group_bits & wanted == wanted for bits in granted)
    return status.st_mode & wanted == wanted


def is_public(descriptor: int, status: os.stat_result) -> bool:
    """Whether anyone may read it. Only on a local disk does the mode tell; a server may have rules of its own."""
    on_disk = os.major(status.st_dev) != 0
    return on_disk and status.st_mode & _READ_BY_ALL == _READ_BY_ALL and not _access_list(descriptor)


def _access_list(descriptor: int) -> list[tuple[int, ...]]:
    try:
        try:
            packed = os.getxattr(descriptor, _ACL)
        except OSError as error:
            if error.errno != errno.EBADF:  # as for O_PATH
                raise
            packed = os.getxattr(f"/proc/self/fd/{descriptor}", _ACL)
        return list(_ACL_ENTRY.iter_unpack(packed[4:]))
    except (OSError, AttributeError):  # none, or not Linux
        return []


@functools.lru_cache(maxsize=None)
def _root_can_act_as(user: User) -> bool:
    """Root in a container may lack the capability, or the id."""
    with contextlib.suppress(OSError, OverflowError), acting_as(user):
        return True
    return False


@functools.lru_cache(maxsize=None)
def _groups(user: User) -> list[int]:
    """The primary group comes first. An id with no account, as from a container, is in no group."""
    account = None if user.is_unknown else _account(user.uid)
    return [account.pw_gid, *os.getgrouplist(account.pw_name, account.pw_gid)] if account else [user.member_of]


@functools.lru_cache(maxsize=None)
def _account(uid: int) -> pwd.struct_passwd | None:
    try:
        return pwd.getpwuid(uid)
    except KeyError:
        return None
