// All that the page says about a trace: tooltips, labels and tables. A program's own text only ever becomes text.

const KIND_NAMES = ["holds the GIL", "waits for the GIL", "blocked", "runs without the GIL", "task runs",
                    "collects garbage", "task waits"];
const MOST_NAMED_WAITERS = 8, MOST_TABLE_ROWS = 500;

const byId = id => document.getElementById(id);

function append(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

function duration(time, decimals = 2) {
  const [unit, size] = time >= 1e9 ? ["s", 1e9] : time >= 1e6 ? ["ms", 1e6] : ["µs", 1e3];
  return `${+(time / size).toFixed(decimals)} ${unit}`;
}

// With enough digits to tell it from the instants nearby.
const instant = time => duration(time, time >= 1e9 ? 6 : 3);
const briefPlace = place => place.replace(/^.*\//, "");
const briefReason = reason => reason.replace(/\(made at [^,]*\//g, "(made at ");
const at = place => place ? `, at ${place}` : "";
const titleOfTrack = track => `${track.group}, thread ${track.name}`;

function describeEnd(verb, {track, task, time, place}) {
  const who = task ? `task ${task.title}` : `thread ${track.name}`;
  return `${verb} at ${instant(time)} by ${who} of ${track.group}${at(place)}`;
}

function describeMessage(message) {
  const {channel, sender, receiver} = message;
  const way = channel.startsWith("channel ") ? ` on ${channel}` : channel && ` with ${channel}`;
  return [`message${way}`, describeEnd("sent", sender), describeEnd("received", receiver),
          `${duration(lengthOf(message))} on its way`];
}

function describeWaiters(span) {
  const waits = span.track.waitsAt((span.start + span.end) / 2).sort((left, right) => right.start - left.start);
  if (waits.length === 0) return [span.reason && `waits ${span.reason}${at(span.place)}`];
  const lines = waits.slice(0, MOST_NAMED_WAITERS).map(wait => `${wait.task.title} waits ${wait.reason}${at(wait.place)}`);
  if (waits.length > lines.length) lines.push(`and ${waits.length - lines.length} more tasks wait`);
  return lines;
}

function describeSpan(span) {
  const {kind, task, reason, place} = span;
  const timing = `${duration(lengthOf(span))}, from ${instant(span.start)}`;
  if (kind === BLOCKED) return ["blocked: none of its tasks can run", timing, ...describeWaiters(span)];
  if (kind === TASK_WAITS) {
    return [`task ${task.title} waits ${reason}`, timing, span.isEndless && "still waiting when the trace ends", place];
  }
  const heading = kind === RUNS ? `task ${task.title} runs` : KIND_NAMES[kind];
  return [heading, timing, span.isForced && "ended by a forced switch", reason && `then waits ${reason}`,
          kind === RUNS && place ? `stops at ${place}` : place,
          span.carrier !== NO_CARRIER && `on carrier ${span.carrier}`];
}

// A subject is {message} or {span, row}.
function describe({message, span, row}) {
  const lines = message ? describeMessage(message) : describeSpan(span);
  if (row?.isCarrier) lines.unshift(titleOfTrack(span.track));
  return lines.filter(Boolean).join("\n");
}

// What is written on the span itself, if there is room.
function labelOf(span, row) {
  if (row.isCarrier) return span.track.group.replace("interpreter ", "");
  if (span.kind === RUNS) return span.task.title;
  if (span.kind === BLOCKED && span.waiters > 1) return `${span.waiters} tasks wait`;
  if (!span.reason) return "";
  return `waits ${briefReason(span.reason)}${at(briefPlace(span.place))}`;
}

// A column is [heading, cell(item)], and the last `figures` of them hold figures. A click on a row calls `choose`.
function fillTable(table, items, columns, figures, choose) {
  table.replaceChildren();
  function addRow(tag, texts) {
    const row = append(table, "tr");
    texts.forEach((text, index) => {
      const cell = append(row, tag, text);
      if (index >= columns.length - figures) cell.className = "figure";
    });
    return row;
  }
  addRow("th", columns.map(([heading]) => heading));
  for (const item of items.slice(0, MOST_TABLE_ROWS)) {
    const row = addRow("td", columns.map(([, cell]) => cell(item)));
    if (!choose) continue;
    row.className = "leads";
    row.title = "Shows it in the timeline";
    row.addEventListener("click", () => choose(item));
  }
  const unlisted = items.length - MOST_TABLE_ROWS;
  if (unlisted > 0) table.createCaption().textContent = `${unlisted} more are not listed.`;
  if (items.length === 0) table.createCaption().textContent = "None.";
}

// One entry for each target and line, the longest in all first.
function sumWaits(tasks) {
  const entries = [], byReason = new Map();
  for (const wait of tasks.flatMap(task => task.spans.filter(span => span.kind === TASK_WAITS))) {
    if (!byReason.has(wait.reason)) byReason.set(wait.reason, new Map());
    const byPlace = byReason.get(wait.reason);
    if (!byPlace.has(wait.place)) {
      byPlace.set(wait.place, {longest: wait, count: 0, total: 0});
      entries.push(byPlace.get(wait.place));
    }
    const entry = byPlace.get(wait.place);
    entry.count += 1;
    entry.total += lengthOf(wait);
    if (lengthOf(wait) > lengthOf(entry.longest)) entry.longest = wait;
  }
  return entries.sort((left, right) => right.total - left.total);
}

// `reveal(span)` shows a span in the timeline.
function fillTables(trace, reveal) {
  const tasks = trace.tracks.flatMap(track => track.tasks);
  fillTable(byId("waits"), sumWaits(tasks), [
    ["waits", entry => entry.longest.reason], ["at", entry => entry.longest.place], ["times", entry => entry.count],
    ["in all", entry => duration(entry.total)], ["longest", entry => duration(lengthOf(entry.longest))],
  ], 3, entry => reveal(entry.longest));
  fillTable(byId("tasks"), tasks, [
    ["interpreter", task => task.track.group], ["task", task => task.title],
    ["its longest wait was", task => task.longestWait?.reason ?? ""],
    ["ran", task => duration(task.ran)], ["waited", task => duration(task.waited)],
  ], 2, task => reveal(task.longestWait ?? task.spans[0]));
  const sums = [HOLDS, WAITS_FOR_GIL, BLOCKED, NATIVE, COLLECTS].map(
    kind => [KIND_NAMES[kind], track => duration(track.sums[kind])]);
  fillTable(byId("summary"), trace.tracks, [
    ["interpreter", track => track.group], ["thread", track => track.name], ...sums,
    ["forced switches", track => track.forced.length],
  ], sums.length + 1);
}
