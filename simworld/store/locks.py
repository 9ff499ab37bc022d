"""One process to a run. The system frees the lock of a process that dies, so a killed run can resume at once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from simworld.core.errors import InputError, RunStopped
from simworld.store.database import Database


@contextmanager
def holding(database: Database, run_id: str) -> Iterator[None]:
    path = database.path.with_name(f"{database.path.name}-{run_id}.lock")
    lock = FileLock(path, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"run {run_id} is going on in another process. Wait for it, or stop it first.") from None
    except OSError as error:
        raise RunStopped(f"cannot write beside {database.path}: {error.strerror}.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes it on release
            path.unlink()
        lock.release()
