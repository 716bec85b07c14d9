"""What moved key poses do to a skill's verdict, which training gave before they moved."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riem_lfd_ros.demonstrations.findings import Finding, Level, quantity
from riem_lfd_ros.geometry.poses import Array
from riem_lfd_ros.skill.model import Model

MOVED, BELOW, OFF_OBJECT = "Moved by edits", "Below the recordings", "Moved off its object"
FIDELITY = "Whole skill beyond the recordings"
FINE_TUNING = 0.01  # metres by which a key pose may move without a remark
MOST_OFF_OBJECT = 0.03  # metres, past which the fingers miss a part


def with_moves_checked(model: Model) -> Model:
    """Return the model with findings on where its edits have taken the motion."""
    if model.roadmap.learnt is None or not _was_moved(model):
        return model
    shown = model.roadmap.learnt
    if model.unedited is not None and not _was_moved(model.unedited):
        shown = model.unedited.roadmap.consensus  # which differs in a skill fixed to one scene
    kept = [
        finding
        for finding in model.quality["findings"]
        if finding["check"] not in (MOVED, BELOW, OFF_OBJECT)
        # Training measured that pass on a plan which no longer runs.
        and (finding["check"], finding["level"]) != (FIDELITY, Level.PASS)
    ]
    found = [finding.to_mapping() for finding in _findings(model, shown)]
    return replace(model, quality=model.quality | {"findings": kept + found})


def _was_moved(model: Model) -> bool:
    return any(edit.action == "move" for edit in model.listed_edits)


def _findings(model: Model, shown: Array) -> Iterator[Finding]:
    nodes, places = model.main_route
    path, stages = model.roadmap.consensus[nodes, :3], model.task.stages
    shifts = (path - shown[nodes, :3])[places]
    sizes = np.linalg.norm(shifts, axis=1)

    def finding(check: str, k: int, message: str, figure: float, most: float) -> Finding:
        name, position = stages[k].name, tuple(stages[k].pose[:3])
        return Finding(check, Level.FAULT, message, figure, most, key_pose=name, position=position)

    def move(k: int, offset: Array) -> tuple[tuple[str, ...]]:
        return (("--move", stages[k].name, *(f"{x + 0.0:g}" for x in offset.round(4))),)

    faults = {}
    lowered = np.flatnonzero(shifts[:, 2] < -1e-6)
    # Each part of the path is blamed on the nearest key pose that was lowered.
    apart = np.abs(np.arange(len(path))[:, None] - places[lowered])
    most = max(model.settings.planning.floor_margin, FINE_TUNING)
    for column, k in enumerate(lowered.tolist()):
        depth = shown[:, 2].min() - path[apart.argmin(1) == column, 2].min(initial=np.inf)
        if depth > most:
            message = (
                f"At {stages[k].name}, an edit takes the tool {quantity(depth)} below anything "
                "that was shown, where the table may be. If there is room, raise floor_margin."
            )
            fix = move(k, np.array([0, 0, depth]))
            faults[k] = replace(finding(BELOW, k, message, depth, most), mend=fix)
    for k, stage in enumerate(stages):
        takes_object = stage.grasp and stage.frame is not None and stage.frame.object
        if takes_object and sizes[k] > MOST_OFF_OBJECT and k not in faults:
            message = (
                f"An edit has moved {stage.name} by {quantity(sizes[k])} from where the recordings "
                f"take {stage.carried or stage.anchor}. To take it there, record that."
            )
            fault = finding(OFF_OBJECT, k, message, sizes[k], MOST_OFF_OBJECT)
            faults[k] = replace(fault, mend=move(k, -shifts[k]))
    yield from faults.values()

    k = int(sizes.round(4).argmax())
    message = (
        f"An edit has moved {stages[k].name} by {quantity(sizes[k])}. No recording shows that "
        "there is room, so watch the first run."
    )
    level = Level.NOTE if sizes[k] > FINE_TUNING + 1e-6 else Level.PASS
    moved = finding(MOVED, k, message if level is Level.NOTE else "", sizes[k], FINE_TUNING)
    yield replace(moved, level=level)
