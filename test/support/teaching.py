"""Teach the simulated Panda by guiding it, as a person would, while the recorder runs."""

from contextlib import contextmanager

from support.gazebo import Simulation, call_gazebo
from support.skills import QUICK

from riem_lfd_ros import load_demonstrations, train
from riem_lfd_ros.sim.panda import BASE_FRAME, TOOL_FRAME


class Classroom(Simulation):
    """A simulation with the recorder, which keeps recordings and skills in `folder`."""

    def __init__(self, folder, **arguments):
        super().__init__(record=True, record_folder=str(folder / "demos"), **arguments)
        self._folder, self._learnt, self._loaded = folder, set(), 0

    @contextmanager
    def recording(self):
        self.trigger("riem_lfd/record/start")
        yield
        self.trigger("riem_lfd/record/stop")

    def learn(self, settings=QUICK):
        """Train on the three recordings since the last time, and load the skill."""
        files = sorted(set(self._folder.glob("demos/*.csv")) - self._learnt)
        self._learnt.update(files)
        demonstrations = load_demonstrations(files)
        assert len(demonstrations) == 3
        call_gazebo("control", "WorldControl", "pause: true")  # which frees a core
        skill = train(demonstrations, settings=settings, progress=False)
        call_gazebo("control", "WorldControl", "pause: false")
        assert (skill.base_frame, skill.tool_frame) == (BASE_FRAME, TOOL_FRAME)
        self.load(skill)
        return skill

    def load(self, skill):
        """Have the running planner use a skill."""
        self._loaded += 1
        skill.save(self._folder / f"skill_{self._loaded}")
        self.set_parameter("skill", str(self._folder / f"skill_{self._loaded}"))
