// What the explorers of intent networks share: choosing a network, and viewing its state space.

const arrayOf = once(unpack);

function networkPicker(data) {
  const distinct = (part) => [...new Set(data.networks.map((network) => network[part]))];
  const [cells, sizes, first] = [distinct("cell"), distinct("hidden"), data.networks[data.first]];
  const names = cells.map((cell) => (cell === "vanilla" ? "Vanilla" : cell.toUpperCase()));
  const cell = select("Cell", names, cells.indexOf(first.cell));
  const size = slider("Hidden size", sizes.length - 1, sizes.indexOf(first.hidden));
  function chosen() {
    size.display(sizes[size.index()]);
    return data.networks.find((n) => n.cell === cells[cell.index()] && n.hidden === sizes[size.index()]);
  }
  return { nodes: data.networks.length > 1 ? [cell.node, size.node] : [], chosen };
}

const introduce = (network) => `${network.name}, test accuracy ${percent(network.accuracy)}.`;
const intentKey = (data) =>
  el("div", { className: "row key" }, ...data.intents.map((name, k) => el("span", {}, swatch(data.colours[k]), name)));

/** A state's coordinates along the top three principal axes. */
function project(network, state) {
  return affine(arrayOf(network.mean).map((mean, k) => state[k] - mean), arrayOf(network.axes));
}

/** A plot of the top two principal axes, or of three, which the reader turns. */
class Space extends Plot {
  constructor(description, redraw) {
    super(description);
    this.view = select("View", ["2-D", "3-D"]);
    [this.yaw, this.pitch] = [0.6, 0.4];
    const turn = (dx, dy) => {
      [this.yaw, this.pitch] = [this.yaw + dx, this.pitch + dy];
      if (this.view.index()) redraw();
    };
    let grip = null;
    this.canvas.onpointerdown = (event) => {
      grip = [event.clientX, event.clientY];
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointerup = this.canvas.onpointercancel = () => (grip = null);
    this.canvas.onpointermove = (event) => {
      if (!grip) return;
      turn((event.clientX - grip[0]) / 120, (event.clientY - grip[1]) / 120);
      grip = [event.clientX, event.clientY];
    };
    this.onKeys((dx, dy) => turn(dx / 8, dy / 8));
  }

  /** Start a picture of these points, coloured by label, and return the radius of the cloud. */
  begin({ points, labels }, colours, alpha, more = []) {
    const solid = this.view.index() === 1;
    const all = [...arrayOf(points), ...more];
    const radius = Math.max(...all.map((p) => Math.hypot(p[0], p[1], solid ? p[2] : 0)));
    this.clear();
    this.canvas.classList.toggle("turns", solid);
    this.fit(solid ? [[-radius, -radius], [radius, radius]] : all, solid ? 8 : 26);
    if (solid) {
      const [flat, c, s] = [this.place, Math.cos, Math.sin];
      this.place = ([x, y, z]) =>
        flat([x * c(this.yaw) + z * s(this.yaw), y * c(this.pitch) - (z * c(this.yaw) - x * s(this.yaw)) * s(this.pitch)]);
      for (const k of [0, 1, 2]) {
        const tip = [0, 1, 2].map((j) => (j === k ? 0.95 * radius : 0));
        this.line([tip.map((x) => -x), tip], this.ink, { width: 1, alpha: 0.3 });
        this.label(`PC ${k + 1}`, tip);
      }
    }
    this.dots(arrayOf(points), (k) => colours[labels[k]], alpha);
    this.text(solid ? "Drag, or use the arrow keys, to turn" : "PC 1 →   PC 2 ↑", [4, this.height - 6]);
    return radius;
  }

  readouts(network, colours, length, intents = network.readout.keys()) {
    const scale = length / Math.max(...network.readout.map((r) => Math.hypot(...r)));
    for (const k of intents) this.arrow([0, 0, 0], network.readout[k].map((x) => x * scale), colours[k]);
  }
}
