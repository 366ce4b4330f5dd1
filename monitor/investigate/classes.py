"""A class that a question names, and what always guessing the commonest one would score."""

from monitor.config.values import suggest, term
from monitor.errors import UsageError
from monitor.evaluate.counts import Floats
from monitor.evaluate.listing import class_averages
from monitor.evaluate.tallies import Ints, Tallies, TallySource


def class_place(tallied: TallySource, name: str | None) -> int | None:
    if name is None:
        return None
    if not tallied.model.classes:
        raise UsageError(f"{tallied.name} has no `classes`. Leave out the class.")
    if term(name) not in tallied.model.label_codes:
        raise UsageError(f"{tallied.name} has no class '{name}'. {suggest(name, tallied.model.classes)}")
    return tallied.model.label_codes[term(name)]


def baseline(tallied: TallySource, tallies: Tallies, bins: Ints, size: int, class_: int | None) -> Floats:
    """For each bin, the accuracy of always guessing the commonest class."""
    if class_ is not None or not tallied.model.classes:
        return tallied.count(tallies, bins, size, None, class_).baseline_accuracy
    return class_averages(tallied.each_class(tallies, bins, size))["overall_baseline_accuracy"]
