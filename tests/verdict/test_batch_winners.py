"""The lead that makes a change in a batch a winner."""

import random

from provenloop.core.model.settings import make_settings
from provenloop.core.verdict.batch import Batch, Planner


def least_winning_gain(noise, *, spare_runs):
    rule = make_settings({"goal": "g", "command": "c", "metric": "m", "direction": "lower", "noise": noise}).rule
    for gain in range(100):
        batch, chance = Batch(), random.Random(1)
        for time in range(24):
            members = [1] * (time % 4 == 3)
            batch.add(members, chance.gauss(1000, 20) - gain * len(members), time, confirms=False)
        if Planner(batch, {1: 0}, rule, lambda *_: True, spare_runs=spare_runs).next_run(may_ride=True).confirms:
            return gain
    raise AssertionError("no gain wins")


def test_runs_to_spare_ask_a_larger_gain_of_a_timing_but_not_of_a_seeded_metric():
    assert least_winning_gain("timing", spare_runs=True) > least_winning_gain("timing", spare_runs=False) > 0
    assert least_winning_gain("seed", spare_runs=True) == least_winning_gain("seed", spare_runs=False) > 0
