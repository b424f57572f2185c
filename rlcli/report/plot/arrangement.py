"""Gives each run its panel, its line and its place along a key, with their names and order."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from rlcli.errors import InputError, nearest_spelling
from rlcli.report.formats import one_line
from rlcli.report.labels import Label, differences, shown
from rlcli.report.plot.choices import CLOCKS, Choices
from rlcli.report.samples import Sample, samples_of
from rlcli.report.sources import Source

_OPTIONS = ("env.id", "env", "agent", "policy")
_FOLDER, _PATH, _SWEEP = "folder", "path", "sweep"
_SELF_EXPLAINING = (*_OPTIONS, _FOLDER, _PATH, _SWEEP)
"""Their values need no key in front, in a name or where a name is given."""


class Name(NamedTuple):
    rank: tuple[float, ...]
    """What the user named comes first, in that order."""
    text: str


class Placed(NamedTuple):
    sample: Sample
    panel: Name
    line: Name
    ticks: tuple[Name | None, ...]
    """For each key on an axis, if the run has it."""


class _Match(NamedTuple):
    """One of the user's names, for a run that it fits."""

    rank: int
    keys: set[str]
    text: str


def arranged(sources: Sequence[Source], choices: Choices) -> list[Placed]:
    samples = [sample for source in sources for sample in samples_of(source, "", {})]
    facts = {sample: _facts(sample) for sample in samples}
    _check_keys(choices.keys, facts.values())
    matches = {sample: _matches(facts[sample], choices.names) for sample in samples}
    for rank, which in enumerate(choices.names):
        if not any(match.rank == rank for found in matches.values() for match in found):
            raise InputError(f"No run is {which}.{_hint(which, facts.values())}")
    given = {sample: _by_role(found, choices.keys) for sample, found in matches.items()}
    if choices.only:
        wanted = {role for roles in given.values() for role in roles}
        samples = [sample for sample in samples if given[sample].keys() == wanted]
    if not samples:
        raise InputError("There is nothing to draw: no run is left, or no sweep has finished.")

    panels: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        aside = {*sample.source.derived, *choices.keys}
        task = {key: value for key, value in sample.source.task.items() if key not in aside}
        name = json.dumps({} if "env" in aside else task, sort_keys=True, default=str)
        panels[name].append(sample)
    firsts = [members[0] for members in panels.values()]
    titles = _names(_panel_labels(firsts, choices.keys), [given[s].get("panel") for s in firsts])
    several = len({facts[sample]["agent"] for sample in samples}) > 1
    placed = []
    for title, members in zip(titles, panels.values(), strict=True):
        labels = _line_labels(members, facts, choices.keys, several)
        lines = _names(labels, [given[sample].get("line") for sample in members])
        for sample, line in zip(members, lines, strict=True):
            ticks = (_tick(facts[sample], key, given[sample].get(key)) for key in choices.keys)
            placed.append(Placed(sample, title, line, tuple(ticks)))
    return placed


def in_order(names: Iterable[Name]) -> list[str]:
    return list(dict.fromkeys(name.text for name in sorted(names, key=lambda name: name.rank)))


def _facts(sample: Sample) -> Label:
    source = sample.source
    role = {_SWEEP: sample.name.strip(" ()")} if source.is_sweep else {}
    # A winner's searched keys are not among the settings, and neither are the defaults'.
    searched = (source.summary or {}).get("best" if "winner" in sample.name else "default") or {}
    places = {_FOLDER: source.name, _PATH: source.folder.name}
    return source.settings | (searched if source.is_sweep else {}) | role | places


def _check_keys(keys: Sequence[str], facts: Iterable[Label]) -> None:
    known = {key for each in facts for key in each}
    for key in keys:
        if key not in known:
            hint = nearest_spelling(key, [*CLOCKS, *known])
            raise InputError(
                f"x must be {', '.join(CLOCKS)} or a key of the runs, not {key}.{hint}"
            )


def _is(value: Any, text: str) -> bool:
    if type(value) in (int, float):
        try:
            return bool(value == float(text)) or text == shown(value)
        except ValueError:
            return False
    return text.rstrip("/") in (shown(value), shown(value).rpartition(":")[2])


def _key_of(word: str, facts: Label) -> str | None:
    key, _, text = word.partition("=")
    if key in facts and _is(facts[key], text):
        return key
    return next((k for k in _SELF_EXPLAINING if k in facts and _is(facts[k], word)), None)


def _matches(facts: Label, names: Mapping[str, str]) -> list[_Match]:
    found = []
    for rank, (which, text) in enumerate(names.items()):
        words = [which] if _key_of(which, facts) else which.split()
        keys = [key for word in words if (key := _key_of(word, facts))]
        if words and len(keys) == len(words):
            found.append(_Match(rank, set(keys), one_line(text)))
    return found


