const talk = JSON.parse(document.getElementById("talk").textContent);
const control = (id) => document.getElementById(id);
const spoken = new Set(talk.remarks.map((each) => each.arm));
const arms = [...new Set([...talk.arms.map((arm) => arm.name), ...spoken])].filter((arm) => spoken.has(arm));
const PAGE = 200;
let shown = PAGE;

// Plotly reads some HTML in its labels.
const plain = (text) => element("span", text).innerHTML;
const wrapped = (text) => text.match(/\S.{0,31}(?=\s|$)|\S{1,32}/gu)?.map(plain).join("<br>") ?? "";
const named = (id) => talk.names[id] + (talk.who[id] ? ` (${talk.who[id]})` : "");

function fill(id, choices) {
  control(id).append(...choices.map(([value, text]) => new Option(text, value)));
}

// Those whose answer in a frame is not their first, under a heading.
function changes({ name, frames }, number, frame) {
  const { id, options } = talk.questions[number];
  const [first, answers] = [frames[0].answers[number], frame.answers[number]];
  const rows = [...answers.keys()].filter((row) => Math.min(answers[row], first[row]) >= 0 && answers[row] !== first[row]);
  const list = element("ul");
  list.append(...rows.map((row) => element("li", `${named(talk.people[row])}: from “${options[first[row]]}” to “${options[answers[row]]}”`)));
  return { rows, parts: [element("h4", `On ${id} in ${name}, ${rows.length} of ${answers.length} had changed by round ${frame.round}.`), list] };
}

function drawGraph() {
  const arm = talk.arms[control("graph-arm").value];
  const { frames } = arm;
  control("round").max = frames.length - 1;
  // A frame leaves out what has not changed since the one before.
  const frame = Object.assign({}, ...frames.slice(0, Number(control("round").value) + 1));
  const number = control("graph-question").value;
  const { text, options, styles } = talk.questions[number];
  const [answers, changed] = [frame.answers[number], changes(arm, number, frame)];
  const along = (axis) => frame.ties.flatMap(([a, b]) => [frame.places[a][axis], frame.places[b][axis], null]);
  const traces = [{ x: along(0), y: along(1), mode: "lines", line: { color: "#ccc", width: 1 }, hoverinfo: "skip", showlegend: false }];
  const size = Math.max(7, Math.min(20, control("graph").clientWidth / Math.sqrt(answers.length) / 3.5));
  const dots = (name, marker, keep) => {
    const rows = [...answers.keys()].filter(keep);
    const [x, y] = [0, 1].map((axis) => rows.map((row) => frame.places[row][axis]));
    const ids = rows.map((row) => talk.people[row]);
    const about = { customdata: ids, hovertext: ids.map((id) => plain(named(id))), hoverinfo: "text" };
    if (rows.length) traces.push({ x, y, ...about, name: `${wrapped(name)} (${rows.length})`, mode: "markers", marker });
  };
  options.forEach((option, n) => dots(option, { ...styles[n], size, line: { color: "#333", width: 1 } }, (row) => answers[row] === n));
  dots("No answer", { symbol: "x-thin", size, line: { color: "#333", width: 1 } }, (row) => answers[row] < 0);
  dots("Changed", { symbol: "circle-open", color: "#000", size: size * 1.9 }, (row) => changed.rows.includes(row));
  const hidden = { visible: false, fixedrange: true };
  const legend = { orientation: "h", y: 1, yanchor: "bottom", maxheight: 10000, itemclick: false, itemdoubleclick: false };
  const layout = { xaxis: hidden, yaxis: { ...hidden, scaleanchor: "x" }, legend, showlegend: true, margin: { l: 0, r: 0, t: 30, b: 0 } };
  plot(control("graph"), traces, { ...layout, meta: { height: 400 }, font: { family: "system-ui, sans-serif" } });
  control("graph-caption").textContent = `${frame.round ? `After round ${frame.round}` : "At the start"} of ${arm.name}: ${text}`;
  // Paper has no controls, so it gets every arm and question.
  const every = () => talk.arms.flatMap((each) => talk.questions.flatMap((_, n) => changes(each, n, each.frames.at(-1)).parts));
  control("changed").replaceChildren(...(printing ? every() : changed.parts));
  control("round-name").textContent = frame.round;
  control("ties").textContent = frame.all > frame.ties.length ? `${frame.ties.length} of ${frame.all} ties are drawn.` : "";
}

// A persona's answers in every round of an arm, with a line for each question.
function answersOf(persona, { name, frames }) {
  const row = talk.people.indexOf(persona);
  const lines = talk.questions.map(({ id, options }, n) => {
    const given = frames.map((frame) => [frame.round, options[frame.answers[n][row]] ?? "no answer"]);
    const turns = given.filter(([, answer], at) => !at || answer !== given[at - 1][1]);
    const told = turns.map(([round, answer]) => `${answer} ${round ? `after round ${round}` : "at the start"}`);
    return element("p", `On ${id}: ${told.join(", ")}, and the same up to round ${frames.at(-1).round}.`, "answered");
  });
  return [element("h3", `The answers of ${talk.names[persona]} in ${name}`), ...lines];
}

