"""Seeded forecasts, actuals and options, in combinations that nobody would pick by hand.

A case is the tidy truth. `shapes` writes it the ways users do, and `oracle` says what its figures are.
"""

import os
import random
from dataclasses import dataclass, field
from itertools import count, pairwise, product

import numpy as np
import pandas as pd
import pytest

ZONE = "Europe/Berlin"
TICKS = 160


@dataclass(frozen=True)
class Clock:
    """A kind of time, with the defaults that docs/time.md gives it."""

    times: pd.Index
    freq: str | int
    season: int
    bin_width: int | None


def dates(start, freq, zone=None):
    return pd.date_range(start, periods=TICKS, freq=freq, tz=zone, unit="us")


CLOCKS = {
    "integers": Clock(pd.Index(np.arange(TICKS) + 3), 1, 1, None),
    "hours": Clock(dates("2024-02-27", "h"), "h", 24, 24),
    "zoned hours in spring": Clock(dates("2024-03-29", "h", ZONE), "h", 24, 24),
    "zoned hours in autumn": Clock(dates("2024-10-25", "h", ZONE), "h", 24, 24),
    "local hours in spring": Clock(dates("2024-03-29", "h", ZONE), "h", 24, 24),
    "days": Clock(dates("2024-02-10", "D"), "D", 7, 7),
    "business days": Clock(dates("2023-12-06", "B"), "B", 5, 5),
    "weeks": Clock(dates("2023-11-06", "W-MON"), "W", 1, 4),
    "months": Clock(dates("2011-01-01", "MS"), "MS", 12, 3),
}
STEP_RULES = ["one-ahead", "from-start", "day-ahead"]
HORIZONS = ["origin"] * 4 + ["step", "origin and step", "no time", "time alone", "one-ahead", "from-start"]


@dataclass
class Case:
    """Forecasts with a row for each model, and the table of actuals if there is one.

    In both, `time` and `origin` are ticks: positions in `clock.times`. Events have real times and no clock. The column
    `copies` says how often a forecast is written. `options` holds those that change the figures, whatever the shape.

    `horizon` says how the tables state it. `disguises` are ways of writing the tables that an option undoes.
    """

    seed: int
    kind: str
    series: list
    models: list
    forecasts: pd.DataFrame = None
    actuals: pd.DataFrame | None = None
    options: dict = field(default_factory=dict)
    horizon: str = "time alone"
    quantiles: tuple = ()
    metric: str = "mae"
    absent_rows: bool = False
    disguises: set = field(default_factory=set)

    @property
    def clock(self):
        return CLOCKS.get(self.kind)

    @property
    def classifier(self):
        return self.options.get("task") == "classification"

    @property
    def hourly(self):
        return "hours" in self.kind

    @property
    def finer_actuals(self):
        return bool(self.disguises & {"finer actuals, summed", "finer actuals, averaged"})

    @property
    def model(self):
        """The model to look at where a test takes only one."""
        return self.models[self.seed % len(self.models)]

    @property
    def key(self):
        """The columns that identify a forecast of one model."""
        return ["event"] if self.kind == "events" else [*self.series, "origin", "time"]

    def __str__(self):
        return f"seed {self.seed}: {self.kind}, {self.horizon}, {self.options}, {sorted(self.disguises)}"


class Dice(random.Random):
    def chance(self, share):
        return self.random() < share

    def some(self, size, share):
        return np.array([self.chance(share) for _ in range(size)], dtype=bool)

    def noise(self, size, spread):
        return np.array([self.gauss(0, spread) for _ in range(size)])


def seeds(quick, slow=0):
    """Seeds for `parametrize`: so many quick ones, and then so many that are marked as slow.

    AHEADSCORE_CASES raises the total. The seeds that it adds are not marked, unless there are no quick ones.
    """
    total = max(quick + slow, int(os.environ.get("AHEADSCORE_CASES", 0)))
    marked = range(quick, quick + slow if quick else total)
    return [pytest.param(seed, marks=[pytest.mark.slow] * (seed in marked)) for seed in range(total)]


