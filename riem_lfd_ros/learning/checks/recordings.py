"""Every check that needs only the recordings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from riem_lfd_ros.demonstrations.cleaning import Segment, clean
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level
from riem_lfd_ros.demonstrations.task_actions import find_task_actions
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.learning.checks.gripper import check_gripper
from riem_lfd_ros.learning.checks.objects import check_objects
from riem_lfd_ros.learning.checks.paths import check_breaks, check_likeness, check_surplus
from riem_lfd_ros.learning.checks.places import check_places
from riem_lfd_ros.learning.checks.variants import check_variants
from riem_lfd_ros.learning.checks.wording import name_of
from riem_lfd_ros.learning.objects.reference import ReferenceScene, into_reference_scene
from riem_lfd_ros.learning.selection import select_segments
from riem_lfd_ros.learning.variants import find_variants
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.model import Variant


def check_before_training(
    demos: Sequence[Demonstration], settings: Settings
) -> tuple[list[Finding], ReferenceScene]:
    """Return what training would find in recordings, or why it would refuse them, and their scene.

    Their file names must differ, as `named_copies` makes them.
    """
    radius = settings.planning.corridor_radius
    try:
        scene = into_reference_scene(demos, settings)
        segments = select_segments(scene.demonstrations, radius)
        actions = find_task_actions([s.demonstration for s in segments if s.whole])
    except DemonstrationError as refusal:
        segments = [segment for demo in demos for segment in clean(demo)]
        # With no reference scene, recordings with objects cannot be compared.
        compared = not any(demo.objects for demo in demos)
        found = check_recordings(demos, segments) if compared else check_breaks(demos, segments)
        refused = Finding("Training", Level.FAULT, f"Training would be refused: {refusal}.")
        # Nothing is trained, so no skill can be edited.
        findings = [refused, *(replace(finding, mend=()) for finding in found)]
        return findings, ReferenceScene(list(demos), (), {})
    _, variants, start_chooses = find_variants(segments, actions, radius)
    findings = [
        *check_recordings(*on_own_clocks(demos, segments), variants),
        *check_variants(variants, start_chooses),
        *check_objects(demos, scene.anchors),
    ]
    return findings, scene


def on_own_clocks(
    demos: Sequence[Demonstration], segments: list[Segment]
) -> tuple[list[Demonstration], list[Segment]]:
    """Return recordings and their segments with the poses of the reference scene, as learnt.

    Carrying a recording there also changed its times, but users know it, and trim it, by its own.
    """
    carried = {segment.demonstration.name: segment.demonstration for segment in segments}
    own = {demo.name: replace(demo, poses=carried.get(demo.name, demo).poses) for demo in demos}
    segments = [replace(s, demonstration=own[s.demonstration.name]) for s in segments]
    return list(own.values()), segments


def check_recordings(
    demos: Sequence[Demonstration], segments: list[Segment], variants: Sequence[Variant] = ()
) -> list[Finding]:
    """Return the findings on recordings, whose file names must differ, and their cleaned parts.

    Each check leaves out the recordings that an earlier one drops. So a flaw is told once, and the
    findings' mends together leave recordings that agree.
    """
    findings = list(check_breaks(demos, segments))
    whole = [segment for segment in segments if segment.whole]
    unbroken = [segment.demonstration for segment in whole]
    actions = find_task_actions(unbroken, strict=False)

    def without(option: str, among: Iterable[int], found: list[Finding]) -> dict[int, Segment]:
        names = {mend[1] for finding in found for mend in finding.mend if mend[0] == option}
        return {k: whole[k] for k in among if name_of(unbroken[k]) not in names}

    findings += check_gripper(unbroken, actions)
    sound = without("--drop", range(len(whole)), findings)
    surplus = check_surplus(sound, actions)
    # Wandering moves an end, and a grasp elsewhere looks like wandering.
    ending, fixed = without("--trim", sound, surplus), variants[0].recordings if variants else ()
    findings += check_places(unbroken, actions, sound, ending, fixed)
    alike = without("--drop", sound, findings)
    findings += surplus if len(alike) == len(sound) else check_surplus(alike, actions)
    untouched = without("--trim", without("--drop", alike, findings), findings)
    findings += check_likeness(list(untouched.values()))
    return [*findings, *_count(demos)]


def _count(demos: Sequence[Demonstration]) -> Iterator[Finding]:
    if len(demos) == 1:
        message = "One recording shows no variation. Three or more give plans more room."
        yield Finding("Recordings", Level.NOTE, message)
