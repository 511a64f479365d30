"""How much memory the children may take, where the system tells (Linux)."""

import mmap
import re
from pathlib import Path

_GROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SHARE = 0.85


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


def _read(path: str) -> str:
    try:
        return Path(path).read_text()
    except OSError:
        return ""
