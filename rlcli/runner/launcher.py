"""Spreads seeds over this machine's cores."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import loky
import psutil

from rlcli.agents.tabular import Tabular
from rlcli.errors import RunError, StorageError
from rlcli.runner import stop_signal
from rlcli.runner.entries import News, Wanted
from rlcli.runner.experiment import Experiment, Launcher
from rlcli.runner.snapshots import Snapshot
from rlcli.runner.training import Pool, Report, Task, start_learner
from rlcli.runs.hold import HOLD, Hold
from rlcli.safe_path import end_safe_path, safe_path

POLL_SECONDS = 0.1
TASKS_PER_WORKER = 4
"""Sent ahead: enough to keep a worker busy, and few enough that their results fit in memory."""
THREADED_STEPS, USUAL_EPISODE = 10_000, 20
"""With fewer steps between pauses, threads lose more in passing Python's lock than they gain."""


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

    saves_state = True

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._threads, self._processes = _Threads(workers), _Processes()

    def run(
        self,
        experiments: Sequence[Experiment],
        tasks: Iterable[Task],
        report: Report,
        finish: Callable[[Snapshot], None],
    ) -> None:
        workers, rest = min(self._workers, len(experiments)), iter(tasks)
        first = next(rest)
        unsent = chain([first], rest)
        holds_lock = any(
            e.agent.uses_torch(e.game, e.device) or e.frozen or not e.game.is_compiled
            for e in experiments
        )
        is_brief = not holds_lock and _steps_per_pause(experiments, first.wanted) < THREADED_STEPS
        # One GPU is busy enough with one seed, so its seeds take turns in this process.
        if workers <= 1 or is_brief or any(e.device != "cpu" for e in experiments):
            for task in unsent:
                finish(task.run(report))
                stop_signal.check()
        elif holds_lock:
            self._processes.start(workers, first)
            try:
                _spread(self._processes, workers, unsent, report, finish)
            except BrokenExecutor as error:
                raise RunError(
                    "A worker process died, perhaps for lack of memory. Try fewer workers."
                ) from error
        else:
            _spread(self._threads, workers, unsent, report, finish)

    def close(self) -> None:
        self._threads.close()
        self._processes.close()


def _steps_per_pause(experiments: Sequence[Experiment], wanted: Wanted) -> float:
    """Roughly how long compiled code runs between two returns to Python, in a table's steps."""
    steps = pauses = 0
    for each in experiments:
        run, scoring = each.run, each.evaluation
        has_rows = Wanted.CURVE in wanted and scoring.every
        rows = (run.episodes or run.limit) // scoring.every if has_rows else 0
        episodes = (scoring.episodes or 0) + rows * scoring.curve_episodes
        steps += run.limit * each.agent.step_effort // Tabular.step_effort
        steps += episodes * min(each.game.horizon, USUAL_EPISODE)
        pauses += 1 + rows
    return steps / pauses


def _spread(
    crew: "_Threads | _Processes",
    workers: int,
    unsent: Iterator[Task],
    report: Report,
    finish: Callable[[Snapshot], None],
) -> None:
    """Whatever ends this early, each seed under way is first given the time to save itself."""
    sent: dict[Future[Snapshot], int] = {}
    with stop_signal.deferred():
        try:
            while True:
                for task in islice(unsent, TASKS_PER_WORKER * workers - len(sent)):
                    sent[crew.submit(task, report)] = task.checkpointer.task
                if not sent:
                    break
                for future in wait(sent, POLL_SECONDS, FIRST_COMPLETED).done:
                    del sent[future]
                    finish(future.result())
                for news in (*crew.unreported(), News()):
                    report(news)
                stop_signal.check()
        except BaseException:
            for future in wait(crew.halt(sent)).done:
                if isinstance(error := future.exception(), StorageError):
                    raise error from None
                if error is None:
                    finish(future.result())
            raise


class _Threads:
    def __init__(self, workers: int) -> None:
        self._halted = threading.Event()
        self._executor = ThreadPoolExecutor(
            workers, initializer=stop_signal.obey, initargs=(self._halted.is_set,)
        )

    def submit(self, task: Task, report: Report) -> Future[Snapshot]:
        return self._executor.submit(copy_context().run, task.run, report)

    def unreported(self) -> Iterable[News]:
        return ()

    def halt(self, sent: dict[Future[Snapshot], int]) -> list[Future[Snapshot]]:
        """Ask all to stop, and give those that are worth waiting for."""
        self._halted.set()
        return [future for future in sent if not future.cancel()]

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)


class _Processes:
    def __init__(self) -> None:
        self._workers = 0
        self._executor: Any = None
        self._training: set[int] = set()

    def start(self, workers: int, first: Task) -> None:
        self._training.clear()
        if self._workers < workers:
            self.close()
            start_learner(first.entry)  # compile once, here, and not in every worker
            context, self._workers = loky.backend.get_context(), workers
            with safe_path() as setting:  # the first queue starts a process that tracks it
                self._reports, self._halted = context.Queue(), context.Event()
                self._executor = loky.ProcessPoolExecutor(
                    workers,
                    initializer=_join_parent,
                    initargs=(self._reports, self._halted, os.getpid()),
                    env=setting,  # for a worker that loky replaces later
                )

    def submit(self, task: Task, report: Report) -> Future[Snapshot]:
        with _signals_blocked(), safe_path():
            future: Future[Snapshot] = self._executor.submit(_train_in_worker, task, HOLD.get())
        return future

    def unreported(self) -> Iterator[News]:
        while not self._reports.empty():
            news = self._reports.get()
            self._training.add(news.task)
            yield news

    def halt(self, sent: dict[Future[Snapshot], int]) -> list[Future[Snapshot]]:
        """A worker that is still loading has nothing to save."""
        self._halted.set()
        return [future for future, task in sent.items() if task in self._training]

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """A worker inherits the mask, which covers it until it is ready to ignore the signals."""
    if os.name != "posix":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, stop_signal.SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


_to_parent: Any = None


def _join_parent(reports: Any, halted: Any, parent: int) -> None:
    """In a new worker: leave Ctrl-C and SIGTERM to the parent, and end when the parent does."""
    global _to_parent
    _to_parent = reports
    end_safe_path()
    stop_signal.obey(halted.is_set)
    for number in stop_signal.SIGNALS:
        signal.signal(number, signal.SIG_IGN)

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _train_in_worker(task: Task, hold: Hold | None) -> Snapshot:
    HOLD.set(hold)
    return task.run(_to_parent.put)
