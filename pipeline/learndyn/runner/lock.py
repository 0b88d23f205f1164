"""The lock that keeps a second run away from a sweep's records."""

from pathlib import Path

import filelock

from learndyn.model.exceptions import RunError
from learndyn.sweep.files import storage_error

Lock = filelock.BaseFileLock


def take_lock(state: Path, name: str) -> Lock:
    """Lock a sweep's records. The system frees the lock when its holder ends, however that happens."""
    lock = filelock.FileLock(state / "lock", thread_local=False)
    try:
        state.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=1)  # `learndyn status` may be holding it for an instant
    except filelock.Timeout:
        raise RunError(f"another run is working on {name}. Wait for it to end, or choose another --out.") from None
    except OSError as error:
        raise storage_error(state, error) from None
    return lock


def is_locked(state: Path) -> bool:
    """Whether a run holds the lock on these records."""
    if not state.exists():
        return False
    try:
        with filelock.FileLock(state / "lock", timeout=0):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # someone else's folder
        return False
