"""Decoding and writing on threads of their own. What may take long stays on the main one, where Ctrl-C arrives."""

import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue

from neuroev.events import Events

CHUNKS_AHEAD = 4


def read_ahead(chunks: Iterator[Events]) -> Generator[Events, None, None]:
    """`chunks`, each decoded on a second thread while the one before it is in use. Close it before its source."""
    # Reaching the start of a window may take minutes.
    chunk = next(chunks, None)
    with ThreadPoolExecutor(1) as pool:
        while chunk is not None:
            coming = pool.submit(next, chunks, None)
            yield chunk
            chunk = coming.result()


def overlapped(write: Callable[[Iterator[Events]], int], chunks: Iterable[Events]) -> int:
    """`write(chunks)`, with `write` on a second thread. The chunks are made on this one."""
    # Whatever ends the chunks follows them, so that `write` meets errors in order and cleans up after them.
    made: SimpleQueue[Events | BaseException] = SimpleQueue()
    wanted = threading.Semaphore(0)

    def taken() -> Iterator[Events]:
        # Nothing is made until `write` has checked its arguments.
        wanted.release(CHUNKS_AHEAD)
        while isinstance(item := made.get(), Events):
            wanted.release()
            yield item
        if not isinstance(item, StopIteration):
            raise item

    source = iter(chunks)
    with _telling_of_ctrl_c(made.put), ThreadPoolExecutor(1) as pool:
        try:
            written = pool.submit(write, taken())
            written.add_done_callback(lambda _: wanted.release())
            while wanted.acquire() and not written.done():
                made.put(next(source))
        except BaseException as ending:
            made.put(ending)
            if not isinstance(ending, Exception):
                raise
    return written.result()


@contextmanager
def _telling_of_ctrl_c(tell: Callable[[KeyboardInterrupt], None]) -> Iterator[None]:
    """The first Ctrl-C is told, and only a second raised. numba may lose one raised as a kernel returns, or crash."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tell(KeyboardInterrupt())

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
