"""Spreads blocks over this machine's cores."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from typing import Any

import loky

from rlcli.errors import RunError
from rlcli.runner.entries import Entry, Outcome, Wanted
from rlcli.runner.experiment import Launcher, Pool, Report
from rlcli.runner.training import start_learner, train_block

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Local(Launcher):
    """This machine's cores: threads for compiled loops, processes for the rest."""

    def open(self, workers: int | None, needs_gpu: bool) -> AbstractContextManager[Pool]:
        return closing(LocalPool(granted_workers(workers)))


def granted_workers(workers: int | None) -> int:
    cores: int = loky.cpu_count()
    return min(workers or cores, cores)


class LocalPool:
    """Workers start when first needed, and last until `close`."""

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._threads = ThreadPoolExecutor(workers)
        self._closing = threading.Event()
        self._processes: Any = None
        self._started = 0
        self._reports: Any = None

    def run(self, blocks: list[list[Entry]], wanted: Wanted, report: Report) -> list[list[Outcome]]:
        experiments = [block[0].experiment for block in blocks]
        # One GPU is busy enough with one block, so CUDA blocks take turns in this process.
        if min(self._workers, len(blocks)) <= 1 or any(e.device != "cpu" for e in experiments):
            return [train_block(block, wanted, report) for block in blocks]
        if any(e.agent.uses_device or e.frozen or not e.game.is_compiled for e in experiments):
            return self._in_processes(blocks, wanted, report)
        return self._in_threads(blocks, wanted, report)

    def close(self) -> None:
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)
        self._stop_processes()

    def _stop_processes(self) -> None:
        if self._processes:
            self._processes.shutdown(kill_workers=True)

    def _in_threads(
        self, blocks: list[list[Entry]], wanted: Wanted, report: Report
    ) -> list[list[Outcome]]:
        def report_or_stop(steps: int) -> None:
            if self._closing.is_set():
                raise KeyboardInterrupt
            report(steps)

        futures = [self._threads.submit(train_block, b, wanted, report_or_stop) for b in blocks]
        return list(_results(futures, lambda: None))

    def _in_processes(
        self, blocks: list[list[Entry]], wanted: Wanted, report: Report
    ) -> list[list[Outcome]]:
        if self._started < min(self._workers, len(blocks)):
            self._stop_processes()
            self._started = min(self._workers, len(blocks))
            start_learner(blocks[0][:1])  # compile once, here, and not in every worker
            self._reports = loky.backend.get_context().Queue()
            self._processes = loky.ProcessPoolExecutor(
                self._started,
                initializer=_join_parent,
                initargs=(self._reports, os.getpid()),
            )

        def relay() -> None:
            while not self._reports.empty():
                report(self._reports.get())

        try:
            futures = [self._processes.submit(_train_in_worker, block, wanted) for block in blocks]
            return list(_results(futures, relay))
        except BrokenExecutor as error:
            raise RunError(
                "A worker process died, perhaps for lack of memory. Try fewer workers."
            ) from error


def _results(futures: list[Future[Any]], meanwhile: Callable[[], None]) -> Iterator[Any]:
    for future in futures:
        while wait([future], POLL_SECONDS, FIRST_EXCEPTION).not_done:
            meanwhile()
        yield future.result()
    meanwhile()


_to_parent: Any = None


def _join_parent(reports: Any, parent: int) -> None:
    """In a new worker: leave Ctrl-C to the parent, and end when the parent does."""
    global _to_parent
    _to_parent = reports
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _train_in_worker(block: list[Entry], wanted: Wanted) -> list[Outcome]:
    return train_block(block, wanted, _to_parent.put)