def case(seed):
    dice = Dice(seed)
    models = ["ets", "gbm", "tft"][: dice.choice([1, 2, 2, 3])]
    if dice.chance(0.1):
        return events(seed, dice, models)
    made = Case(seed, dice.choice(list(CLOCKS)), dice.choice([[], ["store"], ["store", "item"]]), models)
    made.horizon = dice.choice(HORIZONS + ["day-ahead"] * 2 * made.hourly)
    if dice.chance(0.15):
        choose_classifier(made, dice)
    else:
        choose_scales(made, dice)
    choose_bins(made, dice)
    world = add_forecasts(made, dice)
    add_samples(made, dice)
    add_actuals(made, dice, world)
    add_own_columns(made, dice)
    add_distribution(made, dice)
    add_holes(made, dice)
    choose_metrics(made, dice)
    choose_disguises(made, dice)
    return made


def case_where(wanted, seed):
    """The first case that is wanted, of this seed and those a million, two million and so on later."""
    return next(filter(wanted, map(case, count(seed, 1_000_000))))


def has_rivals(case):
    return len(case.models) > 1


def choose_classifier(made, dice):
    made.options["task"] = "classification"
    made.metric = dice.choice(["brier", "logLoss"])
    if dice.chance(0.4):
        made.options["threshold"] = dice.choice([0.3, 0.65])
    if dice.chance(0.4):
        made.disguises.add("labels as words")


def choose_scales(made, dice):
    if dice.chance(0.6):
        made.options["season"] = dice.choice([1, 2, 3])
    if dice.chance(0.35):
        made.options["scale"] = dice.choice(["history", "window", "first-sale"])
    if made.series and made.horizon != "time alone" and dice.chance(0.4):
        made.options["hierarchy"] = dice.choice([[[]], [[], ["store"]], [["item"]]][: 2 * len(made.series) - 1])


def choose_bins(made, dice):
    if made.horizon != "time alone" and dice.chance(0.5):
        made.options["bins"] = dice.choice(
            [2, 3, [1, 3], [2]] + ["calendar"] * 3 * (made.hourly or made.kind == "days")
        )


def windows(made, dice, first):
    """Each origin from `first` on, with the times that it forecasts."""
    if made.horizon == "day-ahead":
        days = made.clock.times.day
        starts = [tick for tick in range(first, TICKS) if days[tick] != days[tick - 1]][:3]
        return [(start - 1, range(start, end)) for start, end in pairwise(starts)]
    if made.horizon in ("from-start", "time alone"):
        return [(first, range(first + 1, first + dice.randint(5, 9)))]
    if made.horizon == "one-ahead":
        return [(origin, [origin + 1]) for origin in range(first, first + dice.randint(6, 10))]
    length, stride = dice.randint(2, 5), dice.randint(1, 4)
    origins = range(first, first + stride * dice.randint(3, 5), stride)
    return [(origin, range(origin + 1, origin + 1 + length)) for origin in origins]


def add_forecasts(made, dice):
    """Make the forecasts, and return all that happened. Hourly ones begin just before a clock change."""
    first = dice.randint(42, 47) if made.hourly else dice.randint(16, 22)
    values = {"store": ["north", "south", "west"][: dice.randint(2, 3)], "item": [7, 12]}
    ids = list(product(*(values[column] for column in made.series)))
    ids = ids[:-1] if len(ids) > 3 else ids
    plan = windows(made, dice, first)
    last = plan[-1][1][-1] + 2
    staggered = "hierarchy" not in made.options and made.horizon != "day-ahead" and dice.chance(0.3)
    zeros = dice.choice([0, 0, 0.25])
    world, forecasts = [], []
    for number, names in enumerate(ids):
        start, shift = dice.choice([0, 0, 3, 9]), dice.randint(0, 2) if staggered else 0
        size, flat = dice.choice([5, 20, 300]), number == 1 and dice.chance(0.2)
        first_sale = start + dice.choice([0, 0, 4])
        happened = {}
        for time in range(start, last + 1):
            if made.classifier:
                happened[time] = float(dice.chance(0.4))
            elif flat:
                happened[time] = float(size)
            else:
                happened[time] = (
                    0.0 if time < first_sale or dice.chance(zeros) else round(dice.gauss(size, size / 2), 2)
                )
        world += [(*names, time, actual) for time, actual in happened.items()]
        for (origin, times), model in product(plan, made.models):
            for time in times:
                actual = happened[time + shift]
                forecast = score_for(actual, dice) if made.classifier else round(dice.gauss(actual, size / 4), 3)
                forecasts.append((model, *names, origin + shift, time + shift, forecast))
    made.forecasts = pd.DataFrame(forecasts, columns=["model", *made.key, "forecast"])
    return pd.DataFrame(world, columns=[*made.series, "time", "actual"])


