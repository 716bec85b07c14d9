"""A skill's report: one HTML page that needs no other file and no network."""

import json
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

from plotly.offline import get_plotlyjs

from riem_lfd_ros.demonstrations.findings import (
    Finding,
    Level,
    edit_command,
    headline,
    quantity,
    remarks,
)
from riem_lfd_ros.errors import PlanError, RiemLfdError
from riem_lfd_ros.files import replacing
from riem_lfd_ros.learning.skill import Skill
from riem_lfd_ros.report.latent_map import manifold_data
from riem_lfd_ros.report.own_scenes import own_scenes
from riem_lfd_ros.report.page_data import finding_name, page_data
from riem_lfd_ros.skill.stage_summary import action_words, frame_words, outcome_words, spread_words
from riem_lfd_ros.skill.summary import figure_lines, findings_of, task_lines
from riem_lfd_ros.task.checks.skill import refused

# The browser itself then refuses any request. WebGL's shaders need eval.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:"
)
SCRIPTS = ("labels.js", "training.js", "scenes.js", "page.js")
VIEWER = """<h2 id="motion">The motion</h2>
<div class="columns"><div id="space"></div><div id="curves"></div></div>
<div class="player">
<input id="slider" type="range" min="0" value="0" disabled autocomplete="off"
 aria-label="Time along the plan">
<span id="now"></span>
</div>
<div id="recordings"><button id="all">Show all</button> <button id="none">Hide all</button> </div>
"""
OWN_SCENES = """<h2>In each recording's own scene</h2>
<p>The skill is planned from that recording's start, for the objects as they lay there. The slider
moves the tool, and the objects as the plan expects them to go.</p>
<div id="scenery"></div>
<div class="player">
<select id="scene-choice" autocomplete="off" aria-label="The recording"></select>
<input id="scene-slider" type="range" min="0" value="0" autocomplete="off"
 aria-label="Time in that scene">
<span id="scene-now"></span>
</div>
"""


def save_report(skill: Skill, path: str | Path, folder: str = "SKILL") -> None:
    """Write the page on which to approve a skill.

    Args:
        skill: The skill.
        path: The file. It must end in `.html`, which keeps a slip from replacing a recording.
        folder: The skill's folder, for the title and the commands that the page advises.

    Raises:
        RiemLfdError: For another suffix.
    """
    findings, quality = findings_of(skill.model.quality), skill.model.quality
    try:
        plan = skill.plan_as_shown()
        about_plan = f"The whole skill takes {plan.duration:.1f} s."
    except PlanError as refusal:
        # An edit or a setting may have done that since training.
        plan, about_plan, fault = None, "", refused(refusal)
        findings = [fault, *(finding for finding in findings if finding.check != fault.check)]
    if skill.objects:
        about_plan += " Every recording is drawn as it would have gone in this one scene."
    training = {"manifold": manifold_data(skill), "losses": quality["losses"]}
    scenes = own_scenes(skill)
    body = f"""{_stages(skill)}
{_verdict(findings, folder)}
{VIEWER}
<p>{about_plan} Drag to turn the view, and hold Ctrl and scroll to zoom. Red, green and blue are the
x, y and z axes.
Each recording runs on its own clock, which is the one that <code>--trim</code> takes; one
with no times is stretched to the plan, and pointing at it gives the sample.</p>
{OWN_SCENES if scenes else ""}<h2>The skill</h2>
{_block(task_lines(skill.model))}
<h2>The manifold</h2>
<p>The latent space along its two widest directions. Dark is where a step is long under the metric:
the wall that keeps geodesics among the demonstrations.</p>
<div id="manifold" role="img" aria-label="The metric, demonstrations and geodesics"></div>
<h2>Training</h2>
{_block(figure_lines(quality))}
<p>Reconstruction error is how far a demonstrated pose moves when it is encoded and decoded.
Imitation error is how far a plan between a recording's ends lies from the nearest recording. A
repaired plan comes from the roadmap, and keeps the same promises.</p>
<div id="losses" role="img" aria-label="The loss of each stage of training"></div>"""
    data = page_data(skill, plan, remarks(findings)) | training | {"scenes": scenes}
    save_page(path, Path(folder).name or folder, body, data)


def save_page(path: str | Path, title: str, body: str, data: dict[str, Any]) -> None:
    """Write a page whose `body` holds the `VIEWER`, which draws `data`."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise RiemLfdError(f"{path}: a report's name must end in .html")
    text = json.dumps(data, separators=(",", ":"))
    text = text.replace("<", "\\u003c")  # a name may hold </script>
    title, assets = escape(title), files(__package__)
    script = "".join(assets.joinpath(name).read_text("utf-8") for name in SCRIPTS)
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{title}</title>
<style>{assets.joinpath("page.css").read_text("utf-8")}</style>
<h1>{title}</h1>
{body}
<script id="data" type="application/json">{text}</script>
<script>{get_plotlyjs()}</script>
<script>{script}</script>
</html>
"""
    with replacing(Path(path)) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _stages(skill: Skill) -> str:
    columns = {
        "Does": action_words,
        "Frame": frame_words,
        "Achieves": outcome_words,
        "Agreement": spread_words,
    }
    columns = {name: words for name, words in columns.items() if any(map(words, skill.stages))}
    rows = [["Stage", *columns]]
    rows += [[s.name, *(words(s) for words in columns.values())] for s in skill.stages]
    cells = "".join("<tr>" + "".join(f"<td>{escape(text)}" for text in row) for row in rows)
    return f'<div id="stages"><table>{cells}</table></div>' if skill.stages else ""


def _verdict(findings: Sequence[Finding], folder: str) -> str:
    told = remarks(findings)
    level = next((f.level for f in told if f.level is not Level.NOTE), Level.PASS)
    parts = [_finding(number, finding, folder) for number, finding in enumerate(told)]
    command = edit_command(folder, told)
    if command and command not in (edit_command(folder, [finding]) for finding in told):
        parts.append(f"<p>To mend them all at once:</p>{_command(command)}")
    rows = "".join(
        f'<tr class="{f.level}"><td>{escape(f.check)}<td>{quantity(f.figure, f.unit)}'
        f'<td>{quantity(f.threshold, f.unit)}<td class="result">{f.level}'
        for f in [*told, *(finding for finding in findings if finding not in told)]
        if f.figure is not None
    )
    return (
        f'<div class="columns"><div><p id="verdict" class="{level}">{headline(findings)}</p>'
        f"{''.join(parts)}</div>"
        f"<table><tr><th>Check<th>Figure<th>Threshold<th>Result{rows}</table></div>"
    )


def _finding(number: int, finding: Finding, folder: str) -> str:
    points = finding.position or finding.recordings
    button = f' <button data-finding="{number}">Show where</button>' if points else ""
    return (
        f'<div class="finding {finding.level}"><p><b>{finding_name(number, finding)}.</b> '
        f"{escape(finding.message)}{button}</p>{_command(edit_command(folder, [finding]))}</div>"
    )


def _command(command: str) -> str:
    if not command:
        return ""
    return (
        f'<div class="copyable"><pre class="command">{escape(command)}</pre>'
        '<button aria-live="polite">Copy</button></div>'
    )


def _block(lines: list[str]) -> str:
    return "<pre>" + escape("\n".join(lines)) + "</pre>"
