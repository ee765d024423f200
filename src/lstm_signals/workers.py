"""Spreading tasks over this machine's cores, or over a Dask cluster.

A task is a function with its arguments bound. It carries all that it needs and returns all that it makes,
so workers share no disk, and its result does not depend on where it ran.
"""

import contextlib
import logging
import operator
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from typing import Any

from .child import REUSE_MEMORY, begin_as_child
from .errors import IN_COMMAND, DownloadError, InputError, LSTMSignalsError, UserCodeError
from .progress import Progress, unreported
from .settings import Settings

CONNECT_SECONDS = 5
FIRST_WORKER_SECONDS = 20


class Workers:
    """Runs tasks on an executor or, without one, in this process."""

    def __init__(self, executor: Executor | None = None) -> None:
        self._executor = executor

    def run[Key, Value](
        self, tasks: Mapping[Key, Callable[[], Value]]
    ) -> Iterator[tuple[Key, Value | LSTMSignalsError]]:
        """Each task's key with its result, or with the fault in its prices or settings, once it is ready.

        Any other error is not one task's own, so it is raised. An executor begins at once; this process runs
        each task when its result is asked for.
        """
        if self._executor is None:
            return ((key, _checked(_attempt(task))) for key, task in tasks.items())
        with _unless_lost():
            keys = {
                self._executor.submit(_attempt, task, IN_COMMAND.get()): key for key, task in tasks.items()
            }
        return ((key, _checked(outcome)) for key, outcome in _arrivals(keys))

    def collect[Key, Value](
        self,
        tasks: Mapping[Key, Callable[[], Value]],
        progress: Progress | None = None,
        on_arrival: Callable[[Key, Value], None] | None = None,
    ) -> tuple[dict[Key, Value], dict[Key, LSTMSignalsError]]:
        """All the results, in the order of `tasks`, and the faults."""
        results, failures, report = {}, {}, progress or unreported
        report(0, len(tasks))
        for done, (key, outcome) in enumerate(self.run(tasks), 1):
            if isinstance(outcome, LSTMSignalsError):
                failures[key] = outcome
            else:
                results[key] = outcome
                if on_arrival:
                    on_arrival(key, outcome)
            report(done, len(tasks))
        return {key: results[key] for key in tasks if key in results}, failures


def _arrivals[Key](keys: dict[Future[Any], Key]) -> Iterator[tuple[Key, Any]]:
    with _unless_lost():
        for future in as_completed(keys):
            yield keys.pop(future), future.result()  # popped, so that results do not pile up


def _checked(outcome: Any) -> Any:
    expected = isinstance(outcome, InputError | DownloadError) and not isinstance(outcome, UserCodeError)
    if isinstance(outcome, Exception) and not expected:
        raise outcome
    return outcome


@contextlib.contextmanager
def _unless_lost() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])
        raise LSTMSignalsError(
            f"The workers were lost ({cause}). If memory ran out, lower --workers; on a "
            "cluster, check the scheduler, and that each worker has this release of lstm-signals."
        ) from error


def succeeded[Value](outcome: Value | LSTMSignalsError) -> Value:
    if isinstance(outcome, LSTMSignalsError):
        raise outcome
    return outcome


@contextlib.contextmanager
def open_workers(settings: Settings, tasks: int) -> Iterator[Workers]:
    """The cluster at `settings.scheduler`, or else up to `settings.workers` processes, one for each task."""
    if settings.scheduler or (tasks > 1 and settings.workers != 1):
        place = _cluster(settings.scheduler) if settings.scheduler else _processes(settings.workers, tasks)
        with place as executor:
            yield Workers(executor)
    else:
        yield Workers()


@contextlib.contextmanager
def in_turn(aside: bool) -> Iterator[Callable[[Callable[[], None]], None]]:
    """Yields a function that runs a task: at once, or `aside` on a thread, as soon as the last is done."""
    if not aside:
        yield operator.call
        return
    with ThreadPoolExecutor(1) as thread:
        latest = thread.submit(lambda: None)

        def run(task: Callable[[], None]) -> None:
            nonlocal latest
            latest.result()
            latest = thread.submit(task)

        yield run
        latest.result()


def portable(settings: Settings) -> Settings:
    """Without the choice of workers, which changes no result and so belongs in no file."""
    return settings.replace(workers=None, scheduler=None)


def _attempt[Value](task: Callable[[], Value], in_command: bool | None = None) -> Value | Exception:
    if in_command is not None:
        IN_COMMAND.set(in_command)
    try:
        return task()
    except Exception as error:
        # As text, a traceback survives the trip from a worker, and keeps none of the task's arrays alive.
        error.add_note(f"In the task:\n{traceback.format_exc()}")
        return error.with_traceback(None)


@contextlib.contextmanager
def _processes(wanted: int | None, tasks: int) -> Iterator[Executor | None]:
    # Unlike the standard library's, loky's workers neither fork nor run the user's script again.
    import loky

    cores = loky.cpu_count()
    if (count := min(wanted or cores, tasks)) == 1:
        yield None
        return
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(max(1, cores // count)))
    unlimited = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}  # or it would warn that a large portfolio is a leak
    executor = loky.ProcessPoolExecutor(
        count, initializer=begin_as_child, env=threads | unlimited | REUSE_MEMORY
    )
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install distributed.") from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise InputError(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` printed."
        ) from None
    # Dask would warn that tasks carry their bars, and log a traceback beside our own error.
    with (
        dask.config.set({"distributed.admin.large-graph-warning-threshold": "9GB"}),
        distributed.utils.silence_logging_cmgr(logging.CRITICAL),
        contextlib.closing(client),
    ):
        try:
            client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"The scheduler has no workers. Start one: dask worker {address}") from None
        yield client.get_executor(pure=False)
