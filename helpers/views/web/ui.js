// Controls and the frame around an explorer. Text reaches the page only as text nodes.

/** A mistake in what the reader typed. Its message is shown in place of the result. */
class BadInput extends Error {}

function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const row = (...children) => el("div", { className: "row" }, ...children);
const hint = (text) => el("p", { className: "hint" }, text);
const swatch = (colour) => el("span", { className: "dot", style: `background:${colour}` });
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function select(label, names, chosen = 0) {
  const input = el("select", { ariaLabel: label }, ...names.map((name) => el("option", {}, name)));
  input.selectedIndex = chosen;
  return { node: el("label", {}, label, input), input, index: () => input.selectedIndex };
}

function slider(label, max, value) {
  const input = el("input", { type: "range", min: 0, max, value, ariaLabel: label });
  const output = el("output", { ariaHidden: "true" });
  return {
    node: el("label", {}, label, input, output),
    input,
    index: () => input.valueAsNumber,
    display: (text) => (output.textContent = input.ariaValueText = text),
  };
}

function textBox(label, examples, maxLength) {
  const input = el("input", { type: "text", value: examples[0] ?? "", spellcheck: false, autocapitalize: "off" });
  const choose = (text) => {
    input.value = text;
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const buttons = examples.slice(1).map((text) => el("button", { type: "button", onclick: () => choose(text) }, text));
  const node = el("div", { className: "row tight" }, el("label", { className: "wide" }, label, input), ...buttons);
  function text() {
    if (input.value.length > maxLength) throw new BadInput(`That is over ${maxLength} characters. Try something shorter.`);
    return input.value;
  }
  return { node, input, text };
}

/** Bars of length 0 to 1, from [name, colour, length, text] rows. */
function bars(rows) {
  return rows.map(([name, colour, length, text]) => {
    const fill = el("div", { className: "fill", style: `width:${100 * Math.max(0, length)}%;background:${colour}` });
    return el("div", { className: "bar" }, el("span", {}, swatch(colour), name), el("span", {}, text),
      el("div", { className: "track" }, fill));
  });
}

/**
 * Replace the fallback picture of each element with this key by an explorer.
 * `build(data, redraw)` returns its nodes and `draw`, which returns a `status` line and whatever it computed.
 * That result and the time it took stay on the element, as `shown` and `redrawMs`.
 */
function mount(key, build, data, tries = 50) {
  const hosts = [...document.querySelectorAll(`.rnn-explorer[data-key="${key}"]`)].filter((host) => !host.shadowRoot);
  // A notebook may run this script before its output is in the document.
  if (!hosts.length && tries) setTimeout(() => mount(key, build, data, tries - 1), 100);
  for (const host of hosts) {
    const status = el("p", { className: "status", role: "status" });
    const { nodes, draw } = build(data, redraw);
    const question = el("p", { className: "question" }, el("strong", {}, "Try it. "), data.question);
    const frame = el("div", { className: "frame", oninput: redraw }, question, ...nodes, status);
    // Keep typing and arrow keys from the page's own shortcuts.
    frame.addEventListener("keydown", (event) => event.stopPropagation());
    host.attachShadow({ mode: "open" }).append(el("style", {}, data.css), frame);

    function redraw() {
      const began = performance.now();
      try {
        host.shown = draw();
      } catch (error) {
        if (!(error instanceof BadInput)) throw error;
        host.shown = { status: error.message, error: true };
      }
      if (status.textContent !== host.shown.status) status.textContent = host.shown.status;
      status.classList.toggle("error", Boolean(host.shown.error));
      host.redrawMs = performance.now() - began;
    }

    redraw();
    new ResizeObserver(() => requestAnimationFrame(redraw)).observe(host);
    const themes = new MutationObserver(redraw);
    for (const node of [document.documentElement, document.body]) themes.observe(node, { attributes: true });
  }
}
