"""Workers that are threads of this process, for jobs that are shorter than a process's start."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager

import joblib
from threadpoolctl import threadpool_limits

from ccsn_eos_kedro.compute.workers import Workers


class ThreadWorkers(Workers):
    """`Workers` with the same cache and results. They suit jobs that mostly release the GIL."""

    def _open_executor(self) -> AbstractContextManager[tuple[Executor, int]]:
        return super()._open_executor() if self.scheduler else _open_thread_executor(self.n_jobs)


@contextmanager
def _open_thread_executor(n_jobs: int) -> Iterator[tuple[Executor, int]]:
    executor = ThreadPoolExecutor(thread_count := joblib.effective_n_jobs(n_jobs))
    # As in a worker process, one BLAS thread for each job fixes the order of summation.
    with threadpool_limits(1):
        try:
            yield executor, thread_count
        finally:
            executor.shutdown(cancel_futures=True)
