"""Telling the receivers under `notify` what they have not yet been told.

Nothing is queued: a receiver is due the latest news of each alert, if that is not what it was last sent. So a message
outlives a kill or a receiver that is down, and a stale one is never sent.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from functools import partial

from aheadscore.daily.alerts import Episode
from aheadscore.daily.calendar import CATCH_UP_DAYS, before
from aheadscore.daily.ledger import LedgerRun
from aheadscore.daily.messages import Message, about_alert, about_failure
from aheadscore.daily.opener import Resolve
from aheadscore.errors import InputError, describe
from aheadscore.tracking.alert_runs import alert_link
from aheadscore.tracking.outbox import Outbox
from aheadscore.tracking.side_runs import SideRuns, digest


class Receiver:
    """One name under `notify`. Its URL is a secret, so no error quotes it, and nothing is logged while it is used."""

    def __init__(self, name: str, resolve: Resolve) -> None:
        url = resolve(name)
        with _unlogged():
            import apprise

            self._services = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False))
            if not self._services.add(url.strip()):
                raise InputError("It does not hold a URL that Apprise knows, such as slack://... or json://...")

    def send(self, message: Message) -> None:
        with _unlogged():
            if not self._services.notify(message.body, message.title, message.kind, body_format="text"):
                raise InputError("It is down, or refused the message. The next job tries again.")


def tell_of_alerts(kept: LedgerRun, names: Sequence[str], resolve: Resolve) -> list[str]:
    """Returns a sentence for each receiver that cannot be told, even if there is nothing to tell it today."""
    record, ledger, undelivered = kept.record, kept.ledger, list[str]()
    outbox, today = Outbox(record.side, kept.key, f"Messages: {record.model}"), ledger.newest or date.max
    for name in names:
        with _noting(undelivered, name, record.model):
            receiver, first = (
                Receiver(name, resolve),
                max(ledger.receivers.get(name, today), before(today, CATCH_UP_DAYS)),
            )
            for episode, event in _news(ledger.episodes, first, today):
                topic = digest(episode.id, name)
                if (sent := outbox.last_sent(topic)) != event:
                    day = max(today, episode.ended or today)
                    url = alert_link(record, episode.as_json(record.model, day, "open"))
                    message = about_alert(record.model, episode, day, url, sent.startswith("open"))
                    outbox.send(topic, event, partial(receiver.send, message))
    return undelivered


def tell_of_failure(
    fleet: SideRuns, model: str, day: date, failure: str | None, names: Sequence[str], resolve: Resolve
) -> list[str]:
    """Tell when a model begins to fail. With no `failure`, note in silence that it has stopped."""
    outbox, undelivered = Outbox(fleet, "failures", "Messages on failures"), list[str]()
    for name in names:
        with _noting(undelivered, name, model):
            topic = digest(model, name)
            failing = outbox.last_sent(topic) == "failed"
            if failure and not failing:
                message = about_failure(model, day, failure, fleet.server.model_link(model))
                outbox.send(topic, "failed", partial(Receiver(name, resolve).send, message))
            elif failing and not failure:
                outbox.send(topic, "scored", lambda: None)
    return undelivered


def check_receivers(model: str, names: Sequence[str], resolve: Resolve) -> list[str]:
    """A sentence for each name that holds no usable URL. Nothing is sent."""
    undelivered: list[str] = []
    for name in names:
        with _noting(undelivered, name, model):
            Receiver(name, resolve)
    return undelivered


def _news(episodes: Sequence[Episode], first: date, today: date) -> Iterator[tuple[Episode, str]]:
    """The latest event of each alert that has had one since the `first` day: its opening, a reminder or its end."""
    for episode in (episode for episode in episodes if episode.told):
        if episode.ended is None and episode.told[-1] >= first and not episode.mute_on(today):
            yield episode, f"open {episode.told[-1]}"
        elif episode.closed and max(episode.closed, episode.told[-1]) >= first:
            yield episode, "ended"


@contextmanager
def _noting(undelivered: list[str], name: str, model: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        undelivered.append(f"{name} cannot be told about {model}. {describe(error)}")


@contextmanager
def _unlogged() -> Iterator[None]:
    """Apprise and the libraries under it put parts of a URL in their logs and their errors."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Apprise stopped with a {type(error).__name__}.") from None
    finally:
        logging.disable(level)
