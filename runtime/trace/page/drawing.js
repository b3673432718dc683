// The timeline's rows, and the canvas that shows those in view. Bars are drawn first, then arrows, and labels last, each
// on its own ground, so that no arrow crosses a word.

const KIND_COLOURS = ["#1a7f4b", "#f0b429", "#d5d9e0", "#4fb3c8", "#8fa8ea", "#8a3ffc", "#f1e7d6"];
const REQUEST = "#111", FORCED = "#d1242f", ARROW = "#c2410c", CHOSEN = "#1d4ed8", INK = "#1c2430", PAPER = "#fff";
const FONT = "12px system-ui, sans-serif";
// In pixels.
const LEFT = 190, TOP = 22, HEADING = 22, ROW = 17, GAP = 12, REACH = 4;
const MOST_ARROWS = 1500;

const canvas = document.querySelector("canvas"), pen = canvas.getContext("2d"), view = byId("view");

let data, total;                    // the trace, and its length
let from = 0, shown = 1, width = 0;  // the times in view, and the canvas's width
let rows = [], bottom = 0;
let arrowsInView = [], labelsInView = [];
let hovered = null, selected = null;  // subjects, as `describe` takes them

const xOf = time => LEFT + (time - from) / shown * (width - LEFT);
const timeOf = x => from + (x - LEFT) / (width - LEFT) * shown;

// A row has `layers` of spans, the topmost last, or else is a heading. Each track and each task in view learns its `y`.
function layOut() {
  rows = [];
  bottom = TOP;
  function add(row) {
    rows.push({y: bottom, layers: [], ...row});
    bottom += row.isHeading ? HEADING : ROW;
    return rows.at(-1);
  }
  if (data.carriers.length > 0) add({title: "carriers: the shared OS threads", isHeading: true});
  for (const [number, spans] of data.carriers) add({title: `carrier ${number}`, layers: [spans], isCarrier: true});
  data.tracks.forEach((track, index) => {
    if (track.group !== data.tracks[index - 1]?.group) add({title: track.group, isHeading: true});
    const arrow = track.isOpen ? "▾" : "▸", count = track.tasks.length;
    track.y = add({title: `thread ${track.name}`, layers: [track.states], marked: track}).y;
    const tasksRow = add({title: `${arrow} ${count} ${count === 1 ? "task" : "tasks"}`, opens: track,
                          layers: [track.runs, track.collections]});
    for (const task of track.tasks) {
      task.row = track.isOpen ? add({title: task.title, layers: [task.spans], isTask: true}) : tasksRow;
    }
    bottom += GAP;
  });
}

const firstRowBelow = y => search(0, rows.length, index => rows[index].y + ROW > y);

function edgesOf(span) {
  const left = Math.max(xOf(span.start), LEFT);
  return [left, Math.max(Math.min(xOf(span.end), width), left + 1)];
}

// The text, or as much of it as fits.
function fitted(text, room) {
  if (pen.measureText(text).width <= room) return text;
  const length = search(0, text.length, end => pen.measureText(`${text.slice(0, end + 1)}…`).width > room);
  return length < 3 ? "" : `${text.slice(0, length)}…`;
}

function addLabel(text, x, y, room, ground, ink = INK) {
  const part = fitted(text, room);
  if (part) labelsInView.push({text: part, x, y, width: pen.measureText(part).width, ground, ink, font: pen.font});
}

// At most one span is drawn for each pixel, so the cost does not grow with the trace.
function drawLayer(row, spans) {
  const narrowest = 24;
  let index = firstEndingAfter(spans, from);
  while (index < spans.length && spans[index].start <= from + shown) {
    const span = spans[index], [left, right] = edgesOf(span), colour = KIND_COLOURS[span.kind];
    const seam = right - left > 4 ? 1 : 0;
    pen.fillStyle = colour;
    pen.fillRect(left, row.y, right - left - seam, ROW - 1);
    const ink = span.kind === HOLDS ? PAPER : INK;
    if (right - left > narrowest) addLabel(labelOf(span, row), left + 4, row.y, right - left - 8, colour, ink);
    index = firstEndingAfter(spans, timeOf(right), index + 1);
  }
}

function drawMarks(times, colour, y, height) {
  pen.fillStyle = colour;
  let index = search(0, times.length, each => times[each] >= from);
  while (times[index] <= from + shown) {
    const x = xOf(times[index]);
    pen.fillRect(x - 1, y, 2, height);
    index = search(index + 1, times.length, each => times[each] > timeOf(x + 3));
  }
}

function drawRow(row) {
  for (const spans of row.layers) drawLayer(row, spans);
  if (!row.marked) return;
  drawMarks(row.marked.requests, REQUEST, row.y - 2, 7);
  drawMarks(row.marked.forced, FORCED, row.y - 2, ROW + 1);
}

// The corners of an arrow, as [x, y]. One that stays in its row dips beneath it.
function pathOf({sender, receiver, start, end}) {
  const [y, endY] = [sender, receiver].map(({track, task}) => (task?.row.y ?? track.y + ROW) + ROW / 2);
  const x = xOf(start), endX = xOf(end), dip = y + ROW / 2 + GAP / 2;
  return y === endY ? [[x, y], [x, dip], [endX, dip], [endX, y]] : [[x, y], [endX, endY]];
}

