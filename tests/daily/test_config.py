import subprocess
import sys
from datetime import UTC, date, datetime

import pytest

from aheadscore import InputError
from aheadscore.daily.config import load_config
from aheadscore.daily.days import last_complete_day, timezone_of

EXAMPLE = """\
timezone: America/New_York
lookback: 3
models:
  "temperature-*":
    forecasts: forecasts/{model}/*.parquet
    actuals: {connection: warehouse, table: readings}
    version_col: model_version
    options: {season: 24}
  rain:
    features: rain_features.parquet
    actuals: rain.csv
    lookback: 10
    options: {task: classification, positive: yes}
  007:
    forecasts: bond.csv
  "*":
    forecasts: others.csv
ignore: ["chatbot-*"]
"""


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "daily.yaml"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_the_first_match_wins_and_inherits_from_the_top(tmp_path, encoding, newline):
    config = load_config(saved(tmp_path, EXAMPLE.replace("\n", newline), encoding))
    temperature, rain = config.model("temperature-ewr"), config.model("rain")
    assert (temperature.options.season, temperature.lookback, temperature.history) == (24, 3, 10_000)
    assert temperature.options.timezone == config.timezone == "America/New_York"
    assert (rain.lookback, rain.options.positive) == (10, "yes")
    assert config.model("007").forecasts.path == "bond.csv"
    assert config.model("wind").forecasts.path == "others.csv"
    assert config.ignores("chatbot-7") and not config.ignores("rain")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("lookback: 3", "lookbak: 3", r"line 2 \(lookbak\).*Did you mean 'lookback'"),
        ("features:", "featurs:", r"line 10 \(models.rain.featurs\).*Did you mean 'features'"),
        ("season:", "seasn:", r"line 8 \(models.temperature-\*.options.seasn\).*Did you mean 'season'"),
        ("table:", "tabel:", r"line 6 .*Did you mean 'table'"),
        ("lookback: 10", "season: 24", r"line 12 .*belongs under `options:`"),
        ("lookback: 10", "alerts: {limits: [{metric: mae, maks: 2}]}", r"line 12 .*Did you mean 'max'"),
        ("lookback: 10", "alerts: {limits: [{metric: mea, max: 2}]}", r"line 12 .*Did you mean 'mae'"),
        ("season: 24", "metrics: ['nowhere:shortfall']", r"line 8 .*cannot be imported"),
        ("season: 24", "metrics: ['math:pi']", r"line 8 .*not an aheadscore.Metric"),
        ("season: 24", "season: 0", r"line 8 .*greater than or equal to 1"),
        ("New_York", "NewYork", r"line 1 \(timezone\).*zone name"),
        ("007:", "rain:", r"line 14 .*already on line 9"),
        ('"*":', "*:", r"line 16: .*quotes"),
        ("forecasts: bond.csv", "actuals: bond.csv", r"line 14 .*either `forecasts`"),
        (", table: readings", "", r"line 6 .*give a path"),
        ("rain.csv", "rain-{version}.csv", r"line 9 .*`forecasts` only"),
        ("warehouse", "'postgresql://me:hunter2@db/x'", r"line 6 .*not the URL"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as raised:
        load_config(saved(tmp_path, EXAMPLE.replace(old, new)))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("read", [load_config, timezone_of])
def test_a_missing_or_empty_file_is_bad_input(tmp_path, read):
    with pytest.raises(InputError, match="Cannot read"):
        read(tmp_path / "absent.yaml")
    with pytest.raises(InputError, match="holds no settings"):
        read(saved(tmp_path, ""))


def test_the_default_day_is_the_last_complete_local_one():
    instant = datetime(2024, 3, 11, 3, 30, tzinfo=UTC)
    assert last_complete_day(instant, "UTC") == date(2024, 3, 10)
    assert last_complete_day(instant, "America/New_York") == date(2024, 3, 9)
    assert last_complete_day(instant.replace(hour=4), "America/New_York") == date(2024, 3, 10)


def test_finding_the_day_imports_nothing_heavy(tmp_path):
    code = "import sys; from aheadscore.daily.days import timezone_of; print(timezone_of(sys.argv[1]), *sys.modules)"
    zone, *modules = subprocess.check_output([sys.executable, "-c", code, saved(tmp_path, EXAMPLE)], text=True).split()
    assert zone == "America/New_York"
    assert not {"pandas", "mlflow", "numpy"} & set(modules)