function remarkOf(remark, persona) {
  const about = element("span", "", "quiet");
  if (talk.people.includes(remark.speaker)) {
    // The keyboard has the Follow list, and need not stop at every name.
    about.append(Object.assign(element("button", talk.names[remark.speaker]), { tabIndex: -1, onclick: () => follow(remark.speaker) }));
    about.append(talk.who[remark.speaker] ? ` (${talk.who[remark.speaker]})` : "");
  } else {
    about.append(remark.kind === "private" ? "Told in private" : remark.speaker < 0 ? `The ${remark.kind}` : named(remark.speaker));
  }
  const box = element("p", "", `remark ${remark.kind}${remark.speaker === persona ? " own" : ""}`);
  if (remark.kind === "action" || remark.kind === "interview") {
    const [asked, answer] = remark.kind === "action" ? [remark.text, remark.stance] : [remark.question, remark.text];
    about.append(`, asked “${asked}”`);
    box.append(about, element("br"), answer ?? "");
  } else {
    about.append(remark.stance ? `, for “${remark.stance}”` : "", remark.kind === "placebo" ? ", as others heard it" : "");
    box.append(about, element("br"), remark.kind === "pass" ? element("span", "Passes.", "quiet") : remark.text);
  }
  return box;
}

// A word matches from its start, so that "agree" does not find "disagree", and a number only as a whole.
function pattern(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|\/]/g, "\\$&");
  const start = /^[\p{Script=Latin}\d]/u.test(word) ? "(?<![\\p{Script=Latin}\\d])" : "";
  return new RegExp(start + literal + (/\d$/.test(word) ? "(?!\\d)" : ""), "iu");
}

// A persona's name is looked for as a whole, since its parts may be anyone's title or age.
function searched(typed) {
  const name = Object.values(talk.names).find((each) => each.toLowerCase() === typed.trim().toLowerCase());
  const patterns = (name ? [name] : typed.split(/\s+/).filter(Boolean)).map(pattern);
  return (remark) => {
    const text = [remark.text, remark.stance, remark.question, talk.names[remark.speaker], talk.who[remark.speaker]].join("\n");
    return patterns.every((each) => each.test(text));
  };
}

// The conversations in which a remark stands, each with its place among them and its title.
function conversationsOf(remark, persona) {
  const arm = arms.indexOf(remark.arm);
  if (remark.kind === "interview") {
    const when = `after round ${remark.round} of ${remark.arm}${remark.replicate ? `, replicate ${remark.replicate}` : ""}`;
    return [{ remark, place: [arms.length, 0], key: remark.interview, title: `Interview with ${talk.names[remark.speaker]}, ${when}` }];
  }
  if (persona !== null) return [{ remark, place: [arm, 0], key: arm, title: `What ${talk.names[persona]} said and heard in ${remark.arm}` }];
  return remark.groups.map((group) => ({ remark, place: [arm, group], key: `${arm} ${group}`, title: `Group ${group}, in ${remark.arm}` }));
}

function listRemarks() {
  const typed = control("search").value;
  const persona = control("follow").value === "" ? null : Number(control("follow").value);
  const arm = printing && persona === null && !typed ? "" : control("talk-arm").value;
  const matches = searched(typed);
  const found = talk.remarks.filter(
    (each) =>
      (arm === "" || each.arm === arm) &&
      (persona === null || each.heard.includes(persona) || (each.speaker === persona && each.kind !== "placebo")) &&
      matches(each),
  );
  const entries = found.flatMap((each) => conversationsOf(each, persona));
  entries.sort((a, b) => a.place[0] - b.place[0] || a.place[1] - b.place[1]);
  const followed = persona === null ? [] : talk.arms.filter((each) => arm === "" || each.name === arm);
  const lines = followed.flatMap((each) => answersOf(persona, each));
  for (const own of Map.groupBy(printing ? entries : entries.slice(0, shown), (each) => each.key).values()) {
    lines.push(element("h3", own[0].title));
    const turns = Map.groupBy(own, ({ remark }) => (remark.kind === "interview" ? "" : `Round ${remark.round}, on ${remark.question}`));
    for (const [title, part] of turns) lines.push(...(title ? [element("h4", title)] : []), ...part.map(({ remark }) => remarkOf(remark, persona)));
  }
  control("remarks").replaceChildren(...lines);
  control("found").textContent = `${found.length} of ${talk.remarks.length} remarks${typed ? `, found by “${typed}”` : ""}.`;
  control("more").hidden = entries.length <= shown;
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
  fill("graph-question", talk.questions.map((question, n) => [n, `${question.id}: ${question.text}`]));
  control("round").max = talk.arms[0].frames.length - 1;
  control("round").value = control("round").max;
  for (const id of ["graph-arm", "graph-question", "round"]) control(id).addEventListener("input", drawGraph);
  for (const event of ["resize", "beforeprint", "afterprint"]) addEventListener(event, drawGraph);
  drawGraph();
  if (control("remarks")) {
    control("graph").on("plotly_click", ({ points }) => follow(points[0].customdata, talk.arms[control("graph-arm").value].name));
  }
}
if (control("remarks")) {
  fill("talk-arm", [...arms.map((arm) => [arm, arm]), ["", "every arm"]]);
  fill("follow", [["", "everyone"], ...talk.people.map((id) => [id, named(id)])]);
  for (const id of ["talk-arm", "follow", "search"]) control(id).addEventListener("input", () => ((shown = PAGE), listRemarks()));
  for (const event of ["beforeprint", "afterprint"]) addEventListener(event, listRemarks);
  control("more").onclick = () => ((shown += PAGE), listRemarks());
  listRemarks();
}
