"""Runs blocking code in a thread, while the task that awaits it makes its calls and callbacks."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from waybill.client.cancelling import Cancelled, stop_signal

T = TypeVar("T")


class _Errand(NamedTuple):
    call: Callable[[], Any]
    outcome: Future[Any]


_hand_to_task: contextvars.ContextVar[Callable[[_Errand], object]]
_hand_to_task = contextvars.ContextVar("hand_to_task")


async def resolved(value: T | Awaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value


def on_task(function: Callable[..., Any]) -> Callable[..., Any]:
    """A blocking form of a plain or async function, for the code that `in_thread` runs."""

    def blocking(*arguments: Any) -> Any:
        errand = _Errand(lambda: function(*arguments), Future())
        _hand_to_task.get()(errand)
        return errand.outcome.result()

    return blocking


async def in_thread(work: Callable[[], T]) -> T:
    """When cancelled, it stops the work and waits for that: no file or draft changes afterwards.

    The thread is the work's own. In the loop's small pool, a few uploads would hold up all else.
    """
    loop, stop = asyncio.get_running_loop(), threading.Event()
    errands: asyncio.Queue[_Errand | None] = asyncio.Queue()
    outcome: Future[T] = Future()

    def hand_to_task(errand: _Errand | None) -> None:
        loop.call_soon_threadsafe(errands.put_nowait, errand)

    def run() -> None:
        stop_signal.set(stop)
        _hand_to_task.set(hand_to_task)
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        hand_to_task(None)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=[run], name="waybill", daemon=True).start()
    interruption: BaseException | None = None
    while True:
        try:
            if (errand := await errands.get()) is None:
                break
            if interruption:
                errand.outcome.set_exception(Cancelled())
            else:
                await _run(errand)
        except (asyncio.CancelledError, KeyboardInterrupt, SystemExit) as error:
            interruption = interruption or error
            stop.set()
    if interruption:
        raise interruption
    return outcome.result()


async def _run(errand: _Errand) -> None:
    try:
        errand.outcome.set_result(await resolved(errand.call()))
    except Exception as error:
        errand.outcome.set_exception(error)
    except BaseException:
        errand.outcome.set_exception(Cancelled())
        raise
