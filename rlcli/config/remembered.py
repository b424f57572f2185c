"""Keeps Hydra's compositions of the built-in options on disk, beside Python's own bytecode.

Importing Hydra and composing would be a fifth of a short run.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from importlib import resources
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

CONF = Path(str(resources.files("rlcli.conf")))


def composed(choices: Mapping[str, str], config_dir: Path | None) -> tuple[Any, dict[str, Any]]:
    """What `composition.compose` gives. A user's own groups are composed afresh."""
    if config_dir:
        return _compose(choices, config_dir)
    entry = _entry_for(choices)
    with suppress(OSError, ValueError):  # not there yet, or half written by another process
        tree, chosen = json.loads(entry.read_bytes())
        return tree, chosen
    found = _compose(choices, None)
    with suppress(OSError):  # an installation may be read-only
        entry.parent.mkdir(parents=True, exist_ok=True)
        entry.write_text(json.dumps(found))
    return found


def _compose(choices: Mapping[str, str], config_dir: Path | None) -> tuple[Any, dict[str, Any]]:
    from rlcli.config.composition import compose

    return compose(choices, config_dir)


def _entry_for(choices: Mapping[str, str]) -> Path:
    """Named after all that it is made from, so that no edit can leave it stale."""
    files = [Path(__file__).with_name("composition.py"), *sorted(CONF.rglob("*.yaml"))]
    sources = sorted(choices.items()), [(str(file), file.read_bytes()) for file in files]
    digest = hashlib.sha256(repr(sources).encode()).hexdigest()[:16]
    return Path(cache_from_source(str(CONF / "__init__.py"))).with_name(f"composed_{digest}.json")
