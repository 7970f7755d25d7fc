"""The command, MLflow's evaluator and the daily job give the oracle's figures too."""

import json

import mlflow
import pytest
import yaml

import aheadscore
from aheadscore.cli import main
from tests.generated import cases, checks, oracle, shapes
from tests.support.stores import using_store

pytestmark = pytest.mark.filterwarnings("ignore::aheadscore.MissingForecastWarning")

ON_DISK = [*shapes.FILES, *shapes.ENGINES]


@pytest.fixture
def client(tmp_path):
    with using_store(tmp_path) as client:
        yield client


@pytest.fixture
def command(capsys):
    """Runs the command and gives what it printed. Exit code 1, for a missed gate or an alert, is allowed."""

    def run(*arguments):
        earlier = capsys.readouterr().out
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        print(earlier, out, err)
        assert stopped.value.code in (0, 1) and "FAILED" not in err, err
        return out

    return run


def flags(options):
    """The options as they are typed on the command line. Those that are None are left out."""
    typed = []
    for name, value in options.items():
        if name == "where":
            typed += [f"--where={column}={kept}" for column, kept in value.items()]
            continue
        if name == "hierarchy":
            value = [oracle.level_name(kept) for kept in value]
        if isinstance(value, dict):
            value = [f"{key}={meaning}" for key, meaning in value.items()]
        if isinstance(value, list):
            value = ",".join(map(str, value)) + ("," if name == "bins" and len(value) == 1 else "")
        if value is not None:
            typed.append(f"--{name.replace('_', '-')}={value}")
    return typed


@pytest.mark.parametrize("seed", cases.seeds(12, slow=25))
def test_the_score_command(seed, shaped, command, tmp_path):
    case = cases.case(seed)
    call = shapes.for_score(case, shaped(case, 5, ON_DISK), case.model, tmp_path)
    found = json.loads(command("score", call.forecasts, "--json", *flags({"actuals": call.actuals, **call.options})))
    checks.assert_json(found, case, oracle.scored_rows(case, [case.model]))


@pytest.mark.parametrize("seed", cases.seeds(5, slow=12))
def test_the_rank_command(seed, shaped, command, tmp_path):
    case = cases.case_where(cases.has_rivals, seed)
    call = shapes.for_rank(case, shaped(case, 6, ON_DISK), tmp_path)
    files = [call.forecasts]
    if isinstance(call.forecasts, dict):
        files = [path.rename(path.with_stem(model)) for model, path in call.forecasts.items()]
    options = {"actuals": call.actuals, "metric": case.metric, **call.options}
    checks.assert_ranking(json.loads(command("rank", *files, "--json", *flags(options))), case)


@pytest.mark.parametrize("seed", cases.seeds(5, slow=12))
def test_the_compare_command(seed, shaped, command, tmp_path):
    case = cases.case_where(cases.has_rivals, seed)
    options = shapes.for_compare(case, shaped(case, 7, ON_DISK), tmp_path)
    files = [options.pop(side) for side in ("champion", "challenger") if side in options]
    found = json.loads(command("compare", *files, "--json", "--metric", case.metric, *flags(options)))
    checks.assert_comparison(found, case)


@pytest.mark.parametrize("seed", cases.seeds(4, slow=15))
def test_the_evaluator(seed, shaped, client, tmp_path):
    case = cases.case(seed)
    call = shapes.for_score(case, shaped(case, 8), case.model, tmp_path)
    config = call.options | {"html": False} | ({} if call.actuals is None else {"actuals": call.actuals})
    model_type = "binary-classifier" if config.pop("task", None) else "forecaster"
    result = mlflow.models.evaluate(
        data=aheadscore.dataset(call.forecasts), model_type=model_type, evaluator_config=config
    )
    expected = oracle.figures(case, oracle.out_of_sample(oracle.scored_rows(case, [case.model])))
    checks.assert_figures({name: result.metrics.get(f"outOfSample/all/{name}") for name in expected}, expected)
    checks.assert_score(aheadscore.load(result.run_id), case)


def can_be_watched(case):
    """Whether a day's figures depend on nothing but its forecasts and the table of actuals."""
    if case.kind == "events":
        return True
    stated = case.horizon not in ("from-start", "time alone")
    history = "actual" not in case.forecasts and oracle.scale_rule(case) != "window"
    return stated and history and (case.hourly or "days" in case.kind)


@pytest.mark.parametrize("seed", cases.seeds(2, slow=10))
def test_the_daily_job_and_its_span(seed, shaped, client, command, tmp_path):
    case = cases.case_where(can_be_watched, seed)
    call = shapes.for_score(case, shaped(case, 9, ON_DISK), case.model, tmp_path)
    client.create_registered_model("sales")
    client.set_registered_model_alias(
        "sales", "champion", client.create_model_version("sales", "unused://sales").version
    )
    entry = {"forecasts": str(call.forecasts), "options": call.options}
    entry |= {} if call.actuals is None else {"actuals": str(call.actuals)}
    config = {"lookback": 0, "models": {"sales": entry}}
    if case.hourly and case.clock.times.tz:
        config["timezone"] = cases.ZONE
    (path := tmp_path / "aheadscore.yaml").write_text(yaml.safe_dump(config))

    rows = oracle.out_of_sample(oracle.scored_rows(case, [case.model]))
    days = sorted(set(oracle.scored(rows)["time"].dt.date))[-3:]
    span = ["--config", path, "--from", days[0], "--to", days[-1]]
    command("daily", *span)

    runs = mlflow.search_runs(experiment_names=["aheadscore/sales"], output_format="list")
    run_of = {run.data.tags.get("aheadscore.day"): run.info.run_id for run in runs}
    for day in days:
        expected = oracle.figures(case, rows[rows["time"].dt.date == day])
        report = aheadscore.load(run_of[str(day)])
        assert report.counts["outOfSample"]["scored"] == expected.pop("rows")
        checks.assert_figures(report, expected, day)
    found = json.loads(command("span", "sales", *span, "--json"))
    checks.assert_json(found, case, rows[rows["time"].dt.date.isin(days)], ["outOfSample"])
