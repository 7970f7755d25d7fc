"""Jobs that die, race or lose their server."""

import itertools
import signal
from datetime import date

import pytest
from mlflow import MlflowClient
from mlflow.entities import ViewType

import aheadscore
from aheadscore import InputError
from aheadscore.daily import job
from aheadscore.daily.config import load_config
from aheadscore.tracking.logging import read_report
from aheadscore.tracking.record import DailyRecord
from aheadscore.tracking.server import ServerDown, reach
from aheadscore.tracking.side_runs import SideRuns
from tests.support.faults import processes, start_job
from tests.support.fleet import current_runs, issued, readings, register, runs_of, write_config
from tests.support.stores import free_port, fresh_store, mlflow_server, using_store

DAY = date(2024, 3, 5)
SLOT = ("1", DAY)
ACTUALS = readings("2024-03-01", "2024-03-07")
FORECASTS = issued(ACTUALS, horizon=24)


def revise(folder, by, lookback=0):
    """A config whose actuals have all moved, and the day's mae."""
    actuals = ACTUALS.assign(actual=ACTUALS["actual"] + by)
    report = aheadscore.score(FORECASTS[FORECASTS["time"].dt.date == DAY], actuals)
    return write_config(folder, FORECASTS, actuals, lookback=lookback), report.to_dict()["all"]["outOfSample"]["mae"]


def run(path, day=DAY):
    summary = job.run(load_config(path), day)
    assert summary["failures"] == {}
    return summary


def assert_whole(client, mae, days=1):
    runs = current_runs(client, "load")
    one = runs["1", str(DAY)]
    assert len(runs) == days
    assert one.data.metrics["outOfSample/all/mae"] == pytest.approx(mae)
    assert len(client.get_metric_history(one.info.run_id, "outOfSample/samplesAhead/mae")) == 24
    assert read_report(client, one.info.run_id).to_dict()["all"]["outOfSample"]["mae"] == pytest.approx(mae)
    fleet = client.search_runs([client.get_experiment_by_name("aheadscore").experiment_id])
    assert {each.info.status for each in fleet} == {"FINISHED"}
    assert len({each.info.run_name for each in fleet}) == len(fleet)


@pytest.mark.slow
def test_after_a_kill_at_any_write_the_next_job_leaves_one_whole_run(client, tmp_path):
    register(client, "load", "champion")
    path, good = revise(tmp_path, 0)
    run(path)
    for write in itertools.count():
        path, mae = revise(tmp_path, write + 1)
        process = start_job(path, DAY, killed_at=write)
        process.join()
        finished = [one for one in runs_of(client, "load") if one.info.status == "FINISHED"]
        assert {round(one.data.metrics["outOfSample/all/mae"], 9) for one in finished} & {round(good, 9), round(mae, 9)}
        run(path)
        assert_whole(client, good := mae)
        if process.exitcode == 0:
            break
        assert process.exitcode == -signal.SIGKILL
    assert write >= 10


def test_a_run_left_by_a_killed_backfill_is_cleared_by_a_job_for_another_day(client, tmp_path):
    register(client, "load", "champion")
    path, mae = revise(tmp_path, 0)
    start_job(path, date(2024, 3, 6), killed_at=3).join()
    assert [one.info.status for one in runs_of(client, "load")] == ["RUNNING"]
    run(path)
    assert_whole(client, mae)


def test_a_job_that_is_overtaken_keeps_the_other_jobs_run(client, monkeypatch):
    with reach(None) as server:
        server.ensure_experiment("fleet")
        slow, quick = SideRuns(server, "fleet"), SideRuns(server, "fleet")
        create, theirs = slow.create, []

        def overtaken(*arguments):
            theirs.append(quick.one("tag", "key", "name").info.run_id)
            return create(*arguments)

        monkeypatch.setattr(slow, "create", overtaken)
        assert [slow.one("tag", "key", "name").info.run_id] == theirs
    assert [run.info.run_id for run in client.search_runs([slow.experiment_id])] == theirs


@pytest.mark.slow
def test_jobs_that_race_leave_one_run_a_day(client, tmp_path):
    register(client, "load", "champion")
    for revision in range(2):  # first with no experiment yet, then with runs to replace
        path, mae = revise(tmp_path, revision, lookback=2)
        barrier = processes().Barrier(2)
        racers = [start_job(path, DAY, barrier=barrier) for _ in range(2)]
        for racer in racers:
            racer.join()
        assert [racer.exitcode for racer in racers] == [0, 0]
        assert_whole(client, mae, days=3)


