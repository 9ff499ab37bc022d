const PLOT = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage"]],
  toImageButtonOptions: { format: "svg" },
};

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// A figure in a closed section has no width yet, so each is drawn when its section is open.
function draw() {
  for (const box of document.querySelectorAll(".figure:not(.js-plotly-plot)")) {
    if (box.closest("details:not([open])")) continue;
    const { data, layout } = JSON.parse(box.firstElementChild.textContent);
    if (box.clientWidth < 500 && layout.showlegend) layout.height += 14 * data.length; // the legend is one column
    Plotly.newPlot(box, data, layout, PLOT);
  }
}

document.addEventListener("toggle", draw, true);
draw();
for (const [number, heading] of document.querySelectorAll("h2").entries()) {
  heading.id = `part-${number + 1}`;
  document.querySelector("nav")?.append(Object.assign(element("a", heading.textContent), { href: `#${heading.id}` }));
}
