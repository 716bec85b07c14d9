// Draws the manifold and the losses of training.
"use strict";
function drawTraining(manifold, losses) {
  const config = { responsive: true, staticPlot: true }, font = { size: 11 };
  const title = (text) => ({ title: { text }, zeroline: false });
  const lines = (paths, name, color, width) => paths.map(([x, y], k) =>
    ({ x, y, name, mode: "lines", line: { color, width }, showlegend: !k }));
  const { x, y, z } = manifold;
  const sheet = { type: "heatmap", x, y, z, zsmooth: "best", colorscale: [[0, "#fff"], [1, "#000"]],
    colorbar: { title: { text: "log √det M", side: "right" }, thickness: 14 } };
  const stages = Object.entries(
    { manifold: "Manifold (ELBO)", field: "Field regression", ode: "Neural ODE" });
  const curves = stages.map(([stage], k) => ({ y: losses[stage], mode: "lines",
    dx: 100 / Math.max(1, losses[stage].length - 1), xaxis: `x${k + 1}`, yaxis: `y${k + 1}` }));
  return Promise.all([
    Plotly.newPlot("manifold", [
      sheet,
      ...lines(manifold.demonstrations, "demonstrations", "#1f77b4", 1),
      ...lines(manifold.geodesics, "geodesics", "#ff7f0e", 2),
    ], {
      font, margin: { l: 55, r: 10, t: 30, b: 45 },
      legend: { orientation: "h", x: 0.5, xanchor: "center", y: 1, yanchor: "bottom" },
      xaxis: { ...title("first latent direction, m"), constrain: "domain" },
      yaxis: { ...title("second, m"), constrain: "domain", scaleanchor: "x" },
    }, config),
    Plotly.newPlot("losses", curves, {
      font, margin: { l: 55, r: 10, t: 10, b: 45 }, showlegend: false,
      grid: { rows: 1, columns: stages.length, pattern: "independent" },
      ...Object.fromEntries(stages.map(([, name], k) =>
        [`xaxis${k ? k + 1 : ""}`, title(`${name}, % done`)])),
    }, config),
  ]);
}
