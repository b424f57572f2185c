"""Names runs and tasks by the keys in which they differ."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from rlcli.report.formats import one_line, setting
from rlcli.report.sources import Source

INCIDENTAL = ("seed", "seeds", "workers", "device")
_ALWAYS_IN_TITLE = (
    "env",
    "env.id",
    "env.layout",
    "env.size",
    "env.slip",
    "env.rho",
    "eval.opponent",
)

Label = dict[str, Any]


def differences(sources: Sequence[Source], settings: Sequence[Mapping[str, Any]]) -> list[Label]:
    """For each source, those of its `settings` that another has with another value.

    A group's keys are compared among the sources with the same option, and a value that a formula
    gave everywhere only repeats what the other keys say.
    """
    values: dict[tuple[str, Any], set[str]] = defaultdict(set)
    chosen = set()
    for source, own in zip(sources, settings, strict=True):
        for key, value in own.items():
            values[_scope(source, key)].add(repr(value))
            if key not in source.derived and key not in INCIDENTAL:
                chosen.add(_scope(source, key))
    telling = {scope for scope in chosen if len(values[scope]) > 1}
    return [
        {key: value for key, value in own.items() if _scope(source, key) in telling}
        for source, own in zip(sources, settings, strict=True)
    ]


def _scope(source: Source, key: str) -> tuple[str, Any]:
    group, dot, _ = key.partition(".")
    return key, source.settings.get(group) if dot else None


def shown(value: Any) -> str:
    """A maze from a file is in the config whole, and is shown by its size and a checksum."""
    if isinstance(value, str) and "\n" in value:
        rows = value.splitlines()
        checksum = zlib.crc32(value.encode(errors="replace")) & 0xFFFFFF
        return f"{len(rows)}x{len(rows[0])}-{checksum:06x}"
    return one_line(setting(value))


def written(label: Label) -> str:
    return " ".join(f"{one_line(key)}={shown(value)}" for key, value in label.items())


def run_names(sources: Sequence[Source], labels: Sequence[Label], several: bool) -> list[str]:
    """Distinct names. Among `several` folders, one that the user named keeps its name in front."""
    names = []
    for source, label in zip(sources, labels, strict=True):
        own = source.name if not label or (several and source.is_named) else ""
        names.append(": ".join(filter(None, (own, written(label)))))
    for details in ([each.folder.name for each in sources], [str(each.folder) for each in sources]):
        counts = Counter(names)
        names = [
            f"{name} ({one_line(detail)})" if counts[name] > 1 else name
            for name, detail in zip(names, details, strict=True)
        ]
    return names


def task_titles(sources: Sequence[Source]) -> list[str]:
    """For one source of each task."""
    tasks = [source.task for source in sources]
    titles = [
        written(
            {key: task[key] for key in _ALWAYS_IN_TITLE if task.get(key)}
            | {key: value for key, value in label.items() if value is not None}
        )
        for task, label in zip(tasks, differences(sources, tasks), strict=True)
    ]
    counts = Counter(titles)
    return [
        written(task) if counts[title] > 1 else title
        for title, task in zip(titles, tasks, strict=True)
    ]
