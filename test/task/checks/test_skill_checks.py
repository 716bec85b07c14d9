"""The verdict after training."""

import numpy as np
import pytest
from support.flaws import HOME, OVER, pick_and_place
from support.motions import shown
from support.skills import QUICK

from riem_lfd_ros import Plan, Skill, train
from riem_lfd_ros.demonstrations.cleaning import clean
from riem_lfd_ros.demonstrations.findings import Level
from riem_lfd_ros.skill.summary import quality_lines
from riem_lfd_ros.task.checks.skill import check_fidelity

END = (0.7, 0, 0.3, 0)


def press(depth):
    return shown(HOME, OVER, (0.5, 0, 0.3 - depth, 0), OVER, END, name="press.csv")


def as_plan(demo):
    still = np.zeros((len(demo.poses), 12))
    return Plan.from_table(np.c_[demo.times, demo.poses, still], "node")


def test_a_plan_may_miss_only_what_the_recordings_differ_by():
    def finding(depths, planned):
        return check_fidelity(as_plan(press(planned)), [clean(press(d))[0] for d in depths])

    assert finding([0.03] * 3, 0.03).level is Level.PASS
    assert finding([0.02, 0.06], 0.04).level is Level.PASS
    missed = finding([0.03] * 3, 0.015)
    assert missed.level is Level.FAULT
    assert "misses press.csv" in missed.message
    assert missed.figure == pytest.approx(0.015, abs=0.004)
    assert missed.position == pytest.approx((0.5, 0, 0.27), abs=0.004)


@pytest.mark.slow
def test_training_on_three_places_is_not_ready_and_the_skill_remembers(tmp_path, capsys):
    demos = [pick_and_place(f"demo_{k}.csv", 0.1 * k) for k in range(3)]
    train(demos, 0, QUICK).save(tmp_path)
    kept = " ".join(quality_lines(Skill.load(tmp_path).model.quality))
    for text in (" ".join(capsys.readouterr().err.split()), kept):
        assert "ready to use" not in text
        assert "At grasp" in text
        assert "100 mm" in text
