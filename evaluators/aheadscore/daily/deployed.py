"""Which models the job scores."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypedDict

from aheadscore.daily.config import Config, ModelConfig
from aheadscore.errors import InputError, describe, did_you_mean, listing
from aheadscore.tracking.registry import PRODUCTION, Version, aliases_of, model_versions, registered_models
from aheadscore.tracking.server import Server, is_outage, reach


class NothingDeployed(InputError):
    """A job that scored nothing must not pass for a healthy one."""


class Item(TypedDict):
    """One model's work, as JSON."""

    model: str
    versions: list[Version]  # the deployed ones, champion first
    others: list[Version]
    problem: str | None  # why a model that should be scored has no deployed versions
    registered: int | None  # when the model was created, in milliseconds


class Discovery(TypedDict):
    items: list[Item]
    unconfigured: list[str]


def discover(config: Config) -> Discovery:
    """The models to score, by name, and the deployed ones that the config neither covers nor ignores.

    A model that the config names in full is to be scored even if it is not deployed, so that it fails.
    """
    found = Discovery(items=[], unconfigured=[])
    with reach() as server:
        registered = registered_models(server.client)
        for name in sorted({*registered, *config.named_models}):
            entry, listed = config.model(name), registered.get(name)
            aliases = aliases_of(listed) if listed else None
            if config.ignores(name):
                continue
            if name not in registered:
                problem = f"The config names {name!r}, which is not registered.{did_you_mean(name, registered)}"
                found["items"].append(_unscorable(name, f"{problem} Correct the name, or list it under `ignore:`."))
            elif entry is None:
                found["unconfigured"] += [name] if _deploys(aliases or (), config.settings.aliases) else []
            elif name in config.named_models or aliases is None or _deploys(aliases, entry.aliases):
                item = _item(server, name, listed, entry)
                if item["versions"] or item["problem"]:
                    found["items"].append(item)
                elif name in config.named_models:
                    found["items"].append({**item, "problem": _not_deployed(name, entry)})
    if not found["items"]:
        raise NothingDeployed(
            f"No pattern under `models:` matches a deployed model. Deployed are {listing(found['unconfigured'])}."
            if found["unconfigured"]
            else "No model is deployed: none that the config covers has a version with an alias or in Production. "
            "Set an alias, or check the tracking URI, `aliases:` and `ignore:`."
        )
    return found


def _item(server: Server, name: str, listed: Any, entry: ModelConfig) -> Item:
    try:
        model = listed or server.client.get_registered_model(name)
        versions = model_versions(server.client, model)
    except Exception as error:  # it may be forbidden, or deleted since it was listed
        if is_outage(error):
            raise
        return _unscorable(name, f"The registry does not give the versions of {name!r}. {describe(error)}")
    deployed = [version for version in versions if _deploys(version["aliases"], entry.aliases)]
    others = [version for version in versions if version not in deployed]
    return Item(
        model=name,
        versions=_champion_first(deployed, entry),
        others=others,
        problem=None,
        registered=model.creation_timestamp,
    )


def _unscorable(name: str, problem: str) -> Item:
    return Item(model=name, versions=[], others=[], problem=problem, registered=None)


def _not_deployed(name: str, entry: ModelConfig) -> str:
    wanted = f"the alias {listing(entry.aliases)}" if entry.aliases else "an alias or is in Production"
    return (
        f"The config names {name!r}, which is not deployed: none of its versions has {wanted}. "
        "Set an alias, or list the model under `ignore:`."
    )


def _deploys(aliases: Collection[str], wanted: Collection[str] | None) -> bool:
    return any(wanted is None or alias in wanted for alias in aliases)


def _champion_first(versions: list[Version], entry: ModelConfig) -> list[Version]:
    """The champion has the champion's alias, or else is the newest in Production, or else is the oldest."""

    def rank(version: Version) -> tuple[bool, int]:
        number = int(version["version"])
        return entry.champion not in version["aliases"], -number if PRODUCTION in version["aliases"] else number

    return sorted(versions, key=rank)
