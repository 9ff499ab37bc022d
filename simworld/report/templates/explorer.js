const talk = JSON.parse(document.getElementById("talk").textContent);
const control = (id) => document.getElementById(id);
const PAGE = 200;
let shown = PAGE;

// Plotly reads some HTML in its labels.
const plain = (text) => element("span", text).innerHTML;
const named = (id) => talk.names[id] + (talk.who[id] ? ` (${talk.who[id]})` : "");

function fill(id, choices) {
  control(id).append(...choices.map(([value, text]) => new Option(text, value)));
}

function drawGraph() {
  const { frames } = talk.arms[control("graph-arm").value];
  control("round").max = frames.length - 1;
  // A frame leaves out what has not changed since the one before.
  const frame = Object.assign({}, ...frames.slice(0, Number(control("round").value) + 1));
  const number = control("graph-question").value;
  const { options, styles } = talk.questions[number];
  const [answers, first] = [frame.answers[number], frames[0].answers[number]];
  const along = (axis) => frame.ties.flatMap(([a, b]) => [frame.places[a][axis], frame.places[b][axis], null]);
  const traces = [{ x: along(0), y: along(1), mode: "lines", line: { color: "#ccc", width: 1 }, hoverinfo: "skip", showlegend: false }];
  const size = Math.max(7, Math.min(20, control("graph").clientWidth / Math.sqrt(answers.length) / 3.5));
  const dots = (name, marker, keep) => {
    const rows = [...answers.keys()].filter(keep);
    const [x, y] = [0, 1].map((axis) => rows.map((row) => frame.places[row][axis]));
    const ids = rows.map((row) => talk.people[row]);
    const about = { customdata: ids, hovertext: ids.map((id) => plain(named(id))), hoverinfo: "text" };
    if (rows.length) traces.push({ x, y, ...about, name: `${plain(name.slice(0, 40))} (${rows.length})`, mode: "markers", marker });
  };
  options.forEach((option, n) => dots(option, { ...styles[n], size, line: { color: "#333", width: 1 } }, (row) => answers[row] === n));
  dots("No answer", { symbol: "x-thin", size, line: { color: "#333", width: 1 } }, (row) => answers[row] < 0);
  dots("Changed", { symbol: "circle-open", color: "#000", size: size * 1.9 }, (row) => Math.min(answers[row], first[row]) >= 0 && answers[row] !== first[row]);
  const hidden = { visible: false, fixedrange: true };
  const legend = { orientation: "h", y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false };
  const layout = { xaxis: hidden, yaxis: { ...hidden, scaleanchor: "x" }, legend, showlegend: true, margin: { l: 0, r: 0, t: 30, b: 0 } };
  Plotly.react(control("graph"), traces, { ...layout, height: 440, font: { family: "system-ui, sans-serif" } }, PLOT);
  control("round-name").textContent = frame.round;
  control("ties").textContent = frame.all > frame.ties.length ? `${frame.ties.length} of ${frame.all} ties are drawn.` : "";
}

function answersOf(persona, arm, round) {
  const frame = talk.arms.find((each) => each.name === arm)?.frames.find((each) => each.round === round);
  const row = talk.people.indexOf(persona);
  return (frame?.answers ?? []).map((answers, n) => `${talk.questions[n].id}: ${talk.questions[n].options[answers[row]] ?? "no answer"}`).join("; ");
}

function remarkOf(remark, persona) {
  const about = element("span", "", "quiet");
  if (talk.people.includes(remark.speaker)) {
    about.append(Object.assign(element("button", talk.names[remark.speaker]), { onclick: () => follow(remark.speaker) }));
    about.append(talk.who[remark.speaker] ? ` (${talk.who[remark.speaker]})` : "");
  } else {
    about.append(remark.kind === "private" ? "Told in private" : remark.speaker < 0 ? `The ${remark.kind}` : named(remark.speaker));
  }
  about.append(`, on ${remark.question}`, remark.stance ? `, for “${remark.stance}”` : "", remark.kind === "placebo" ? ", as others heard it" : "");
  const box = element("p", "", remark.speaker === persona ? "remark own" : "remark");
  box.append(about, element("br"), remark.kind === "pass" ? element("span", "Passes.", "quiet") : remark.text);
  return box;
}

function listRemarks() {
  const [arm, words] = [control("talk-arm").value, control("search").value.toLowerCase().split(/\s+/).filter(Boolean)];
  const persona = control("follow").value === "" ? null : Number(control("follow").value);
  const found = talk.remarks.filter(
    (each) =>
      (arm === "" || each.arm === arm) &&
      (persona === null || each.heard.includes(persona) || (each.speaker === persona && each.kind !== "placebo")) &&
      words.every((word) => each.text.toLowerCase().includes(word)),
  );
  const parts = Map.groupBy(found.slice(0, shown), (each) => `Round ${each.round}, ${each.arm}`);
  const lines = [...parts].flatMap(([title, remarks]) => {
    const answered = (lead, round) => {
      const text = persona === null ? "" : answersOf(persona, remarks[0].arm, round);
      return text ? [element("p", `${lead} ${text}`, "answered")] : [];
    };
    const { round } = remarks[0];
    return [element("h3", title), ...answered("Before, on", round - 1), ...remarks.map((each) => remarkOf(each, persona)), ...answered("After, on", round)];
  });
  control("remarks").replaceChildren(...lines);
  control("found").textContent = `${found.length} of ${talk.remarks.length} remarks.`;
  control("more").hidden = found.length <= shown;
}

function follow(persona, arm = control("talk-arm").value) {
  control("follow").value = persona;
  control("talk-arm").value = arm;
  control("talk-arm").selectedIndex = Math.max(control("talk-arm").selectedIndex, 0);
  control("search").value = "";
  listRemarks();
  control("search").scrollIntoView({ block: "start" });
}

if (control("graph")) {
  fill("graph-arm", talk.arms.map((arm, n) => [n, arm.name]));
  fill("graph-question", talk.questions.map((question, n) => [n, question.text]));
  for (const id of ["graph-arm", "graph-question", "round"]) control(id).addEventListener("input", drawGraph);
  drawGraph();
  if (control("remarks")) {
    control("graph").on("plotly_click", ({ points }) => follow(points[0].customdata, talk.arms[control("graph-arm").value].name));
  }
}
if (control("remarks")) {
  const spoken = new Set(talk.remarks.map((each) => each.arm));
  const arms = [...new Set([...talk.arms.map((arm) => arm.name), ...spoken])].filter((arm) => spoken.has(arm));
  fill("talk-arm", [...arms.map((arm) => [arm, arm]), ["", "every arm"]]);
  fill("follow", [["", "everyone"], ...talk.people.map((id) => [id, named(id)])]);
  for (const id of ["talk-arm", "follow", "search"]) control(id).addEventListener("input", () => ((shown = PAGE), listRemarks()));
  control("more").onclick = () => ((shown += PAGE), listRemarks());
  listRemarks();
}