function drawArrow(path, colour, thickness) {
  const barb = 7, spread = 0.45;
  const [[x, y], [endX, endY]] = path.slice(-2), angle = Math.atan2(endY - y, endX - x);
  pen.strokeStyle = pen.fillStyle = colour;
  pen.lineWidth = thickness;
  pen.beginPath();
  for (const corner of path) pen.lineTo(...corner);
  for (const turn of [spread, -spread]) {
    pen.moveTo(endX, endY);
    pen.lineTo(endX - barb * Math.cos(angle + turn), endY - barb * Math.sin(angle + turn));
  }
  pen.stroke();
  pen.fillRect(path[0][0] - 1.5, path[0][1] - 1.5, 3, 3);
}

// False if there are too many to draw.
function findArrows() {
  arrowsInView = [];
  if (!byId("with-arrows").checked) return true;
  for (const message of data.messages) {
    if (message.start > from + shown) break;
    if (message.end >= from) arrowsInView.push({message, path: pathOf(message)});
    if (arrowsInView.length > MOST_ARROWS) {
      arrowsInView = [];
      return false;
    }
  }
  return true;
}

function highlight(subject) {
  if (subject?.message) drawArrow(pathOf(subject.message), CHOSEN, 2.5);
  if (!subject?.span || subject.span.end < from || subject.span.start > from + shown) return;
  const [left, right] = edgesOf(subject.span);
  pen.strokeStyle = CHOSEN;
  pen.lineWidth = 2;
  pen.strokeRect(left, subject.row.y - 0.5, right - left, ROW);
}

function addTitle(row) {
  pen.font = row.isHeading ? `bold ${FONT}` : FONT;
  if (row.isHeading) {
    addLabel(row.title, 4, row.y + HEADING - ROW - 2, width - 8, PAPER);
    return;
  }
  const indent = row.isTask ? 36 : row.opens ? 22 : 12;
  addLabel(row.title, indent, row.y, LEFT - indent - 4, PAPER, row.opens ? CHOSEN : INK);
}

function drawLabel({text, x, y, width: length, ground, ink, font}) {
  pen.fillStyle = ground;
  pen.fillRect(x - 2, y + 1, length + 4, ROW - 3);
  pen.font = font;
  pen.fillStyle = ink;
  pen.fillText(text, x, y + 12);
}

function drawRuler(top) {
  const spacing = 110;
  pen.clearRect(0, top, width, TOP);
  pen.font = FONT;
  pen.fillStyle = INK;
  const rough = shown / (width / spacing), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(factor => power * factor >= rough);
  const [unit, size] = step >= 1e9 ? ["s", 1e9] : ["ms", 1e6];
  for (let count = Math.ceil(from / step); count * step < from + shown; count += 1) {
    const x = xOf(count * step);
    pen.fillRect(x, top + TOP - 8, 1, 6);
    pen.fillText(`${+(count * step / size).toFixed(6)} ${unit}`, x + 3, top + 13);
  }
}

// Gives the top and the height of what is in view.
function resizeCanvas() {
  byId("height").style.height = `${bottom}px`;
  canvas.style.height = 0;  // or it would prop the view open
  width = view.clientWidth;
  const height = Math.min(bottom, view.clientHeight), scale = devicePixelRatio, top = view.scrollTop;
  [canvas.width, canvas.height, canvas.style.height] = [width * scale, height * scale, `${height}px`];
  pen.setTransform(scale, 0, 0, scale, 0, -top * scale);
  return [top, height];
}

// `findHovered` is called once it is known where everything lies.
function paint(findHovered) {
  const [top, height] = resizeCanvas();
  const rowsInView = rows.slice(firstRowBelow(top), firstRowBelow(top + height + ROW));
  labelsInView = [];
  pen.font = FONT;
  rowsInView.forEach(drawRow);
  const hasArrows = findArrows();
  for (const {path} of arrowsInView) drawArrow(path, ARROW, 1);
  hovered = findHovered();
  highlight(hovered);
  highlight(selected);
  pen.clearRect(0, top, LEFT - 1, height);
  rowsInView.forEach(addTitle);
  labelsInView.forEach(drawLabel);
  drawRuler(top);
  const advice = hasArrows ? "" : " There are too many messages to draw: zoom in to see them.";
  byId("range").textContent = `Showing ${duration(shown)} of ${duration(total)}, from ${instant(from)}.${advice}`;
}

function distanceToLine(x, y, [startX, startY], [endX, endY]) {
  const across = endX - startX, down = endY - startY;
  const along = ((x - startX) * across + (y - startY) * down) / (across * across + down * down || 1);
  const share = Math.min(Math.max(along, 0), 1);
  return Math.hypot(x - startX - share * across, y - startY - share * down);
}

function arrowAt(x, y) {
  let nearest = null, least = REACH;
  for (const {message, path} of arrowsInView) {
    const distance = Math.min(...path.slice(1).map((corner, index) => distanceToLine(x, y, path[index], corner)));
    if (distance < least) [nearest, least] = [message, distance];
  }
  return nearest;
}

function rowAt(y) {
  const row = rows[firstRowBelow(y)];
  return row?.y <= y && y >= view.scrollTop + TOP ? row : undefined;
}

// A label lies above any arrow, so there the bar is meant.
function subjectAt(x, y) {
  if (x < LEFT || y < view.scrollTop + TOP) return null;
  const isOnLabel = labelsInView.some(
    label => x >= label.x && x <= label.x + label.width && y >= label.y && y < label.y + ROW);
  const message = isOnLabel ? null : arrowAt(x, y);
  if (message) return {message};
  const row = rowAt(y);
  const span = row?.layers.map(spans => spanWithin(spans, timeOf(x - 0.5), timeOf(x + 0.5))).findLast(Boolean);
  return span ? {span, row} : null;
}
