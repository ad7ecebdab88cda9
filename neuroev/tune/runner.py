"""`run`: one search, from its settings to its report."""

import importlib.util
import signal
import sys
import threading
from typing import Any, Self

from neuroev.errors import InputError
from neuroev.files import PathLike
from neuroev.tune import machine
from neuroev.tune.coordinator import Coordinator, OnChange
from neuroev.tune.ledger import Ledger
from neuroev.tune.nodes import check_reachable, fit
from neuroev.tune.preparing import inspect_node
from neuroev.tune.results import write_results, write_trials
from neuroev.tune.search import Search
from neuroev.tune.store import open_store

# As a shell reports a process that the signal ended.
EXIT_TERMINATED = 128 + signal.SIGTERM


def run(search: Search, out: PathLike, address: str | None = None, on_change: OnChange | None = None) -> dict[str, Any]:
    """Search in the folder or URI `out`, and return what its `result.json` holds.

    With no `address`, a private Ray is started and stopped again. A killed search carries on, and a finished one
    only writes its results anew. `on_change` gets all trials whenever one changes.
    """
    require_extra()
    settings = search.to_table()
    needs = settings["experiments"], settings["objective"]
    # Bad input surfaces here, before the folder is claimed. A cluster's nodes are asked once it is joined.
    seen = inspect_node(*needs) if address is None else None
    if address is not None:
        check_reachable(address)

    with open_store(out) as store, store.locked():
        ledger = Ledger(store)
        ledger.claim_settings(search)
        if seen is not None:
            ledger.claim_inputs(seen)
        coordinator = Coordinator(search, ledger, on_change)
        try:
            if not coordinator.is_done:
                _run_on_ray(coordinator, address, needs)
        finally:
            write_trials(search, ledger)
        return write_results(coordinator)


def require_extra() -> None:
    """Found without importing them, since Ray reads its settings when it is imported."""
    if missing := [name for name in ("ray", "optuna", "pyarrow", "rich") if importlib.util.find_spec(name) is None]:
        raise InputError(f"Searches need {', '.join(missing)}. Install the `tune` extra: pip install 'neuroev[tune]'.")


def _run_on_ray(coordinator: Coordinator, address: str | None, needs: tuple[Any, Any]) -> None:
    search, ledger = coordinator.search, coordinator.ledger
    with machine.environment(machine.ANYWHERE | (machine.LOOPBACK_ONLY if address is None else {})):
        from neuroev.tune import on_ray

        with _Signals() as signals, on_ray.private_ray() if address is None else on_ray.joined_ray(address):
            signals.take_sigterm()
            nodes = on_ray.live_nodes()
            wants_gpu = search.runs_models and any(each.train.device != "cpu" for each in search.experiments)
            resources = fit(search.resources, nodes, wants_gpu)
            if address is not None:
                able = [node for node in nodes if node.room_for(resources.cpus, resources.gpus or 0)]
                ledger.claim_inputs(on_ray.inspect_nodes(able, ledger.store.location, *needs))
                coordinator.restart()
            on_ray.run_trials(coordinator, resources)


class _Signals:
    """Ends the search on SIGTERM, and takes out the handlers that Ray and Tune put in and leave there."""

    def __enter__(self) -> Self:
        is_main = threading.current_thread() is threading.main_thread()
        self._before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGUSR1) if is_main}
        self._terminated = False
        return self

    def take_sigterm(self) -> None:
        """Call once Ray has put in its own handler."""
        if self._before:
            signal.signal(signal.SIGTERM, self._terminate)

    def _terminate(self, *_: object) -> None:
        # Every finished epoch has its checkpoint already, so all that is left to do is to unwind and stop Ray.
        self._terminated = True
        sys.exit(EXIT_TERMINATED)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler or signal.SIG_DFL)
        # An exit that interrupts one of Ray's calls comes out of it with another status.
        if self._terminated:
            sys.exit(EXIT_TERMINATED)
