"""The executors that run jobs: local processes and a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor
from contextlib import contextmanager, suppress
from pathlib import Path

import loky
import psutil

from ccsn_eos_kedro.errors import InputError

logger = logging.getLogger(__name__)

# One thread per job fixes the order of summation, so results do not depend on the number of cores.
_SINGLE_THREAD_ENV = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
# Otherwise glibc may release a neural network's scratch memory to the system after every batch.
_MALLOC_ENV = {"MALLOC_MMAP_THRESHOLD_": str(32 * 2**20), "MALLOC_TRIM_THRESHOLD_": str(64 * 2**20)}
# Otherwise loky treats importing TensorFlow as a memory leak, and restarts the worker.
_LEAK_LIMIT_ENV = {"LOKY_MAX_MEMORY_LEAK_SIZE": "2e9"}
_IDLE_TIMEOUT_S = 120
_CONNECT_TIMEOUT_S = 5
# More workers may join from the cluster's queue, so plan for at least this many threads.
_MIN_CLUSTER_SLOTS = 64
_RESUME_HINT = "Finished fits are cached, so the same command resumes the run."


@contextmanager
def open_local_executor(n_jobs: int) -> Iterator[tuple[Executor, int]]:
    """Yield a process pool and its size. The next call reuses the pool, unless this one fails."""
    process_count = n_jobs if n_jobs > 0 else max(loky.cpu_count() + 1 + n_jobs, 1)
    executor = loky.get_reusable_executor(
        process_count,
        timeout=_IDLE_TIMEOUT_S,
        env=_SINGLE_THREAD_ENV | _MALLOC_ENV | _LEAK_LIMIT_ENV,
        initializer=_initialize_worker,
        initargs=(os.getpid(), Path.cwd()),  # A new working directory restarts the workers.
    )
    try:
        yield executor, process_count
    except BrokenExecutor as error:
        raise InputError(
            f"A worker process failed. If memory ran out, lower compute.n_jobs. {_RESUME_HINT}\n"
            f"{error.__cause__ or error}"
        ) from error
    except BaseException:
        executor.shutdown(kill_workers=True)
        raise


def _initialize_worker(parent_pid: int, working_directory: Path) -> None:
    os.chdir(working_directory)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C the parent stops its workers.
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """Terminate this worker when its parent has been killed.

    The parent process is polled, because on Windows an orphan keeps its parent's PID.
    """
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent_pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)


@contextmanager
def open_dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """Yield a Dask cluster's executor, and the number of worker threads to plan for."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("compute.scheduler needs Dask. Run `pip install distributed`.") from error
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"compute.scheduler: no Dask scheduler at {address}. {error}") from error
    with client:
        thread_count = sum(client.nthreads().values())
        if not thread_count:
            logger.info("Waiting for workers to join %s", address)
        try:
            yield client.get_executor(pure=False), max(thread_count, _MIN_CLUSTER_SLOTS)
        except CancelledError as error:
            raise InputError(f"Lost the Dask scheduler at {address}. {_RESUME_HINT}") from error
