"""Reaching a Dask cluster, or starting one on this machine, for as long as some runs take."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from simworld.core.errors import InputError, missing_extra
from simworld.minds.venue import Venue
from simworld.minds.workers import Workers

Cluster = Any  # a number of local workers, a scheduler's address, a `distributed.Client`, or None
MAX_WORKERS = 256
_THREADS = 32  # most of them only wait for a server


@contextmanager
def venue_for(workers: Cluster) -> Iterator[Venue]:
    if workers is None or isinstance(workers, Venue):
        yield workers or Venue()
        return
    try:
        import distributed
    except ImportError:
        raise missing_extra("workers need", "dask", "distributed") from None
    with ExitStack() as stack:
        if not isinstance(workers, distributed.Client):
            target = workers if isinstance(workers, str) else stack.enter_context(_local(workers))
            try:
                workers = stack.enter_context(distributed.Client(target, timeout=10, set_as_default=False))
            except (OSError, ValueError) as error:
                raise InputError(f"no Dask scheduler answers at {target} ({error}). Check the address.") from None
            if not isinstance(target, str):  # Ctrl-C reaches them too, and each would print a traceback
                workers.run(_ignore_ctrl_c)
        venue = Workers(workers)
        try:
            yield venue
        finally:
            venue.stopped = True


def _ignore_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def _local(count: Any) -> Iterator[Any]:
    import dask
    from distributed import LocalCluster

    if not isinstance(count, int) or not 1 <= count <= MAX_WORKERS:
        raise InputError(f"`workers` is a number from 1 to {MAX_WORKERS} or a scheduler's address, not {count!r}.")
    cores = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), max((os.cpu_count() or 1) // count, 1))
    before = dict(os.environ)
    quiet = {"dashboard_address": None, "silence_logs": logging.CRITICAL, "memory_limit": 0}
    try:
        with (
            dask.config.set({f"distributed.nanny.pre-spawn-environ.{name}": each for name, each in cores.items()}),
            LocalCluster(
                n_workers=count,
                threads_per_worker=_THREADS,
                host="127.0.0.1",
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                **quiet,
            ) as cluster,
        ):
            yield cluster
    finally:  # Dask sets its workers' variables in this process, and leaves them
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
