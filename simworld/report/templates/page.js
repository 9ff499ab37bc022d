const PLOT = {
  displaylogo: false,
  modeBarButtons: [["toImage"]],
  toImageButtonOptions: { format: "svg" },
};

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

const PAPER = 680; // pixels across A4, within its margins
let printing = false;

// How much a legend takes depends on the width. So a chart is drawn too tall, and then cut to what its marks need.
function plot(box, data, layout) {
  const width = printing ? PAPER : box.clientWidth;
  const lines = data.reduce((sum, trace) => sum + (trace.name ?? "").split("<br>").length, 0);
  const height = layout.meta.height + 200 + 22 * lines;
  Plotly.react(box, data, { ...structuredClone(layout), width, height }, PLOT);
  const { t, b } = box._fullLayout._size;
  Plotly.relayout(box, { height: layout.meta.height + t + b });
  box.dataset.width = width;
}

// A figure in a closed section has no width yet, so each is drawn when its section is open.
function draw() {
  for (const box of document.querySelectorAll(".figure")) {
    if (box.closest("details:not([open])") || Number(box.dataset.width) === (printing ? PAPER : box.clientWidth)) continue;
    box.source ??= box.firstElementChild.textContent;
    const { data, layout } = JSON.parse(box.source);
    plot(box, data, layout);
  }
  // A table that scrolls sideways has to be reached by the keyboard.
  for (const box of document.querySelectorAll(".scroll")) box.tabIndex = box.scrollWidth > box.clientWidth ? 0 : -1;
}

let closed = [];
addEventListener("beforeprint", () => {
  printing = true;
  closed = [...document.querySelectorAll("details:not([open])")];
  for (const each of closed) each.open = true;
  draw();
});
addEventListener("afterprint", () => {
  printing = false;
  for (const each of closed) each.open = false;
  draw();
});
addEventListener("resize", draw);
document.addEventListener("toggle", draw, true);
draw();
for (const [number, heading] of document.querySelectorAll("h2").entries()) {
  heading.id = `part-${number + 1}`;
  document.querySelector("nav")?.append(Object.assign(element("a", heading.textContent), { href: `#${heading.id}` }));
}
