// What the buttons, the keys and the pointer do. Each of them ends in `draw`, which also renews the tooltip.

const SHORTEST_VIEW = 200;  // nanoseconds
const MOST_TASKS_OPEN_AT_FIRST = 12;
const tip = byId("tip");

let pointer = null;  // the last event of the pointer, while it is over the canvas
let drag = null;     // where it was pressed, while it is down

// From the window's coordinates to the timeline's.
function placeOf({clientX, clientY}) {
  const box = canvas.getBoundingClientRect();
  return [clientX - box.left, clientY - box.top + view.scrollTop];
}

function openerAt(event) {
  const [x, y] = placeOf(event);
  return x < LEFT ? rowAt(y)?.opens : undefined;
}

function showTip() {
  const margin = 16;
  tip.hidden = !hovered;
  if (!hovered) return;
  tip.textContent = describe(hovered);
  const fitsBelow = pointer.clientY + margin + tip.offsetHeight < innerHeight;
  const top = fitsBelow ? pointer.clientY + margin : pointer.clientY - margin - tip.offsetHeight;
  tip.style.left = `${Math.max(0, Math.min(pointer.clientX + margin, innerWidth - tip.offsetWidth - margin))}px`;
  tip.style.top = `${Math.max(0, top)}px`;
}

function draw() {
  paint(() => pointer && !drag?.hasMoved ? subjectAt(...placeOf(pointer)) : null);
  showTip();
  const canClick = hovered || (pointer && openerAt(pointer));
  canvas.style.cursor = drag?.hasMoved ? "grabbing" : canClick ? "pointer" : "grab";
}

function show(start, length) {
  shown = Math.min(Math.max(length, SHORTEST_VIEW), total);
  from = Math.min(Math.max(start, 0), total - shown);
  draw();
}

function zoom(centre, factor) {
  const length = Math.min(Math.max(shown * factor, SHORTEST_VIEW), total);
  show(centre - (centre - from) * length / shown, length);
}

function select(subject) {
  selected = subject;
  byId("selection").hidden = !subject;
  byId("selection").textContent = subject ? describe(subject) : "";
  draw();
}

// A selected span has lost its row by this, but a message has not.
function openTracks(tracks, isOpen) {
  for (const track of tracks) track.isOpen = isOpen;
  byId("with-tasks").checked = data.tracks.every(track => track.isOpen);
  layOut();
  select(selected?.message ? selected : null);
}

function bringIntoView(item, y) {
  const isInView = y > view.scrollTop + TOP && y + ROW < view.scrollTop + view.clientHeight;
  if (!isInView) view.scrollTop = y - view.clientHeight / 2;
  const length = Math.max(3 * lengthOf(item), SHORTEST_VIEW);
  show((item.start + item.end - length) / 2, length);
}

function revealSpan(span) {
  openTracks([span.track], true);
  bringIntoView(span, span.task.row.y);
  select({span, row: span.task.row});
  byId("controls").scrollIntoView();
}

// From the one that is selected, or else from the edge of the view.
function stepThroughMessages(step) {
  const {messages} = data;
  const edge = step > 0 ? from : from + shown;
  const nearest = search(0, messages.length, index => messages[index].start >= edge) - (step > 0 ? 0 : 1);
  const message = messages[selected?.message ? messages.indexOf(selected.message) + step : nearest];
  if (!message) return;
  bringIntoView(message, pathOf(message)[0][1]);
  select({message});
}

function present(trace) {
  data = trace;
  total = trace.length;
  [from, shown, selected] = [0, total, null];
  const {lostEvents, lostThreads, tracks, messages} = trace;
  byId("lost").hidden = lostEvents + lostThreads === 0;
  byId("lost").textContent = `The buffers filled: ${lostEvents} later events and ${lostThreads} threads were dropped.`;
  byId("previous").disabled = byId("next").disabled = messages.length === 0;
  fillTables(trace, revealSpan);
  openTracks(tracks.filter(({tasks}) => tasks.length > 1 && tasks.length <= MOST_TASKS_OPEN_AT_FIRST), true);
}

async function openFile(file) {
  try {
    present(readJsonTrace(await file.text()));
    document.title = document.querySelector("h1").textContent = `Skerry trace: ${file.name}`;
    byId("problem").hidden = true;
  } catch (error) {
    byId("problem").textContent = `Cannot open ${file.name}: ${error.message}`;
    byId("problem").hidden = false;
  }
}

// The id of each button, its keys, and what they do.
const COMMANDS = [
  ["zoom-in", ["+", "="], () => zoom(from + shown / 2, 0.5)],
  ["zoom-out", ["-"], () => zoom(from + shown / 2, 2)],
  ["whole", ["0"], () => show(0, total)],
  ["earlier", ["ArrowLeft"], () => show(from - shown / 5, shown)],
  ["later", ["ArrowRight"], () => show(from + shown / 5, shown)],
  ["previous", ["p"], () => stepThroughMessages(-1)],
  ["next", ["n"], () => stepThroughMessages(1)],
  ["open", [], () => byId("file").click()],
];
for (const [id, , action] of COMMANDS) byId(id).addEventListener("click", action);
addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") select(null);
  for (const [, keys, action] of COMMANDS) {
    if (keys.includes(event.key)) action();
  }
});
byId("with-arrows").addEventListener("change", draw);
byId("with-tasks").addEventListener("change", ({target}) => openTracks(data.tracks, target.checked));
byId("file").addEventListener("change", async ({target}) => {
  if (target.files.length > 0) await openFile(target.files[0]);
  target.value = "";  // so that the same file can be opened again
});

canvas.addEventListener("wheel", event => {
  const [x] = placeOf(event);
  if (x < LEFT) return;
  event.preventDefault();
  pointer = event;
  if (event.shiftKey) view.scrollTop += event.deltaY || event.deltaX;
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) show(timeOf(LEFT + event.deltaX), shown);
  else zoom(timeOf(x), Math.exp(event.deltaY / 400));
}, {passive: false});
canvas.addEventListener("pointerdown", event => {
  if (event.button !== 0) return;
  canvas.setPointerCapture(event.pointerId);
  pointer = event;
  drag = {x: event.clientX, y: event.clientY, from, top: view.scrollTop, hasMoved: false};
});
canvas.addEventListener("pointermove", event => {
  pointer = event;
  if (drag && Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > REACH) drag.hasMoved = true;
  if (!drag?.hasMoved) return draw();
  view.scrollTop = drag.top - (event.clientY - drag.y);
  show(drag.from - (event.clientX - drag.x) / (width - LEFT) * shown, shown);
});
canvas.addEventListener("pointerup", event => {
  const isClick = drag && !drag.hasMoved, track = openerAt(event);
  drag = null;
  if (!isClick) draw();
  else if (track) openTracks([track], !track.isOpen);
  else select(subjectAt(...placeOf(event)));
});
canvas.addEventListener("pointerleave", () => {
  pointer = drag = null;
  draw();
});
canvas.addEventListener("dblclick", event => {
  if (!openerAt(event)) show(0, total);
});
new ResizeObserver(draw).observe(view);  // also when a scroll bar comes or goes
addEventListener("scroll", draw);
view.addEventListener("scroll", draw);

const LEGEND = [...KIND_NAMES.map((name, kind) => [name, KIND_COLOURS[kind]]), ["drop request", REQUEST],
                ["forced switch", FORCED], ["message", ARROW]];
for (const [name, colour] of LEGEND) {
  const entry = append(byId("legend"), "span");
  append(entry, "i").style.background = colour;
  entry.append(name);
}
present(readOwnTrace(byId("data").textContent));
