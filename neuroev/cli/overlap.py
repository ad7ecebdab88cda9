"""Decoding and writing on threads of their own. What may take long stays on the main one, where Ctrl-C arrives."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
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
    with ThreadPoolExecutor(1) as pool:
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
