"""A deployed model, one of whose twelve series is forecast in the wrong units for some days of March 2024."""

from datetime import date

from aheadscore.daily import job
from aheadscore.daily.config import load_config
from tests.support.fleet import issued, readings, register, write_config

MODEL, BROKEN, FIRST_BAD = "load", "south_7", date(2024, 3, 12)
OWN_WORDS = "Trained on *2023*.\n\nAsk the forecasting team."
SERIES = [f"south_{number}" for number in range(12)]


class Incident:
    def __init__(self, client, folder, last_bad="2024-03-31", **settings):
        self.client, self.folder, self.settings = client, folder, settings
        self.actuals = readings("2024-02-20", "2024-03-31", series=SERIES)
        self.forecasts = rows = issued(self.actuals, horizon=24)
        bad = (rows["series"] == BROKEN) & rows["time"].between(str(FIRST_BAD), f"{last_bad} 23:00")
        rows.loc[bad, "forecast"] *= 1_000
        client.update_model_version(MODEL, register(client, MODEL, "champion", created="2024-01-01"), OWN_WORDS)

    def run(self, day, first=None, late=0, revised=None):
        """The job for a day of March. Actuals are `late` by some days, and those of the day `revised` are 1 higher."""
        days = self.actuals["time"].dt.date
        actuals = self.actuals.assign(actual=self.actuals["actual"] + (days == (revised and date(2024, 3, revised))))
        path = write_config(self.folder, self.forecasts, actuals[days <= date(2024, 3, day - late)], **self.settings)
        return job.run(load_config(path), date(2024, 3, first or day), date(2024, 3, day))

    def tagged(self, tag):
        """The model's runs that have a tag."""
        experiment = self.client.get_experiment_by_name(f"aheadscore/{MODEL}").experiment_id
        return self.client.search_runs([experiment], f"tags.`aheadscore.{tag}` LIKE '%'")

    @property
    def version(self):
        return self.client.get_model_version(MODEL, "1")
