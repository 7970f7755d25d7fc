"""Which models the job scores."""

from __future__ import annotations

from typing import TypedDict

from aheadscore.daily.config import Config, ModelConfig
from aheadscore.errors import InputError, listing
from aheadscore.tracking.registry import PRODUCTION, Version, registered_versions
from aheadscore.tracking.server import reach


class NothingDeployed(InputError):
    """A job that scored nothing must not pass for a healthy one."""


class Item(TypedDict):
    """One model's work, as JSON."""

    model: str
    versions: list[Version]  # the deployed ones, champion first
    others: list[Version]


class Discovery(TypedDict):
    items: list[Item]
    unconfigured: list[str]


def discover(config: Config) -> Discovery:
    """The deployed models, by name: those that the config covers, and those that it neither covers nor ignores."""
    with reach() as server:
        registered = registered_versions(server.client)
    found = Discovery(items=[], unconfigured=[])
    for name, versions in sorted(registered.items()):
        entry = config.model(name)
        aliases = (entry or config.settings).aliases
        deployed = [v for v in versions if any(aliases is None or alias in aliases for alias in v["aliases"])]
        if not deployed or config.ignores(name):
            continue
        if entry is None:
            found["unconfigured"].append(name)
        else:
            others = [version for version in versions if version not in deployed]
            found["items"].append(Item(model=name, versions=_champion_first(deployed, entry), others=others))
    if not found["items"]:
        raise NothingDeployed(
            f"No pattern under `models:` matches a deployed model. Deployed are {listing(found['unconfigured'])}."
            if found["unconfigured"]
            else "No model is deployed: none that the config covers has a version with an alias or in Production. "
            "Set an alias, or check the tracking URI, `aliases:` and `ignore:`."
        )
    return found


def _champion_first(versions: list[Version], entry: ModelConfig) -> list[Version]:
    """The champion has the champion's alias, or else is the newest in Production, or else is the oldest."""

    def rank(version: Version) -> tuple[bool, int]:
        number = int(version["version"])
        return entry.champion not in version["aliases"], -number if PRODUCTION in version["aliases"] else number

    return sorted(versions, key=rank)
