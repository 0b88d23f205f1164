"""The lock that keeps a second run away from a sweep's records.

It is `flock`, which the system frees however its holder ends. Some network file systems have none. There it is a lease:
a file that its holder keeps renewing, and that a run on any node may take over once the renewals stop.
"""

import errno
import time
from contextlib import suppress
from pathlib import Path

import filelock

from learndyn.exceptions import RunError
from learndyn.storage.files import storage_error

Lock = filelock.BaseFileLock

LEASE_SECONDS = 30.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def _flock(state: Path) -> Lock:
    return filelock.FileLock(state / "lock", thread_local=False, fallback_to_soft=False)


def _acquire(state: Path) -> Lock:
    try:
        lock = _flock(state)
        lock.acquire(timeout=1)  # `learndyn status` may be holding it for an instant
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        lock = filelock.SoftFileLease(state / "lease", lease_duration=LEASE_SECONDS, thread_local=False)
        lock.acquire(timeout=LEASE_SECONDS + 5, poll_interval=0.5)
    return lock


def take_lock(state: Path, name: str) -> Lock:
    """Lock a sweep's records. RunError if another run has them."""
    try:
        state.mkdir(parents=True, exist_ok=True)
        return _acquire(state)
    except filelock.Timeout:
        raise RunError(
            f"another run is working on {name}. Wait for it to end, or choose another output folder."
        ) from None
    except OSError as error:
        raise storage_error(state, error) from None


def is_locked(state: Path) -> bool:
    """Whether a run holds the lock on these records."""
    if not state.exists():
        return False
    with suppress(OSError):
        if time.time() - (state / "lease").stat().st_mtime < LEASE_SECONDS:
            return True
    try:
        with _flock(state).acquire(timeout=0):
            return False
    except OSError as error:  # otherwise someone else's folder, or no flock
        return isinstance(error, filelock.Timeout)
