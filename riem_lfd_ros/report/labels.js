// Keeps a plot's labels off each other, however it is turned, zoomed or resized.
"use strict";
// `selector` finds the annotations' nodes, `path` is their place in the layout, and `labels()` gives
// them. Each one with an arrow takes the first of `offsets`, in pixels, at which it covers least.
function keepApart(plot, { selector, path, labels, offsets, relayout }) {
  const GAP = 2, SETTLED_MS = 150;
  const shared = (a, b) =>
    Math.max(0, Math.min(a.right, b.right) - Math.max(a.left, b.left) + GAP) *
    Math.max(0, Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) + GAP);
  function spread() {
    const placed = [], changes = {}, frame = plot.getBoundingClientRect();
    for (const node of plot.querySelectorAll(selector)) {
      const k = Number(node.dataset.index), label = labels()[k], text = node.querySelector(".bg");
      if (!label?.showarrow || !text) continue;
      const { x, y, width, height } = text.getBoundingClientRect();
      const options = offsets.map(([ax, ay]) => {
        const box = new DOMRect(x + ax - label.ax, y + ay - label.ay, width, height);
        const cut = shared(box, box) - shared(box, frame);
        const cost = Math.round(placed.reduce((sum, other) => sum + shared(box, other), cut));
        return { ax, ay, box, cost };
      });
      // A label moves only for a better place. A move may change an axis's range, and so the rest.
      const present = options.find(({ ax, ay }) => ax === label.ax && ay === label.ay);
      const { ax, ay, box } =
        options.reduce((a, b) => (b.cost < a.cost ? b : a), present ?? options[0]);
      placed.push(box);
      if (ax !== label.ax) changes[`${path}[${k}].ax`] = ax;
      if (ay !== label.ay) changes[`${path}[${k}].ay`] = ay;
    }
    if (Object.keys(changes).length) relayout(changes);
  }
  // Plotly draws the labels anew after every change of the view, and has no event for that.
  let timer = setTimeout(spread);
  new MutationObserver(() => {
    clearTimeout(timer);
    timer = setTimeout(spread, SETTLED_MS);
  }).observe(plot.querySelector(".infolayer"), { childList: true });
}
