"""The follower's own answer to whether it could run a plan now."""

from riem_lfd_ros.execution.follower.cell import Cell
from riem_lfd_ros.execution.follower.controller import FULL_SPEED, scaling_refusal
from riem_lfd_ros.execution.protocol import Hand, HandState
from riem_lfd_ros.execution.readiness import Check, Level, attempt


def check_cell(cell: Cell, hand: Hand | None, now: int) -> list[Check]:
    """Check the arm, controller, gripper and obstacles at `now`, in nanoseconds."""

    def arm() -> str:
        x, y, z = cell.fresh_state(now).pose[:3]
        return f"the tool is at {x:.3f} {y:.3f} {z:.3f}"

    def controller() -> str | Check:
        if halt := cell.controller.halt():
            return Check("controller", halt, Level.FAILURE, "clear any stop, and start the program")
        if (state := cell.controller_state(now)) is None:
            return "it listens, and reports no state"
        if scaling_refusal(state):
            finding = f"its speed scaling is {100 * state.factor:.0f}%"
            return Check("controller", finding, Level.FAILURE, FULL_SPEED)
        return "active, at 100% speed"

    return [
        attempt("arm", arm, "start the robot's driver, with its clock in step with the follower's"),
        attempt(
            "controller",
            controller,
            "activate the controller on command_topic, and let only the follower command it",
        ),
        _check_gripper(cell, hand, now),
        attempt("obstacles", lambda: f"{len(cell.obstacles())} known", "mend or delete the marker"),
    ]


def _check_gripper(cell: Cell, hand: Hand | None, now: int) -> Check:
    if cell.gripper is None or hand is None:
        return Check("gripper", "none")
    if problem := cell.gripper.problem(now):
        cure = "start its driver, and check gripper_topic and finger_joints (docs/grippers.md)"
        return Check("gripper", problem, Level.FAILURE, cure)
    width = "" if hand.width is None else f", {1000 * hand.width:.1f} mm open"
    if hand.state is HandState.EMPTY:
        return Check("gripper", f"empty{width}")
    finding = "it has lost its object" if hand.state is HandState.LOST else "it may hold an object"
    cure = "before a new pick, take any object and run `riem-lfd gripper open`"
    return Check("gripper", finding + width, Level.WARNING, cure)
