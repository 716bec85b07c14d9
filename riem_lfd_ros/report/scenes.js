// Draws the plan in each recording's own scene, from the JSON that own_scenes.py makes.
"use strict";
async function drawScenes(scenes, { line3d, triad, plain, steady, config, length, PLAN, OBJECT }) {
  const [view, choice, slider, now] = ["scenery", "scene-choice", "scene-slider", "scene-now"]
    .map((id) => document.getElementById(id));
  choice.append(...scenes.map((scene) => new Option(scene.name)));
  const points = scenes.flatMap(({ shown, bodies }) =>
    [...shown, ...bodies.flatMap((body) => body.positions)]);
  // One box for all scenes, so that the objects are seen to lie elsewhere.
  const box = { aspectmode: "manual", aspectratio: {} };
  const ranges = [0, 1, 2].map((k) => [Math.min, Math.max].map((extreme, side) =>
    extreme(...points.map((point) => point[k])) + (2 * side - 1) * length));
  const longest = Math.max(...ranges.map(([low, high]) => high - low));
  [..."xyz"].forEach((name, k) => {
    box.aspectratio[name] = 1.3 * (ranges[k][1] - ranges[k][0]) / longest;
    box[`${name}axis`] = { title: { text: `${name}, m` }, range: ranges[k], nticks: 5 };
  });

  function traces({ shown, bodies }, i) {
    const frames = bodies.map((body) => ({ position: body.positions[i], axes: body.axes[i] }));
    const places = frames.map((frame) => frame.position);
    return [
      line3d(shown, "#c07020", 3, { name: "recording", showlegend: true }),
      line3d(bodies[0]?.positions ?? [], PLAN, 6, { name: "plan", showlegend: true }),
      line3d(places, OBJECT, 0, { meta: "bodies", mode: "markers+text", hoverinfo: "text+x+y+z",
        text: bodies.map((body) => plain(body.name)), marker: { color: OBJECT, size: 5 } }),
      ...triad(frames, length / 2, 6, {}),
    ];
  }
  await Plotly.newPlot(view, traces(scenes[0], 0), { margin: { l: 0, r: 0, t: 0, b: 0 },
    scene: box, font: { size: 11 }, legend: { orientation: "h", x: 0, y: 0 } }, config);
  const change = steady(view);
  function draw() {
    const scene = scenes[choice.selectedIndex], i = slider.valueAsNumber, all = traces(scene, i);
    change(Object.fromEntries(
      ["x", "y", "z", "text"].map((key) => [key, all.map((trace) => trace[key])])), {});
    now.textContent = scene.refusal ? `Refused: ${scene.refusal}` : `${scene.times[i].toFixed(2)} s`;
  }
  slider.oninput = draw;
  choice.onchange = () => {
    slider.max = scenes[choice.selectedIndex].times.length - 1;
    draw();
  };
  choice.onchange();
}
