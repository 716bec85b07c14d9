"""`riem-lfd compile`."""

from importlib.util import find_spec

from riem_lfd_ros.cli.app import app
from riem_lfd_ros.errors import RiemLfdError


@app.command("compile")
def compile_kernels() -> None:
    """Compile the planner's and the follower's kernels now, so that their first start is quick."""
    from riem_lfd_ros.compiled import CACHE_ROOT, showing_progress
    from riem_lfd_ros.execution.coordinator.skills import load_warm
    from riem_lfd_ros.files import example_skill_directory

    if CACHE_ROOT is None:
        raise RiemLfdError("the kernels cannot be kept: set NUMBA_CACHE_DIR to a writable folder")
    with showing_progress():
        load_warm(example_skill_directory("block_on_target"))
        if find_spec("pinocchio"):
            from riem_lfd_ros.robot.inverse_kinematics import warm_up

            warm_up()
    print(f"The kernels are in {CACHE_ROOT}")