def _hint(which: str, facts: Iterable[Label]) -> str:
    listed = list(facts)
    words = {shown(each[key]) for each in listed for key in _SELF_EXPLAINING if key in each}
    words |= {f"{key}={shown(value)}" for each in listed for key, value in each.items()}
    usage = " Write 'key=value: Name', with a space after the colon."
    return nearest_spelling(which, sorted(words)) + usage


def _by_role(matches: Sequence[_Match], axes: Sequence[str]) -> dict[str, list[_Match]]:
    """Whether each names a tick on one of the axes, a panel or a line."""
    roles = defaultdict(list)
    for match in matches:
        is_task = all(key.partition(".")[0] == "env" for key in match.keys)
        axis = next((key for key in axes if match.keys == {key}), None)
        roles[axis or ("panel" if is_task else "line")].append(match)
    return dict(roles)


def _fewest(labels: Sequence[Label], kept: Sequence[str]) -> list[Label]:
    """Without the keys that only repeat what earlier ones tell apart."""

    def groups(keys: Sequence[str]) -> int:
        return len({repr([label.get(key) for key in keys]) for label in labels})

    keys = list(kept)
    for key in dict.fromkeys(key for label in labels for key in label):
        keys += [key] * (groups([*keys, key]) > groups(keys))
    return [{key: label[key] for key in keys if key in label} for label in labels]


def _panel_labels(firsts: Sequence[Sample], axes: Sequence[str]) -> list[Label]:
    sources = [sample.source for sample in firsts]
    tasks = [source.task for source in sources]
    labels = []
    for task, label in zip(tasks, differences(sources, tasks), strict=True):
        game = "env.id" if task.get("env.id") and "env.id" not in axes else "env"
        rest = {key: value for key, value in label.items() if key not in (*axes, "env")}
        labels.append(({} if "env" in axes else {game: task[game]}) | rest)
    return _fewest(labels, ["env.id", "env"])


def _line_labels(
    members: Sequence[Sample], facts: Mapping[Sample, Label], axes: Sequence[str], several: bool
) -> list[Label]:
    """Runs share a label only if they differ along an axis."""
    sources, labels = [sample.source for sample in members], []
    for sample, label in zip(
        members, differences(sources, [s.settings for s in sources]), strict=True
    ):
        own = {key: facts[sample][key] for key in ("agent", _SWEEP) if key in facts[sample]}
        typed = (sample.source.summary or {}).get("label") or {}
        own |= {key: label[key] for key in (*typed, *label) if key in label}
        labels.append({key: value for key, value in own.items() if key not in axes})
    kept = ["agent"] * several + [_SWEEP]
    labels = _fewest(labels, kept)
    for key in (_FOLDER, _PATH):
        places = [
            repr([label, *map(facts[s].get, axes)])
            for s, label in zip(members, labels, strict=True)
        ]
        if len(set(places)) < len(places):
            pairs = zip(members, labels, strict=True)
            labels = [label | {key: facts[sample][key]} for sample, label in pairs]
    return labels


def _words(label: Label) -> list[str]:
    bare = {key: shown(label[key]) for key in _SELF_EXPLAINING if key in label}
    bare |= {"env.id": bare["env.id"].rpartition(":")[2]} if "env.id" in bare else {}
    return [bare.get(key, f"{one_line(key)}={shown(value)}") for key, value in label.items()]


def _names(labels: Sequence[Label], given: Sequence[Sequence[_Match] | None]) -> list[Name]:
    """A name that is given stands alone, unless it needs the rest of the label to be unique."""
    short = [", ".join(match.text for match in found or () if match.text) for found in given]
    bearers = defaultdict(set)
    for text, label in zip(short, labels, strict=True):
        bearers[text].add(repr(label))
    names = []
    for text, label, found in zip(short, labels, given, strict=True):
        said = {key for match in found or () if match.text for key in match.keys}
        rest = _words({key: value for key, value in label.items() if key not in said})
        parts = [text] if text and len(bearers[text]) == 1 else [*filter(None, [text]), *rest]
        names.append(Name((*(match.rank for match in found or ()), float("inf")), ", ".join(parts)))
    texts = defaultdict(set)
    for name, label in zip(names, labels, strict=True):
        texts[name.text].add(repr(label))
    if shared := next((text for text in texts if len(texts[text]) > 1), None):
        raise InputError(f"{shared} would be the name of two lines or panels. Give each its own.")
    return names


def _tick(facts: Label, key: str, given: Sequence[_Match] | None) -> Name | None:
    """A number's rank ends with itself."""
    if key not in facts:
        return None
    first, value = next(iter(given or ()), None), facts[key]
    rank = (first.rank if first else float("inf"), *[value] * (type(value) in (int, float)))
    return Name(rank, (first and first.text) or shown(value))
