"""Each option is declared once, and shows up in signatures, in the help and in the reference."""

import inspect
import json
import shlex

import pandas as pd
import pytest

import aheadscore
from aheadscore.cli import main
from aheadscore.cli.flags import flags_for
from aheadscore.keywords import OptionKeywords
from aheadscore.options import Options, Purpose, options_by_purpose, parse_options
from tests.support.options_page import PAGE, options_page


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == options_page(), "Run python -m tests.support.options_page"


def test_every_option_has_a_purpose_and_a_keyword():
    grouped = [name for names in options_by_purpose().values() for name in names]
    assert grouped == list(Options.model_fields) == list(OptionKeywords.__annotations__)


@pytest.mark.parametrize("name", ["score", "compare", "rank"])
def test_signatures_show_the_options(name):
    function = getattr(aheadscore, name)
    assert Options.model_fields.keys() <= inspect.signature(function).parameters.keys()
    assert Options.model_fields["season"].description in function.__doc__


def test_the_help_groups_the_flags(capsys):
    with pytest.raises(SystemExit):
        main(["score", "--help"])
    text = capsys.readouterr().out
    assert text.index(f"\n{Purpose.CLASSES}:\n") < text.index("--threshold") < text.index(f"\n{Purpose.FILES}:\n")
    assert "--aggregate sum|mean" in text


@pytest.mark.parametrize(("name", "advice"), [("horizon", ""), ("model", " Did you mean 'model_col'?")])
def test_an_unknown_option_gets_advice_only_if_it_would_work(name, advice):
    with pytest.raises(aheadscore.InputError) as refusal:
        parse_options({name: 1})
    assert str(refusal.value) == f"There is no option {name!r}.{advice}"


def test_a_where_in_neither_table_is_an_error():
    with pytest.raises(aheadscore.InputError, match="where names 'shp'.*Did you mean 'shop'"):
        aheadscore.score(pd.DataFrame({"shop": ["a"], "y": 1, "yhat": 2}), where={"shp": "a"})


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--where a=1,2,b=x --where a=3", {"where": {"a": ["1", "2", "3"], "b": "x"}}),
        ("--where 'town=\"Paris, TX\"'", {"where": {"town": "Paris, TX"}}),
        ("--hierarchy total --hierarchy store,store/item", {"hierarchy": [[], ["store"], ["store", "item"]]}),
        ("--hierarchy '[[], [\"store\"]]'", {"hierarchy": [[], ["store"]]}),
        ("--time-col date,hour --series-col ''", {"time_col": ["date", "hour"], "series_col": []}),
        ("--time-col '' --forecast-col a,b --by x", {"time_col": [], "forecast_col": ["a", "b"], "by": "x"}),
        ("--missing-values - --first-step 0", {"missing_values": "-", "first_step": 0}),
    ],
)
def test_flags_say_what_the_library_options_do(monkeypatch, flags, options):
    def stop(forecasts, actuals, given, *_):
        assert parse_options(given) == parse_options(options)
        raise SystemExit(7)

    monkeypatch.setattr("aheadscore.api.score_models", stop)
    with pytest.raises(SystemExit, match="7"):
        main(["score", "table.csv", *shlex.split(flags)])


def test_advice_is_spelled_as_flags():
    message = (
        "series_col=[], time_col=['a b', 'c'], where={'m': ['x, y', 2]}, freq=..., quantile_cols={0.1: ...}, level=90."
    )
    assert flags_for(message) == [
        "--series-col ''",
        "--time-col 'a b,c'",
        "--where 'm=\"x, y\",2'",
        "--freq",
        "--quantile-cols",
        "--level 90",
    ]


def test_the_commands_advice_can_be_pasted(tmp_path, capsys):
    (path := tmp_path / "plan.csv").write_text("Month,Actual,Forecast\nJan,100,110\nFeb,120,100\nTotal,220,210\n")
    with pytest.raises(SystemExit, match="2"):
        main(["score", str(path)])
    advice = capsys.readouterr().err.partition("If that is right, add:")[2].splitlines()[0]
    with pytest.raises(SystemExit, match="0"):
        main(["score", str(path), "--json", *shlex.split(advice)])
    assert json.loads(capsys.readouterr().out)["all"]["outOfSample"]["mae"] == 15
