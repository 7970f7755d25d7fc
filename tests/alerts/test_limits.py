import pytest
from pydantic import ValidationError

from aheadscore.daily.alerts import AlertConfig


def limits(*given):
    return AlertConfig.model_validate({"limits": given})


def far_off(rows):
    return rows.assign(error=rows.error + 4 * ((rows.step > 24) & (rows.series == "east")))


def test_a_limit_holds_its_own_bin(model, healthy):
    days = [*healthy[:2], model.day(2, far_off), model.day(3, far_off)]
    near, far = ({"metric": "MAE", "bin": name, "max": 1.2} for name in ("S+1:S+24", "S+25:S+48"))
    assert "limit" not in model.alerts(days, config=limits(near))
    alert = model.alerts(days, config=limits(far))["limit"]
    assert (alert.bin, alert.since, alert.reference, alert.series) == ("S+25:S+48", model.date(2), 1.2, ("east",))
    assert alert.value == days[-1].digest.cells["S+25:S+48"].values["mae"]


def test_a_lower_limit(model, healthy):
    alert = model.alerts(healthy, config=limits({"metric": "coverage80", "min": 0.95}))["limit"]
    assert alert.since == model.date(0)
    assert "below the limit of 0.95" in str(alert)


def test_a_partial_day_breaks_no_limit(model, healthy):
    partial = model.day(14, lambda rows: far_off(rows).assign(y=rows.y.where(rows.series == "east")), final=False)
    assert partial.digest.cells["all"].values["mae"] > 1.2
    assert not model.alerts([*healthy, partial], config=limits({"metric": "mae", "max": 1.2}))


def test_a_limit_with_nothing_to_check_is_named(model, healthy):
    (note,) = model.findings(healthy, config=limits({"metric": "mae", "bin": "S+1:S+12", "max": 1})).notes
    assert "S+1:S+12" in note and "S+1:S+24" in note


def test_a_rule_can_be_switched_off(model, healthy):
    assert not model.alerts(healthy, today=model.date(20), config=AlertConfig(disable=["missing"]))


@pytest.mark.parametrize(
    ("section", "cause"),
    [
        ({"disable": ["biass"]}, "'bias'"),
        ({"limit": []}, "Extra inputs"),
        ({"limits": [{"metric": "mea", "max": 1}]}, "Did you mean"),
        ({"limits": [{"metric": "mae"}]}, "min, max or both"),
        ({"limits": [{"metric": "mae", "min": 2, "max": 1}]}, "no value could pass"),
        ({"limits": [{"metric": "mae", "bin": "1:24", "max": 1}]}, r"S\+1:S\+24"),
    ],
)
def test_a_bad_section_names_the_cause(section, cause):
    with pytest.raises(ValidationError, match=cause):
        AlertConfig.model_validate(section)
