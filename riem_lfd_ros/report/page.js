// Draws the motion from the JSON that page_data.py makes, and works the page's controls.
"use strict";
(async () => {
  const byId = (id) => document.getElementById(id);
  const { recordings, plan, keyPoses, objects, corridor, findings, rows, axisLength, manifold, losses,
    scenes } = JSON.parse(byId("data").textContent);
  const [space, curves, slider] = ["space", "curves", "slider"].map(byId);
  const PLAN = "#1b1b6f", FAULT = "#b3261e", NOTE = "#8a6100";
  const OBJECT = "#00695c", AXES = ["#d62728", "#2ca02c", "#1f77b4"];
  const colour = (k) => `hsl(${Math.round((28 + 137.5 * k) % 360)}, 65%, 45%)`;
  // Plotly reads tags in its labels.
  const plain = (text) => text.replace(/[&<>]/g, (c) => `&#${c.charCodeAt(0)};`);
  const xyz = (points) => Object.fromEntries(
    ["x", "y", "z"].map((name, k) => [name, points.map((point) => point && point[k])]));
  const line3d = (points, color, width, more) => ({
    type: "scatter3d", mode: "lines", ...xyz(points), line: { color, width },
    showlegend: false, hoverinfo: "skip", ...more });
  const marked = (items, name, color, symbol) => ({
    type: "scatter3d", mode: "markers", name, ...xyz(items.map((item) => item.position)),
    text: items.map((item) => plain(item.name)), marker: { color, symbol, size: 4 },
    hoverinfo: "text+x+y+z" });
  // Annotations lie over the view, so no line hides them. `keepApart` chooses their offsets.
  const label = (name, color) => ({ text: plain(name), font: { color }, showarrow: true, ax: 0,
    ay: -12, arrowhead: 0, arrowwidth: 1, arrowcolor: color, bgcolor: "rgba(255, 255, 255, 0.8)" });
  const labels = (items, color) => items.map(({ name, position: [x, y, z] }) =>
    ({ x, y, z, ...label(name, color), font: { color, size: 13 } }));
  // One of the three axes of each frame, as a line with gaps.
  const axis = (frames, k, length) => frames.flatMap(({ position, axes }) =>
    [position, position.map((value, i) => value + length * axes[k][i]), null]);
  const triad = (frames, length, width, more) => AXES.map((color, k) =>
    line3d(axis(frames, k, length), color, width, { ...more, showlegend: !!more.name && !k }));
  const frameAt = (i) => ({ position: plan.positions[i], axes: plan.axes[i] });

  const [faults, notes] = [true, false].map((fails) =>
    findings.filter((finding) => finding.position && finding.fails === fails));
  const traces3d = [
    ...recordings.map((r, k) => line3d(r.positions, colour(k), recordings.length > 5 ? 2 : 3, {
      meta: k, name: plain(r.name), text: r.moments, hoverinfo: "name+text" })),
    line3d(corridor, "#8f9fc7", 1.5, { name: "corridor", showlegend: true }),
    marked(keyPoses, "key poses", PLAN, "circle"),
    ...triad(keyPoses, axisLength / 2, 3, { legendgroup: "axes", name: "tool's axes" }),
    marked(objects, "objects", OBJECT, "square"),
    ...triad(objects, axisLength / 2, 3, {}),
    marked(faults, "faults", FAULT, "diamond"),
    marked(notes, "notes", NOTE, "diamond"),
  ];
  if (plan) {
    traces3d.push(line3d(plan.positions, PLAN, 6, {
      name: plan.name ?? "plan", showlegend: true, text: plan.moments, hoverinfo: "name+text" }));
    traces3d.push(...triad([frameAt(0)], axisLength, 9, { meta: "tool" }));
  }

  const yaxis = (k) => (k ? `y${k + 1}` : "y");
  const top = (k) => 1 - (k + 0.22) / rows.length;
  const curve = (motion, line, more) => rows.flatMap((row, k) => motion[row.key] ? [{
    x: motion.times, y: motion[row.key], yaxis: yaxis(k), mode: "lines", line,
    text: motion.moments, hoverinfo: "name+text+y", ...more }] : []);
  const traces2d = [
    ...recordings.flatMap((r, k) =>
      curve(r, { color: colour(k), width: 1.2 }, { meta: k, name: plain(r.name) })),
    ...(plan ? curve(plan, { color: PLAN, width: 2.5 }, { name: plan.name ?? "plan" }) : []),
  ];
  const upright = (x0, x1, more) =>
    ({ type: "rect", xref: "x", yref: "paper", x0, x1, y0: 0, y1: 1, ...more });
  const timed = keyPoses.filter((key) => key.time !== null);
  const limits = rows.flatMap((row, k) => (row.limit ? [{ yref: yaxis(k), y: row.limit }] : []));
  const shapes = [
    upright(0, 0, { type: "line", line: { color: "#e08000", width: 2 }, visible: !!plan }),
    upright(0, 0, { fillcolor: "rgba(179, 38, 30, 0.12)", line: { color: FAULT, width: 1 },
      visible: false }),
    ...timed.map((key) => upright(key.time, key.time,
      { type: "line", line: { color: "#aaa", width: 1, dash: "dot" } })),
    ...limits.map(({ yref, y }) => ({ type: "line", xref: "paper", x0: 0, x1: 1, yref,
      y0: y, y1: y, line: { color: FAULT, width: 1, dash: "dash" } })),
    // An axis makes room for a shape, even for one that cannot be seen.
    ...rows.map(({ key, least, from = recordings[0][key][0] - least / 2 }, k) => ({ type: "rect",
      xref: "paper", x0: 0, x1: 0, yref: yaxis(k), y0: from, y1: from + least, opacity: 0 })),
  ];
  const annotations = [
    ...timed.map((key) => ({ x: key.time, y: 1, yref: "paper", ...label(key.name, PLAN) })),
    ...rows.map((row, k) => ({ x: 0, xref: "paper", xanchor: "left", y: top(k), yref: "paper",
      yanchor: "bottom", text: `<b>${row.title}</b>`, showarrow: false, bgcolor: "#fff" })),
    ...limits.map((limit) => ({ ...limit, x: 1, xref: "paper", yanchor: "bottom", text: "limit",
      font: { color: FAULT }, showarrow: false })),
  ];
  const layout2d = {
    margin: { l: 40, r: 10, t: 80, b: 40 }, showlegend: false, shapes, annotations,
    hoverlabel: { namelength: -1 }, font: { size: 11 },
    xaxis: { title: { text: "seconds" }, anchor: yaxis(rows.length - 1), zeroline: false },
  };
  rows.forEach((row, k) => {
    layout2d[k ? `yaxis${k + 1}` : "yaxis"] = { zeroline: false,
      domain: [1 - (k + 1) / rows.length, top(k)], nticks: 4 };
  });
  // The box is fixed, so that the view stands still while the tool moves or a recording is hidden.
  const ranges = [..."xyz"].map((name) => traces3d.flatMap((trace) => trace[name])
    .filter((value) => value !== null)
    .reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [1e9, -1e9])
    .map((end, k) => end + (k - 0.5) * 1.6 * axisLength));
  const sizes = ranges.map(([low, high]) => high - low), diagonal = Math.hypot(...sizes);
  // Look across the line in which the motion runs furthest over the table.
  const { positions } = plan || recordings[0];
  const away = ([x, y], from) => Math.hypot(x - from[0], y - from[1]);
  const furthest = (from) => positions.reduce((a, b) => (away(a, from) >= away(b, from) ? a : b));
  const one = furthest(positions[0]), other = furthest(one);
  const across = Math.atan(-(other[0] - one[0]) / (other[1] - one[1] || 1e-9)) - 0.25;
  // The first view, or the same moved to look at a position. The camera counts in the box's units.
  function camera(position) {
    const [x, y, z] = !position ? [0, 0, -0.08] :
      position.map((value, k) => 1.4 * (value - ranges[k][0] - sizes[k] / 2) / diagonal);
    return { center: { x, y, z }, up: { x: 0, y: 0, z: 1 },
      eye: { x: x + 1.5 * Math.cos(across), y: y + 1.5 * Math.sin(across), z: z + 0.63 } };
  }
  const scene = { aspectmode: "manual", aspectratio: {}, camera: camera(),
    annotations: [...labels(faults, FAULT), ...labels(notes, NOTE), ...labels(keyPoses, PLAN),
      ...labels(objects, OBJECT)] };
  [..."xyz"].forEach((name, k) => {
    scene.aspectratio[name] = 1.4 * sizes[k] / diagonal;
    scene[`${name}axis`] = { title: { text: `${name}, m` }, range: ranges[k], nticks: 5 };
  });
  const layout3d = { margin: { l: 0, r: 0, t: 0, b: 0 }, scene, font: { size: 11 },
    hoverlabel: { namelength: -1 }, legend: { orientation: "h", x: 0, y: 0, yanchor: "top" } };
  const config = (buttons) => ({ responsive: true, displaylogo: false, modeBarButtons: [buttons] });
  await Plotly.newPlot(curves, traces2d, layout2d, config(["zoom2d", "pan2d", "autoScale2d"]));
  const config3d = config(["tableRotation", "pan3d", "resetCameraLastSave3d"]);
  await Plotly.newPlot(space, traces3d, layout3d, config3d);
  if (losses) await drawTraining(manifold, losses);

  // Returns the function that changes a 3D view.
  function steady(view) {
    // The wheel scrolls the page. With Ctrl, which a pinch on a touchpad also sets, it zooms.
    view.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) event.stopPropagation();
    }, { capture: true });
    // Plotly redraws from the layout's camera, which misses the last notch of the wheel and a drag
    // that ends outside the view. So every change takes the camera as it is along.
    return (data, layout, traces) => Plotly.update(view, data,
      { "scene.camera": view._fullLayout.scene._scene.getCamera(), ...layout }, traces);
  }
  const changeSpace = steady(space);
  if (scenes?.length) {
    await drawScenes(scenes,
      { line3d, triad, plain, steady, config: config3d, length: axisLength, PLAN, OBJECT });
  }
  const grid = (across, up) => up.flatMap((ay) => across.map((ax) => [ax, ay]));
  keepApart(space, { selector: ".annotation-scene", path: "scene.annotations",
    labels: () => space.layout.scene.annotations, relayout: (layout) => changeSpace({}, layout),
    offsets: grid([40, -40, 110, -110], [-26, 26, -52, 52, -78, 78]) });
  keepApart(curves, { selector: ".annotation", path: "annotations",
    labels: () => curves.layout.annotations, relayout: (layout) => Plotly.relayout(curves, layout),
    offsets: [0, -30, 30, -80, 80].flatMap((ax) => grid([ax], [-12, -30, -48])) });

  const boxes = recordings.map((recording, k) => {
    const row = byId("recordings").appendChild(document.createElement("label"));
    // After Back, the browser would restore the boxes and the slider, but not the plots.
    const box = Object.assign(document.createElement("input"),
      { type: "checkbox", checked: true, autocomplete: "off" });
    row.style.borderColor = colour(k);
    row.append(box, recording.name);
    box.onchange = () => drawRecordings();
    return box;
  });
  // The recordings that a finding names. It compares them with the others, so those only fade.
  let named = [];
  function drawRecordings(layout3d = {}, layout2d = {}) {
    const own = (plot) => plot.data.flatMap(({ meta }, i) => (Number.isInteger(meta) ? [i] : []));
    const opacity = (k) => (!named.length || named.includes(recordings[k].name) ? 1 : 0.3);
    const style = (plot) => ({ visible: own(plot).map((i) => boxes[plot.data[i].meta].checked),
      opacity: own(plot).map((i) => opacity(plot.data[i].meta)) });
    changeSpace(style(space), layout3d, own(space));
    Plotly.update(curves, style(curves), layout2d, own(curves));
  }
  function showAll(names, span, layout3d) {
    named = names;
    for (const box of boxes) box.checked = true;
    const [x0, x1] = span || [0, 0];
    const unzoomed = ["xaxis", ...rows.map((_, k) => `yaxis${k ? k + 1 : ""}`)]
      .map((name) => [`${name}.autorange`, true]);
    drawRecordings(layout3d, { "shapes[1].x0": x0, "shapes[1].x1": x1, "shapes[1].visible": !!span,
      ...Object.fromEntries(unzoomed) });
  }
  byId("all").onclick = () => showAll([]);
  byId("none").onclick = () => {
    for (const box of boxes) box.checked = false;
    drawRecordings();
  };
  for (const button of document.querySelectorAll("button[data-finding]")) {
    button.onclick = () => {
      const finding = findings[button.dataset.finding];
      showAll(finding.recordings, finding.span, { "scene.camera": camera(finding.position) });
      byId("motion").scrollIntoView();
    };
  }
  for (const button of document.querySelectorAll(".copyable button")) {
    button.onblur = () => { button.textContent = "Copy"; };
    button.onclick = async () => {
      const command = button.previousElementSibling;
      try {
        await navigator.clipboard.writeText(command.textContent);
        button.textContent = "Copied";
      } catch {  // a page that came by plain HTTP has no clipboard
        getSelection().selectAllChildren(command);
        button.textContent = "Press Ctrl+C";
      }
    };
  }

  function moveTool() {
    const i = slider.valueAsNumber, time = plan.times[i];
    const own = space.data.flatMap((trace, k) => (trace.meta === "tool" ? [k] : []));
    const lines = own.map((_, k) => xyz(axis([frameAt(i)], k, axisLength)));
    changeSpace(Object.fromEntries(
      ["x", "y", "z"].map((name) => [name, lines.map((line) => line[name])])), {}, own);
    Plotly.relayout(curves, { "shapes[0].x0": time, "shapes[0].x1": time });
    const done = timed.findLast((key) => key.time <= time);
    byId("now").textContent = `${time.toFixed(2)} s, at ` +
      `${plan.positions[i].map((value) => value.toFixed(3)).join(" ")} m` +
      (done ? `, after ${done.name}` : "");
  }
  if (plan) {
    Object.assign(slider, { max: plan.times.length - 1, disabled: false, oninput: moveTool });
    moveTool();
  }
  document.body.dataset.drawn = "true";
})();
