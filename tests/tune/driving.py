"""Searches without Ray: the same coordinator, with its trials run here or made up."""

from neuroev.tune.coordinator import Coordinator
from neuroev.tune.ledger import Ledger
from neuroev.tune.store import open_store
from neuroev.tune.trials import Outcome


def drive(search, out, perform, finish=lambda coordinator: coordinator, at_once=1, most=None):
    """Run up to `most` trials, `at_once` at a time, and return what `finish` makes of the coordinator."""
    with open_store(out) as store:
        ledger = Ledger(store)
        ledger.claim_settings(search)
        coordinator, running, done = Coordinator(search, ledger), [], 0
        while not coordinator.is_done and done != most:
            while len(running) < at_once and (order := coordinator.next_order()):
                running.append(order)
            if running:
                order = running.pop(0)
                coordinator.end(order.number, perform(order))
                done += 1
        return finish(coordinator)


def scored(score, **figures):
    return Outcome(status="finished", score=score, figures=figures, effective_samples=200)