def test_a_writer_whose_run_is_cleared_away_writes_it_again(client):
    with reach() as server:
        attempts = []

        def fill(run):
            if not attempts:
                DailyRecord(server, "aheadscore/load", "load").tidy()
            attempts.append(run.info.run_id)
            client.log_metric(run.info.run_id, "mae", 1)

        entry = DailyRecord(server, "aheadscore/load", "load").write(SLOT, "final", {"fingerprint": "a"}, fill)
    assert len(attempts) == 2
    assert current_runs(client, "load")["1", str(DAY)].info.run_id == entry.id == attempts[1]


def test_a_run_that_is_finished_while_being_cleared_away_survives(client, monkeypatch):
    with reach() as server:
        writer = DailyRecord(server, "aheadscore/load", "load")
        writer.write(SLOT, "final", {"fingerprint": "old"}, lambda run: None)
        seen = []

        def look_while_running(run):
            seen.extend(client.search_runs([writer.experiment_id], "attributes.status = 'RUNNING'"))

        entry = writer.write(SLOT, "final", {"fingerprint": "new"}, look_while_running)
        search = MlflowClient.search_runs

        def late_answer(self, ids, condition="", **others):
            found = search(self, ids, condition, **others)
            found.extend(seen if "!= 'FINISHED'" in condition else [])
            return found

        monkeypatch.setattr(MlflowClient, "search_runs", late_answer)
        DailyRecord(server, "aheadscore/load", "load").tidy()
    assert len(seen) == 1
    assert current_runs(client, "load")["1", str(DAY)].info.run_id == entry.id


def test_a_timeout_leaves_the_last_good_run_and_nothing_running(client, tmp_path, monkeypatch):
    class Timeout(BaseException):
        pass

    def expire(*args, **kwargs):
        raise Timeout

    register(client, "load", "champion")
    path, good = revise(tmp_path, 0)
    run(path)
    monkeypatch.setattr(MlflowClient, "log_batch", expire)
    with pytest.raises(Timeout):
        run(revise(tmp_path, 1)[0])
    assert_whole(client, good)


@pytest.mark.slow
def test_a_server_that_goes_away_midway_is_named_and_the_next_job_repairs_the_record(tmp_path, monkeypatch):
    store, log_batch = fresh_store(tmp_path), MlflowClient.log_batch
    with (
        mlflow_server(tmp_path, store) as server,
        using_store(tmp_path, server.url.replace("//", "//me:hunter2@")) as client,
    ):
        register(client, "load", "champion")
        path, good = revise(tmp_path, 0)
        summary = run(path)
        assert summary["models"][0]["url"].startswith(f"{server.url}/#/experiments/")
        assert_whole(client, good)

        path, mae = revise(tmp_path, 1)
        with monkeypatch.context() as patch, pytest.raises(ServerDown, match=f"{server.url} is down") as raised:
            patch.setattr(
                MlflowClient, "log_batch", lambda *args, **kwargs: (server.stop(), log_batch(*args, **kwargs))
            )
            run(path)
        assert raised.value.__cause__ is None and raised.value.__suppress_context__
        assert sorted(one.info.status for one in runs_of(MlflowClient(store), "load")) == ["FINISHED", "RUNNING"]

        with mlflow_server(tmp_path, store, port=server.port):
            run(path)
            assert_whole(client, mae)
            assert len(runs_of(client, "load", ViewType.ALL)) == 3
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and b"hunter2" in file.read_bytes()]


def test_a_database_store_that_is_down_is_named_without_its_password(tmp_path):
    uri = f"postgresql+psycopg://me:hunter2@127.0.0.1:{free_port()}/mlflow"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ServerDown, match="is down") as raised:
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        run(revise(tmp_path, 0)[0])
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(("uri", "message"), [("", "No MLflow tracking URI"), ("sqlite:///typo.db", "no MLflow store")])
def test_no_store_is_created_by_accident(tmp_path, monkeypatch, uri, message):
    path, _ = revise(tmp_path, 0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    before = set(tmp_path.iterdir())
    with pytest.raises(InputError, match=message):
        run(path)
    assert set(tmp_path.iterdir()) == before


def test_a_deleted_experiment_says_how_to_restore_it(client, tmp_path):
    register(client, "load", "champion")
    client.delete_experiment(client.create_experiment("aheadscore/load"))
    assert "mlflow experiments restore" in job.run(load_config(revise(tmp_path, 0)[0]), DAY)["failures"]["load"]
