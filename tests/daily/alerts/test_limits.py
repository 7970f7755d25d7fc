import pytest
from pydantic import ValidationError

from aheadscore import InputError, Metric
from aheadscore.daily.alerts import AlertConfig, check_limits
from aheadscore.engines import open_job
from aheadscore.options import Options
from aheadscore.table.input import open_input
from tests.daily.alerts.forecaster import day_of, episodes, open_alerts, replay

WORST = Metric("overshoot", {"over": lambda rows: rows.error.clip(min=0)})


def far_off(rows):
    return rows.assign(error=rows.error + 4 * ((rows.step > 24) & (rows.series == "east")))


def test_a_limit_holds_its_own_bin(model, healthy):
    days = healthy[:2] + model.days(2, 4, far_off)
    near, far = ({"metric": "MAE", "bin": name, "max": 1.2} for name in ("S+1:S+24", "S+25:S+48"))
    assert "limit" not in open_alerts(days, limits=[near])
    fault = open_alerts(days, limits=[far])["limit"]
    assert (fault.bin, fault.since, fault.reference, fault.series) == ("S+25:S+48", day_of(2), 1.2, ("east",))
    assert (fault.metric, fault.value) == ("mae", days[-1].digest.cells["S+25:S+48"].values["mae"])


def test_each_limit_is_an_episode_of_its_own(healthy):
    low, high = episodes(healthy, limits=[{"metric": "coverage80", "min": 0.95}, {"metric": "mae", "max": 0.1}])
    assert low.fault.since == high.fault.since == day_of(0)
    assert "below the limit of 0.95" in low.fault.finding and "above the limit of 0.1" in high.fault.finding


def test_a_limit_on_the_users_own_metric(model):
    fault = open_alerts(model.days(0, 1, metrics=[WORST]), limits=[{"metric": "overshoot", "max": 0.1}])["limit"]
    assert fault.value == pytest.approx(0.399, abs=0.1)


def test_a_partial_day_breaks_no_limit(model, healthy):
    def only_east(rows):
        return far_off(rows).assign(y=rows.y.where(rows.series == "east"))

    partial = model.days(20, 21, only_east, final=False)
    assert partial[0].digest.cells["all"].values["mae"] > 1.2
    assert not episodes(healthy + partial, limits=[{"metric": "mae", "max": 1.2}])


def test_a_limit_with_nothing_to_check_is_named(healthy):
    (note,) = replay(healthy, limits=[{"metric": "mae", "bin": "S+49:S+72", "max": 1}]).notes["3"]
    assert "S+49:S+72" in note and "S+1:S+24" in note


@pytest.mark.parametrize(
    ("limit", "options", "cause"),
    [
        ({"metric": "AUC"}, {}, "no such metric"),
        ({"metric": "coverage95"}, {}, "no such metric.*coverage80"),
        ({"metric": "rmse"}, {"metrics": ["mae"]}, "no such metric"),
        ({"bin": "S+1:S+12"}, {}, r"step 1 is in the bin 'S\+1:S\+24'"),
        ({"bin": "S+49:S+72"}, {}, "no further than step 48"),
        ({"bin": "S+7:S+24"}, {"bins": [6]}, r"'S\+7:S\+48'"),
        ({"bin": "D+1"}, {}, r"such as 'S\+1:S\+24'"),
        ({"bin": "S+1:S+24"}, {"bins": "calendar"}, r"such as 'D\+1'"),
        ({"bin": "D+4"}, {"bins": "calendar"}, "no further than step 48"),
        ({"segment": {"brand": "a"}}, {}, "not scored by 'brand'"),
        ({"bin": "S+25:S+48", "metric": "coverage80"}, {}, None),
        ({"bin": "S+7:S+48"}, {"bins": [6]}, None),
        ({"bin": "D+2"}, {"bins": "calendar"}, None),
        ({"metric": "overshoot"}, {"metrics": [WORST]}, None),
    ],
)
def test_a_limit_that_the_model_cannot_have_is_refused(model, limit, options, cause):
    config = AlertConfig.model_validate({"limits": [{"metric": "mae", "max": 1} | limit]})
    table, actuals = model.tables(0, -30)
    with open_job(open_input([(table, None)], actuals, Options(**options))) as job:
        if cause is None:
            return check_limits(config, job)
        with pytest.raises(InputError, match=cause):
            check_limits(config, job)


def test_a_mistyped_metric_is_known_without_any_data():
    config = AlertConfig.model_validate({"limits": [{"metric": "overshot", "max": 1}]})
    with pytest.raises(ValueError, match="Did you mean 'overshoot'"):
        config.check_metric_names([WORST])


def test_a_rule_can_be_switched_off(healthy):
    assert episodes(healthy, today=day_of(25))
    assert not episodes(healthy, today=day_of(25), disable=["missing"])


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"disable": ["biass"]}, "'bias'"),
        ({"limit": []}, "Extra inputs"),
        ({"remind": 0}, "greater than or equal to 1"),
        ({"limits": [{"metric": "mae"}]}, "min, max or both"),
        ({"limits": [{"metric": "mae", "min": 2, "max": 1}]}, "no value could pass"),
        ({"limits": [{"metric": "mae", "bin": "1:24", "max": 1}]}, r"S\+1:S\+24"),
    ],
)
def test_a_bad_section_names_the_cause(section, cause):
    with pytest.raises(ValidationError, match=cause):
        AlertConfig.model_validate(section)
