"""The lasting record of a search: its settings, and a file for each trial.

Resuming reads these and nothing of Tune's own state, which is saved only now and then, and is a pickle.
"""

from collections.abc import Mapping
from typing import Any

from neuroev.errors import InputError
from neuroev.experiment.comparing import deciding_settings, describe_differences, keys_at_default, with_added_settings
from neuroev.experiment.folder import SEARCH, RunFolder
from neuroev.settings import Settings
from neuroev.tune.space import dotted
from neuroev.tune.store import Store
from neuroev.tune.trials import Trial

RECORDS = "records"
TRIALS = "trials"
SUITES = "suites"
# Wording and hardware change no plan, so a search may resume on another cluster.
FREE_KEYS = ("description", "resources", "retries")


class Ledger:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._folder = RunFolder(store.path)
        self._settings = self._folder.read_json(SEARCH) if store.pull(SEARCH).exists() else {}
        if not self._settings and not store.is_empty():
            raise InputError(f"{store.location} holds other files and no search. Choose another folder.")
        self.trials = [self._read(path.name) for path in store.pull(RECORDS).glob("[!.]*.json")]
        self.trials.sort(key=lambda trial: trial.number)
        if [trial.number for trial in self.trials] != list(range(1, len(self.trials) + 1)):
            raise InputError(f"{store.location}/{RECORDS} lacks some trials. Restore them, or choose another folder.")

    def claim_settings(self, search: Settings) -> None:
        """Store what decides the search. If the trials so far ran with other settings, refuse."""
        wanted = search.to_table()
        by_name = wanted | {"experiments": {table["name"]: table for table in wanted["experiments"]}}
        stored = self._settings.get("settings", by_name)
        stored = stored | {"experiments": list(stored["experiments"].values())}
        stored = with_added_settings(stored, wanted, set(keys_at_default(search)))
        self._claim("settings", by_name, describe_differences(_deciding(stored), _deciding(wanted)))

    def claim_inputs(self, seen: Mapping[str, Any]) -> None:
        """The same for the fingerprints of what the settings name."""
        self._claim("inputs", seen, describe_differences(dotted(self._settings.get("inputs", seen)), dotted(seen)))

    def _claim(self, part: str, wanted: Mapping[str, Any], differences: str) -> None:
        if differences:
            if any(trial.status not in ("failed", "nan") or trial.curve for trial in self.trials):
                raise InputError(
                    f"{self.store.location} holds a search with other {part} ({differences}). "
                    "Choose another folder, or delete this one."
                )
            # Nothing has worked, so the corrected command may have the folder.
            for name in (RECORDS, TRIALS, SUITES):
                self.store.delete(name)
            self.trials, self._settings = [], {"settings": self._settings["settings"]}
        self._settings[part] = wanted
        self.write_json(SEARCH, self._settings)

    def save(self, trial: Trial) -> None:
        """Add the next trial, or replace an earlier one."""
        self.write_json(f"{RECORDS}/{trial.number:04d}.json", trial.to_table())
        self.trials[trial.number - 1 : trial.number] = [trial]

    def write_json(self, name: str, table: Mapping[str, Any]) -> None:
        self._folder.write_json(name, table)
        self.store.push(name)

    def _read(self, name: str) -> Trial:
        table = self._folder.read_json(f"{RECORDS}/{name}")
        table.pop("format_version", None)
        return Trial.parse(table, f"{self.store.location}/{RECORDS}/{name}")


def _deciding(table: Mapping[str, Any]) -> dict[str, Any]:
    # A trial names its experiment by position, so their order counts.
    experiments = {str(base): deciding_settings(each) for base, each in enumerate(table["experiments"])}
    return dotted({key: value for key, value in table.items() if key not in FREE_KEYS} | {"experiments": experiments})
