"""Every check that needs only the recordings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from riem_lfd_ros.demonstrations.cleaning import Segment, clean
from riem_lfd_ros.demonstrations.demonstration import Demonstration
from riem_lfd_ros.demonstrations.findings import Finding, Level
from riem_lfd_ros.errors import DemonstrationError
from riem_lfd_ros.settings import Settings
from riem_lfd_ros.skill.model import Variant
from riem_lfd_ros.task.checks.gripper import check_gripper
from riem_lfd_ros.task.checks.paths import check_breaks, check_likeness, check_surplus
from riem_lfd_ros.task.checks.places import check_places
from riem_lfd_ros.task.checks.variants import check_variants
from riem_lfd_ros.task.checks.wording import name_of
from riem_lfd_ros.task.cuts import gripper_cuts
from riem_lfd_ros.task.gripper import find_task_actions
from riem_lfd_ros.task.reference import ReferenceScene, into_reference_scene
from riem_lfd_ros.task.selection import select_segments
from riem_lfd_ros.task.structure import whole_cuts
from riem_lfd_ros.task.variants import find_variants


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
        cuts = whole_cuts(segments, scene)
    except DemonstrationError as refusal:
        segments = [segment for demo in demos for segment in clean(demo)]
        # With no reference scene, recordings with objects cannot be compared.
        compared = not any(demo.objects for demo in demos)
        found = check_recordings(demos, segments) if compared else check_breaks(demos, segments)
        refused = Finding("Training", Level.FAULT, f"Training would be refused: {refusal}.")
        # Nothing is trained, so no skill can be edited.
        findings = [refused, *(replace(finding, mend=()) for finding in found)]
        return findings, ReferenceScene(list(demos))
    _, variants, start_chooses = find_variants(segments, cuts, radius)
    findings = [
        *check_recordings(*on_own_clocks(demos, segments, scene), variants, scene),
        *check_variants(variants, start_chooses),
    ]
    return with_sound_advice(findings, len(demos)), scene


def on_own_clocks(
    demos: Sequence[Demonstration], segments: list[Segment], scene: ReferenceScene
) -> tuple[list[Demonstration], list[Segment]]:
    """Return recordings and their segments with the poses of the reference scene, as learnt.

    Carrying a recording there also changed its times, but users know it, and trim it, by its own.
    """
    carried = {demo.name: demo.poses for demo in scene.demonstrations}
    own = {d.name: replace(d, poses=carried[d.name]) for d in demos if d.name in carried}
    segments = [replace(s, demonstration=own[s.demonstration.name]) for s in segments]
    return list(own.values()), segments


def check_recordings(
    demos: Sequence[Demonstration],
    segments: list[Segment],
    variants: Sequence[Variant] = (),
    scene: ReferenceScene | None = None,
) -> list[Finding]:
    """Return the findings on recordings, whose file names must differ, and their cleaned parts.

    Each check leaves out the recordings that an earlier one drops. So a flaw is told once, and the
    findings' mends together leave recordings that agree.
    """
    findings = [*check_breaks(demos, segments), *(scene.findings if scene else ())]
    whole = [segment for segment in segments if segment.whole]
    unbroken = [segment.demonstration for segment in whole]
    actions = find_task_actions(unbroken, strict=False)
    cuts = whole_cuts(segments, scene) if scene and scene.cuts else gripper_cuts(unbroken, actions)
    # Where objects are seen to move, they tell more truly than the width what the hand did.
    is_measured = any(cut.stage.expects for cut in cuts)

    def without(option: str, among: Iterable[int], found: list[Finding]) -> dict[int, Segment]:
        names = {mend[1] for finding in found for mend in finding.mend if mend[0] == option}
        return {k: whole[k] for k in among if name_of(unbroken[k]) not in names}

    if not is_measured:
        findings += check_gripper(unbroken, actions)
    sound = without("--drop", range(len(whole)), findings)
    surplus = check_surplus(sound, cuts)
    # Wandering moves an end, and a grasp elsewhere looks like wandering.
    ending, fixed = without("--trim", sound, surplus), variants[0].recordings if variants else ()
    findings += check_places(unbroken, cuts, sound, ending, fixed)
    alike = without("--drop", sound, findings)
    ways = surplus if len(alike) == len(sound) else check_surplus(alike, cuts)
    untouched = without("--trim", without("--drop", alike, ways), ways)
    ways += check_likeness(list(untouched.values()))
    if is_measured:  # another way to the same outcome is worth a look, and spoils nothing
        ways = [replace(f, level=Level.NOTE) if f.level is Level.FAULT else f for f in ways]
    findings += ways
    return [*findings, *_count(demos)]


def with_sound_advice(findings: list[Finding], count: int) -> list[Finding]:
    """Withhold the advice to drop recordings, where it would leave fewer than it drops."""
    dropped = {mend[1] for finding in findings for mend in finding.mend if mend[0] == "--drop"}
    if 2 * len(dropped) <= count:
        return findings
    message = (
        f"{len(dropped)} of the {count} recordings are at fault, so dropping them is no fix. Look "
        "for a shared cause, such as an object that was not recorded or a detector's error."
    )
    kept = [replace(f, mend=tuple(m for m in f.mend if m[0] != "--drop")) for f in findings]
    return [*kept, Finding("Recordings at fault", Level.NOTE, message)]


def _count(demos: Sequence[Demonstration]) -> Iterator[Finding]:
    if len(demos) == 1:
        message = "One recording shows no variation. Three or more give plans more room."
        yield Finding("Recordings", Level.NOTE, message)
