"""Dividing samples into training, validation and test sets: stratified, repeatable, and by group."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from neuroev.data.dataset import Dataset, Fold, Listing, Sample, Splits
from neuroev.errors import InputError
from neuroev.sensors.draws import derive_key

# With few groups of unequal size, one order of dealing can miss the shares widely, so several are tried.
ORDERS_TRIED = 24
MOST_GROUPS_RETRIED = 500


def split(listing: Listing, data: Dataset) -> Splits:
    """Use the data set's own splits, and draw whichever it lacks. Test samples are in no fold."""
    _check_listing(listing)
    given = {name: [s for s in listing.samples if s.split == name] for name in ("validation", "test")}
    rest = [sample for sample in listing.samples if sample.split not in given]
    test, validation, validation_share = given["test"], given["validation"], data.validation_share
    if not test:
        if data.test_share + validation_share >= 1:
            raise InputError("data.validation_share and data.test_share leave nothing to train on. Lower them.")
        rest, test = _deal(rest, [1 - data.test_share, data.test_share], data.split_seed, least_in_first=2)
        validation_share /= 1 - data.test_share

    if data.folds > 1:
        groups = len(_groups(rest + validation))
        if data.folds > groups:
            raise InputError(
                f"data.folds is {data.folds}, but only {groups} samples, sessions or subjects are left to fold. "
                "Lower it."
            )
        parts = _deal(rest + validation, [1 / data.folds] * data.folds, data.split_seed)
        folds = [Fold([s for other in parts if other is not part for s in other], part) for part in parts]
    elif validation:
        folds = [Fold(rest, validation)]
    else:
        folds = [Fold(*_deal(rest, [1 - validation_share, validation_share], data.split_seed))]
    return Splits(folds, test)


def with_drawn_test(samples: Sequence[Sample], share: float, seed: int) -> list[Sample]:
    """The samples, with `share` of each class marked as the test split."""
    rest, test = _deal(samples, [1 - share, share], seed)
    return [*rest, *(replace(sample, split="test") for sample in test)]


def check_trainable(splits: Splits, classes: Sequence[str]) -> None:
    for fold in splits.folds:
        if missing := set(range(len(classes))) - {sample.label for sample in fold.train}:
            raise InputError(f"The class '{classes[min(missing)]}' has no samples left to train on. Add more of it.")


def _groups(samples: Sequence[Sample]) -> dict[tuple[str, str], list[Sample]]:
    groups = defaultdict(list)
    for sample in samples:
        groups[("sample", sample.id) if sample.group is None else ("group", sample.group)].append(sample)
    return groups


def _deal(samples: Sequence[Sample], shares: Sequence[float], seed: int, least_in_first: int = 1) -> list[list[Sample]]:
    """Hand out whole groups. The first part should get `least_in_first` groups of each class, and the others one."""
    groups, class_sizes = _groups(samples), Counter(sample.label for sample in samples)
    contents = {name: Counter(sample.label for sample in group) for name, group in groups.items()}

    def dealt(attempt: int) -> list[list[tuple[str, str]]]:
        parts: list[list[tuple[str, str]]] = [[] for _ in shares]
        held = [dict.fromkeys(class_sizes, 0) for _ in shares]
        totals = [0] * len(shares)
        for name in sorted(groups, key=lambda name: derive_key("split", seed, attempt, *name)):
            counts = contents[name].items()
            fullness = [
                round(sum(part[label] * count / class_sizes[label] for label, count in counts) / share, 9)
                for part, share in zip(held, shares, strict=True)
            ]
            # The part furthest below its share of the group's classes. Training has the first pick of a class, and
            # other ties go to the emptiest part, or every class's remainder would land in the same one.
            index = min(range(len(shares)), key=lambda i: (fullness[i], totals[i] / shares[i])) if fullness[0] else 0
            parts[index].append(name)
            for label, count in counts:
                held[index][label] += count
                totals[index] += count
        return parts

    def misfit(parts: list[list[tuple[str, str]]]) -> tuple[int, int, float]:
        starved, error = 0, 0.0
        for names, share, least in zip(parts, shares, [least_in_first] + [1] * len(shares), strict=False):
            for label, size in class_sizes.items():
                counts = [contents[name][label] for name in names if label in contents[name]]
                starved += len(counts) < least
                error += (sum(counts) / size - share) ** 2
        return sum(not names for names in parts), starved, round(error, 9)

    is_lumpy = len(groups) < len(samples) and len(groups) <= MOST_GROUPS_RETRIED
    best = min(map(dealt, range(ORDERS_TRIED)), key=misfit) if is_lumpy else dealt(0)
    return [sorted((s for name in names for s in groups[name]), key=lambda sample: sample.id) for names in best]


def _check_listing(listing: Listing) -> None:
    if len(listing.classes) < 2:
        raise InputError(f"A classifier needs at least two classes, but the data has {list(listing.classes)}.")
    seen: set[str] = set()
    split_of_group: dict[str, str] = {}
    for sample in listing.samples:
        if sample.id in seen:
            raise InputError(f"The sample '{sample.id}' is listed twice. Give each sample its own id.")
        if not 0 <= sample.label < len(listing.classes):
            raise InputError(f"The sample '{sample.id}' has label {sample.label}, which is none of the classes.")
        seen.add(sample.id)
        name = sample.split or "train"
        if sample.group is not None and split_of_group.setdefault(sample.group, name) != name:
            raise InputError(
                f"'{sample.group}' has samples in both the {split_of_group[sample.group]} and {name} splits, "
                "which would inflate the scores. Keep each session or subject in one split."
            )
    if empty := set(range(len(listing.classes))) - {sample.label for sample in listing.samples}:
        raise InputError(f"The class '{listing.classes[min(empty)]}' has no samples. Add some, or remove it.")
