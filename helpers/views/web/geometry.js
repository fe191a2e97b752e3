// Three chapters' main figures, redrawn for each cell and hidden size.

function varianceExplorer(data) {
  const picker = networkPicker(data);
  const plot = new Plot("The share of the variance that the top principal components explain");
  const widest = Math.max(...data.networks.map((network) => network.hidden));

  function draw() {
    const network = picker.chosen();
    const { shares, dimensionality, participation } = network.variance;
    let total = 0;
    const curve = shares.map((share, k) => [k + 1, (total += share)]);
    plot.clear();
    plot.chart([0, widest], [0, 1], [28, plot.height - 44], [0, 0.25, 0.5, 0.75, 1], (y) => `${100 * y}%`);
    plot.text("Share of variance", [4, 14]);
    plot.text("Principal components", [plot.width / 2, plot.height - 6], "center");
    for (let k = 0; k <= widest; k += 4) plot.text(k, [plot.place([k, 0])[0], plot.height - 26], "center");
    plot.line([[0, 0.95], [widest, 0.95]], plot.ink, { width: 1, dash: [3, 4] });
    plot.line([[dimensionality, 0], [dimensionality, 1]], data.colours[1], { dash: [6, 4] });
    plot.label(`d = ${dimensionality}`, [dimensionality, 0.08]);
    plot.line(curve, data.colours[0]);
    for (const point of curve) plot.mark(point, data.colours[0]);
    const finding = `95% of the variance takes ${dimensionality} of ${network.hidden} dimensions.`;
    return { status: `${introduce(network)} ${finding} The participation ratio is ${participation.toFixed(1)}.`, curve };
  }
  return { nodes: [row(...picker.nodes), plot.canvas], draw };
}

function clustersExplorer(data, redraw) {
  const picker = networkPicker(data);
  const colouring = select("Colour by", ["true intent", "KMeans cluster"]);
  const space = new Space("The cloud of states, coloured by intent or by cluster", redraw);

  function draw() {
    const network = picker.chosen();
    const { labels } = colouring.index() ? network.clusters : network.cloud;
    space.begin({ points: network.cloud.points, labels }, data.colours, 0.8);
    const [found, given, agreement] = network.clusters.scores.map((x) => x.toFixed(2));
    const finding = `Silhouette: ${found} for KMeans, ${given} for the true intents. Agreement between them: ${agreement}.`;
    return { status: `${introduce(network)} ${finding}` };
  }
  const note = hint("A KMeans cluster takes the colour of the intent that it overlaps most.");
  return { nodes: [row(...picker.nodes, colouring.node, space.view.node), space.canvas, intentKey(data), note], draw };
}

function alignmentExplorer(data, redraw) {
  const picker = networkPicker(data);
  const space = new Space("Final states, and the readout vectors", redraw);
  const cosines = el("div");

  function draw() {
    const network = picker.chosen();
    space.readouts(network, data.colours, 0.75 * space.begin(network.ends, data.colours, 0.8));
    const rows = network.alignment.map((cosine, k) => [data.intents[k], data.colours[k], cosine, cosine.toFixed(2)]);
    cosines.replaceChildren(hint("Cosine of readout and centroid"), ...bars(rows));
    const mean = network.alignment.reduce((a, b) => a + b) / network.alignment.length;
    return { status: `${introduce(network)} Mean alignment: ${mean.toFixed(2)}.` };
  }
  const beside = el("div", { className: "beside" }, el("div", {}, space.canvas), cosines);
  return { nodes: [row(...picker.nodes, space.view.node), beside], draw };
}
