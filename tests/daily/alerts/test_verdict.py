import numpy as np
import pytest
from scipy import signal

from aheadscore.daily.alerts.verdict import Losses, judge


def days_of(differences):
    return [Losses(1, 1, 10, 10 + difference) for difference in differences]


def test_the_sequence_follows_its_formula():
    """27 days have 9 cosine terms. One wave of amplitude 1 among them has a square of 27 / 2."""
    wave = np.cos(np.pi * 3 * (np.arange(27) + 0.5) / 27)
    found = judge("all", days_of(wave - 2), 1)
    t, g = -2 / (27 / 2 / 9 / 27) ** 0.5, 1 + 0.132 * 27
    evidence = g**-0.5 * ((1 + t**2 / 9) / (1 + t**2 / (9 * g))) ** 5
    assert (found.statistic, found.p_value, found.verdict) == (pytest.approx(t), pytest.approx(1 / evidence), "better")
    assert judge("all", days_of(wave - 2 - found.high), 1).p_value == pytest.approx(0.05)


def test_no_verdict_comes_before_the_fourteenth_day_or_without_a_difference():
    assert "13, of 14 needed" in judge("all", days_of([-5] * 13), 1).reason
    assert judge("all", days_of([5] * 14), 1).verdict == "worse"
    assert judge("all", days_of([0] * 50), 1).verdict == "undecided"
    assert "so far ahead" in judge("all", days_of([-5] * 30), 28).reason


def test_equal_versions_are_seldom_called_different_however_often_they_are_read():
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(100):
        days = days_of(signal.lfilter([1], [1, -0.3], rng.standard_t(5, 200)))
        wrong += any(judge("all", days[:count], 1).verdict != "undecided" for count in range(14, 200, 3))
    assert wrong <= 8
