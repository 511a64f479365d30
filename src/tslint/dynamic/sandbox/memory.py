"""How much memory the children may take, where the system tells (Linux)."""

import ctypes
import mmap
import os
import re
from contextlib import suppress
from pathlib import Path

_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SHARE = 0.85
_GROWTH = 2**27
_released_at = 0


def budget() -> float:
    available = re.search(r"MemAvailable:\s+(\d+) kB", _read("/proc/meminfo"))
    limits = [int(text) for text in map(_read, _GROUP_LIMITS) if text.strip().isdigit()]
    if available:
        limits.append(int(available[1]) * 1024)
    return _SHARE * min(limits, default=float("inf"))


def used_by(pid: int) -> int:
    """Resident bytes, without those that a file backs."""
    fields = _read(f"/proc/{pid}/statm").split()
    return (int(fields[1]) - int(fields[2])) * mmap.PAGESIZE if fields else 0


def release() -> None:
    """Hands freed memory back to the system, once this process has grown by much since last time.

    glibc keeps the blocks that tensors leave, and those of one input seldom fit the next.
    """
    global _released_at
    if used_by(os.getpid()) > _released_at + _GROWTH:
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        _released_at = used_by(os.getpid())


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
