import math

import pytest
from rclpy.parameter import Parameter
from support.ros import Probe

from riem_lfd_ros.errors import SettingsError
from riem_lfd_ros.ros.common.parameters import declare, declare_section, read_section
from riem_lfd_ros.settings import PlanningSettings


def started_with(**values):
    return Probe(parameter_overrides=[Parameter(name, value=v) for name, v in values.items()])


def test_an_integer_serves_as_a_float_at_the_start_and_later():
    with started_with(max_speed=1, home=[0, 1]) as probe:
        settings = declare_section(probe.node, PlanningSettings(), read_only=False)
        assert settings == PlanningSettings(max_speed=1.0)
        assert probe.node.get_parameter("max_speed").type_ == Parameter.Type.DOUBLE
        assert probe.node.set_parameters([Parameter("pace", value=2)])[0].successful
        assert read_section(probe.node, settings).pace == 2.0
        home = declare(probe.node, "home", [0.0], "Joints")
        assert [type(value) for value in home] == [float, float]


def test_the_descriptor_has_the_description_and_range():
    with Probe() as probe:
        declare(probe.node, "rate", 10.0, "Samples a second", limits=(1, 100))
        descriptor = probe.node.describe_parameter("rate")
        assert descriptor.description == "Samples a second"
        assert descriptor.floating_point_range[0].to_value == 100.0
        assert not probe.node.set_parameters([Parameter("rate", value=20.0)])[0].successful


@pytest.mark.parametrize("value", [0, 101.0, math.nan, "fast", True])
def test_a_bad_value_is_refused_by_name(value):
    with started_with(rate=value) as probe:
        with pytest.raises(SettingsError, match="rate must be a number from 1 to 100"):
            declare(probe.node, "rate", 10.0, "Rate", limits=(1, 100))
        declare(probe.node, "later", 10.0, "Rate", limits=(1, 100), read_only=False)
        assert not probe.node.set_parameters([Parameter("later", value=value)])[0].successful
        assert probe.node.get_parameter("later").value == 10.0


def test_an_unknown_choice_lists_the_valid_ones():
    with started_with(mode="x") as probe, pytest.raises(SettingsError, match="'a', 'b', got 'x'"):
        declare(probe.node, "mode", "a", "Mode", choices=("a", "b"))
