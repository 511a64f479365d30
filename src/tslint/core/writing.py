"""Writing a file so that it ends up as either the old one or the new one."""

import errno
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

# The folder or the mount allows no new file, or a new one cannot be given what the old one has.
_NO_REPLACEMENT = (errno.EACCES, errno.EPERM, errno.EBUSY, errno.EROFS, errno.EINVAL, errno.ENOTSUP)


def write_whole(path: Path, data: bytes) -> None:
    """Only the contents change: links, mode, owner and extended attributes all stay.

    A file is replaced in one step where a new one can be just like it. Otherwise it is
    overwritten, and its old contents are put back if that fails.
    """
    path = Path(os.path.realpath(path))
    if not path.exists():
        _replace(path, data)
    elif not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    # Python can copy extended attributes and access lists on Linux alone.
    elif sys.platform != "linux" or path.stat().st_nlink > 1:
        _overwrite(path, data)
    else:
        try:
            _replace(path, data)
        except OSError as error:
            if error.errno not in _NO_REPLACEMENT:
                raise
            _overwrite(path, data)


def _replace(path: Path, data: bytes) -> None:
    draft = path.with_name(f".tslint-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if path.exists():
                _copy_metadata(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _copy_metadata(original: Path, draft: Path) -> None:
    status = original.stat()
    if sys.platform == "linux":
        os.chown(draft, status.st_uid, status.st_gid)
        for name in os.listxattr(original):
            os.setxattr(draft, name, os.getxattr(original, name))
    draft.chmod(stat.S_IMODE(status.st_mode))


def _overwrite(path: Path, data: bytes) -> None:
    """Cuts the file to length last, so that a full disk still has room for the old contents."""
    with path.open("r+b", buffering=0) as file:

        def fill(contents: bytes) -> None:
            file.seek(0)
            while contents:
                contents = contents[file.write(contents) :]
            os.fsync(file.fileno())
            file.truncate()

        old = file.readall()
        try:
            fill(data)
        except BaseException:
            file.truncate(len(old))
            fill(old)
            raise
