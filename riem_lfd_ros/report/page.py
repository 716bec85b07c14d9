"""A skill's report: one HTML page that needs no other file and no network."""

import base64
import io
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from riem_lfd_ros.errors import PlanError, RiemLfdError
from riem_lfd_ros.files import replacing
from riem_lfd_ros.planning.skill import Skill
from riem_lfd_ros.report.manifold_plot import losses_figure, manifold_figure
from riem_lfd_ros.report.plan_plot import plan_figure
from riem_lfd_ros.skill.summary import figure_lines, task_lines, verdict

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
       color: #222; background: #fff; overflow-wrap: anywhere }
img { width: 100% }
pre { overflow-x: auto; background: #f4f4f6; padding: 0.8rem }
.verdict { border-left: 5px solid #1b1b6f; background: #eeeefa; padding: 0.2rem 1rem }
"""


def _image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    data = base64.b64encode(png.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{data}">'


def _block(lines: list[str]) -> str:
    return "<pre>" + escape("\n".join(lines)) + "</pre>"


def _motion(skill: Skill) -> str:
    try:
        plan = skill.plan()
    except PlanError as refusal:
        return f"<p>The whole skill cannot be planned: {escape(str(refusal))}.</p>"
    return (
        f"<p>The whole skill takes {plan.duration:.1f} s. Red, green and blue are the tool's x, y "
        "and z axes.</p>" + _image(plan_figure(skill, plan), "The motion in 3D, and its speeds")
    )


def save_report(skill: Skill, path: str | Path, title: str = "Skill") -> None:
    """Write the page. Its suffix keeps a slip from replacing a recording or a manifest."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise RiemLfdError(f"{path}: a report's name must end in .html")
    quality = skill.model.quality
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{STYLE}</style>
<h1>{escape(title)}</h1>
<div class="verdict">{"".join(f"<p>{escape(line)}</p>" for line in verdict(quality))}</div>
{_block(figure_lines(quality))}
<p>Reconstruction error is how far a demonstrated pose moves when it is encoded and decoded.
Imitation error is how far a plan between a recording's ends lies from the nearest recording. A
repaired plan comes from the roadmap, and keeps the same promises.</p>
<h2>The motion</h2>
{_motion(skill)}
{_block(task_lines(skill.model))}
<h2>The manifold</h2>
<p>The latent space along its two widest directions. Dark is where a step is long under the metric:
the wall that keeps geodesics among the demonstrations.</p>
{_image(manifold_figure(skill), "The magnification factor, demonstrations and geodesics")}
<h2>Training</h2>
{_image(losses_figure(quality["losses"]), "The loss of each stage of training")}
</html>
"""
    with replacing(Path(path)) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