def score_for(label, dice):
    """A probability on a coarse grid, so that some are tied and some equal the threshold."""
    return dice.randint(1 + 4 * int(label), 15 + 4 * int(label)) / 20


def add_samples(made, dice):
    made.forecasts["sample"] = "outOfSample"
    if made.horizon != "time alone" and dice.chance(0.3):
        times = sorted(set(made.forecasts["time"]))
        made.forecasts.loc[made.forecasts["time"] <= dice.choice(times[: len(times) // 2]), "sample"] = "inSample"
        if made.horizon == "from-start":
            start_after_training(made)
        made.disguises.add(dice.choice(["train_end", "train_end", "sample column", "sample codes"]))


def start_after_training(made):
    """Fitted values with no origin are step 1, and the forecast starts after the last of them."""
    table = made.forecasts
    fitted = table["sample"] == "inSample"
    table["origin"] = table["time"] - 1
    table.loc[~fitted, "origin"] = table[~fitted].groupby(["model", *made.series])["origin"].transform("min")


def add_actuals(made, dice, world):
    place = dice.choice(["own table"] * 4 + ["forecasts", "both", "history apart"])
    if place == "forecasts" and made.options.get("scale") != "window":
        made.options.pop("scale", None)
    inner = world.duplicated(made.series).to_numpy() if made.series else world.index > 0
    if dice.chance(0.4):
        world.loc[inner & dice.some(len(world), 0.05), "actual"] = np.nan
    if dice.chance(0.25):
        world = world[world["time"] < made.forecasts["time"].max()]
        inner = world.duplicated(made.series).to_numpy() if made.series else world.index > 0
    if place != "own table":
        made.forecasts = made.forecasts.merge(world, how="left", on=[*made.series, "time"])
    if place == "own table" and not made.classifier and dice.chance(0.3):
        made.options["absent"] = "zero"
        world = world[~inner | (world["actual"] != 0)]
    elif dice.chance(0.6):
        world = world.dropna()
    if place == "history apart":
        world = world[world["time"] <= made.forecasts["origin"].min()]
    if place == "both" and not made.classifier:
        made.forecasts.loc[made.forecasts["time"] % 4 == 0, "actual"] += 1
    made.actuals = None if place == "forecasts" else world.reset_index(drop=True)


def drawn_for(table, columns, draw):
    """A value for each row, the same in rows that agree in the columns."""
    keys = list(zip(*(table[column] for column in columns), strict=True)) or [()] * len(table)
    values = {key: draw() for key in dict.fromkeys(keys)}
    return [values[key] for key in keys]


def add_own_columns(made, dice):
    """Add segments, weights and a baseline. What varies goes in the actuals only if each scored row has a row there."""
    complete = "actual" not in made.forecasts and "absent" not in made.options
    moment = ["event"] if made.kind == "events" else [*made.series, "time"]

    def add(name, draw, fixed=False):
        in_actuals = made.actuals is not None and (fixed or complete) and dice.chance(0.6)
        table = made.actuals if in_actuals else made.forecasts
        table[name] = drawn_for(table, made.series if fixed else moment, draw)

    if made.series and made.kind != "events" and dice.chance(0.3):
        brands = iter(["acme", *dice.choices(["acme", "bolt", "bolt", None], k=5)])
        add("brand", lambda: next(brands), fixed=True)
        made.options["by"] = ["brand"]
    if dice.chance(0.3):
        offers = dice.choice([["sale", "plain"], ["sale", "plain", "plain", None], [True, False], [1, 2, 3]])
        add("promo", lambda: dice.choice(offers))
        made.options["by"] = [*made.options.get("by", []), "promo"]
    if dice.chance(0.3):
        fixed = made.kind != "events" and dice.chance(0.5)
        add("price", lambda: dice.choice([0.5, 1.0, 2.5, 8.0] + [0.0] * (not fixed)), fixed)
        made.options["weight_col"] = "price"
    if not made.classifier and dice.chance(0.2):
        add("plan", lambda: np.nan if dice.chance(0.05) else round(dice.uniform(0, 60), 1))
        made.options["baseline_col"] = "plan"


def add_distribution(made, dice):
    table, kind = made.forecasts, dice.choice(["point", "point", "point", "quantiles", "draws"])
    if made.classifier or kind == "point":
        return
    if kind == "draws":
        counts = dice.choice([[4], [5], [3, 4, 6]])
        table["draws"] = [(point + dice.noise(dice.choice(counts), 4)).round(2).tolist() for point in table["forecast"]]
        table["forecast"] = table["draws"].map(np.median)
        return
    made.quantiles = dice.choice([(0.1, 0.9), (0.1, 0.5, 0.9), (0.1, 0.25, 0.5, 0.75, 0.9)])
    width = 2 + np.abs(dice.noise(len(table), 20))
    for level in made.quantiles:
        table[f"q{level}"] = (table["forecast"] + (level - 0.45) * width).round(3)
    if 0.5 in made.quantiles and dice.chance(0.4):
        table["forecast"] = table["q0.5"]
        made.disguises.add("median alone")


def add_holes(made, dice):
    """Repeat some forecasts and take some away. A first row stays, since `steps` counts from it."""
    table = made.forecasts
    every_row_counts = made.classifier and made.horizon == "time alone" and not made.series
    repeated = dice.chance(0.2) and ("id_col" in made.options or not every_row_counts)
    table["copies"] = drawn_for(table, made.key, lambda: 1 + (repeated and dice.chance(0.1)))
    if dice.chance(0.4):
        lost = dice.some(len(table), 0.08)
        made.absent_rows = dice.chance(0.5) or "draws" in table
        if made.absent_rows:
            later = table.duplicated(["model", *made.series, "sample"])
            made.forecasts = table[~(lost & later)].reset_index(drop=True)
        else:
            table.loc[lost, ["forecast", *(f"q{level}" for level in made.quantiles)]] = np.nan


def choose_metrics(made, dice):
    if made.classifier:
        return
    spread = ["pinball"] * bool(made.quantiles) + ["crps"] * ("draws" in made.forecasts)
    made.metric = dice.choice(["mae", "mae", "rmse", "wape", *spread, *spread])
    if dice.chance(0.15):
        made.options["metrics"] = sorted(
            {made.metric, *dice.sample(["mae", "mape", "bias", "mase", "rmsse", "skill"], 2)}
        )


def choose_disguises(made, dice):
    own_table = "actual" not in made.forecasts
    shares = {
        "where": 0.15,
        "vintages": 0.15 * (made.actuals is not None),
        "first_step=0": 0.2 * (made.horizon in ("origin", "step", "origin and step", "no time")),
        "stamped at the end": 0.25 * made.hourly,
        "freq": 1 if made.actuals is None or made.absent_rows else 0.2,
    }
    made.disguises |= {name for name, share in shares.items() if dice.chance(share)}
    if made.kind in ("days", "weeks", "months") and own_table and not made.classifier and dice.chance(0.4):
        made.disguises |= {dice.choice(["finer actuals, summed", "finer actuals, averaged"])}
        points = not made.quantiles and "draws" not in made.forecasts and made.forecasts["forecast"].notna().all()
        if made.horizon == "origin" and points and set(made.forecasts["copies"]) == {1}:
            made.disguises = (made.disguises | {"finer forecasts", "freq"}) - {"first_step=0"}
    elif made.kind == "months" and dice.chance(0.6):
        made.disguises.add(dice.choice(["forecasts at month ends", "actuals at month ends"]))


def events(seed, dice, models):
    """A classifier's log: irregular times, some of them shared, with labels beside the scores or coming later."""
    made = Case(seed, "events", [], models)
    choose_classifier(made, dice)
    size = dice.randint(40, 70)
    seconds = sorted(dice.choices(dice.sample(range(5 * 86_400), size), k=size))
    log = pd.DataFrame({"event": [f"e{number}" for number in range(size)]})
    log["time"] = pd.Timestamp("2024-05-01") + pd.to_timedelta(seconds, unit="s")
    log["actual"] = np.where(dice.some(size, 0.1), np.nan, dice.some(size, 0.4))
    scores = [
        log.assign(model=model, forecast=[score_for(label == 1, dice) for label in log["actual"]]) for model in models
    ]
    made.forecasts = pd.concat(scores, ignore_index=True).assign(sample="outOfSample")
    late = dice.chance(0.5)
    if late or len(models) > 1 or dice.chance(0.5):
        made.options["id_col"] = "event"
    if late:
        made.actuals = log[["event", "actual"]].dropna().reset_index(drop=True)
        del made.forecasts["actual"]
    add_own_columns(made, dice)
    add_holes(made, dice)
    made.disguises |= {name for name in ["where", *["vintages"] * late] if dice.chance(0.2)}
    return made
