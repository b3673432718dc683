// The two forms in which a trace comes: the records that are in this page, and a JSON file that the reader opens.

// page_writer.cpp explains these, and the numbers.
const [FORCED_SWITCH, DROP_REQUEST, SEND, RECEIVE, NEW_TASK, CARRIER] = [6, 7, 8, 9, 10, 11];

class Numbers {
  constructor(text) {
    this.text = text;
    this.place = 0;
  }

  get isAtEnd() {
    return this.place >= this.text.length;
  }

  next() {
    const zero = 63, more = 32;
    let number = 0;
    for (let scale = 1; ; scale *= more) {
      const digit = this.text.charCodeAt(this.place++) - zero;
      number += digit % more * scale;
      if (!(digit >= more)) return number;
    }
  }
}

// Gives the track, with the sending ends of its messages in order, and the receiving ends.
function readRecords({group, name, texts}, records) {
  const track = new Track(group, name), numbers = new Numbers(records), sends = [], receipts = [];
  const text = () => texts[numbers.next()];
  let time = 0, carrier = NO_CARRIER;
  let unclaimed = [];  // a run comes after the messages within it

  function readEnd() {
    const end = {track, task: undefined, time, place: text()};
    unclaimed.push(end);
    return end;
  }

  function readSpan(kind) {
    const start = time - numbers.next();
    const span = makeSpan(track, kind, start, time, track.tasks[numbers.next() - 1], text(), text(), carrier);
    if (kind === BLOCKED) span.waiters = numbers.next();
    track.addSpan(span);
    if (kind !== RUNS) return;
    for (const end of unclaimed) end.task = span.task;
    unclaimed = [];
  }

  while (!numbers.isAtEnd) {
    const tag = numbers.next();
    time += numbers.next();
    if (tag === FORCED_SWITCH) track.forceLastHold();
    else if (tag === DROP_REQUEST) track.requests.push(time);
    else if (tag === SEND) sends.push({end: readEnd(), channel: text()});
    else if (tag === RECEIVE) receipts.push({end: readEnd(), lane: numbers.next(), count: numbers.next()});
    else if (tag === NEW_TASK) track.addTask(text());
    else if (tag === CARRIER) carrier = numbers.next() - 1;
    else readSpan(tag);
  }
  return {track, sends, receipts};
}

function readOwnTrace(text) {
  const lines = text.split("\n"), header = JSON.parse(lines[0]);
  const lanes = new Map(header.tracks.map((each, index) => [each.lane, readRecords(each, lines[index + 1])]));
  const messages = [];
  for (const {receipts} of lanes.values()) {
    for (const receipt of receipts) {
      const send = lanes.get(receipt.lane)?.sends[receipt.count - 1];
      if (send) messages.push(makeMessage(send.channel, send.end, receipt.end));
    }
  }
  return makeTrace([...lanes.values()].map(lane => lane.track), messages, header.lostEvents, header.lostThreads);
}

const nanoseconds = microseconds => Math.round(microseconds * 1000);

function kindOfEvent({cat, name}) {
  if (cat === "gil") return name === "holds the GIL" ? HOLDS : WAITS_FOR_GIL;
  return new Map([["blocked", BLOCKED], ["native", NATIVE], ["task", RUNS], ["collection", COLLECTS]]).get(cat);
}

// The earliest files do not number their tasks, which are then told apart by name alone.
function addEventAsSpan({track, tasks}, event) {
  const kind = kindOfEvent(event), args = event.args ?? {}, start = nanoseconds(event.ts);
  if (kind === undefined) return;
  let task;
  if (kind === RUNS) {
    const key = args.task ?? event.name;
    if (!tasks.has(key)) tasks.set(key, track.addTask(event.name));
    task = tasks.get(key);
  }
  const span = makeSpan(track, kind, start, start + nanoseconds(event.dur), task, args.waits, args.at, args.carrier);
  span.waiters = args.waiting ?? 1;
  track.addSpan(span);
  if (args.forced) track.forceLastHold();
}

function endOfEvent(track, event) {
  const time = nanoseconds(event.ts);
  return {track, task: spanWithin(track.runs, time, time)?.task, time, place: event.args?.at ?? ""};
}

function readJsonTrace(text) {
  const {traceEvents, otherData} = JSON.parse(text);
  if (!Array.isArray(traceEvents) || otherData?.dropped_events === undefined) throw Error("Skerry did not write it");
  const groups = new Map(), lanes = new Map(), sends = new Map(), messages = [];
  for (const event of traceEvents) {
    if (event.ph === "M" && event.name === "process_name") groups.set(event.pid, event.args.name);
    if (event.ph === "M" && event.name === "thread_name") {
      lanes.set(event.tid, {track: new Track(groups.get(event.pid), event.args.name), tasks: new Map()});
    }
    if (event.ph === "X") addEventAsSpan(lanes.get(event.tid), event);
    if (event.ph === "i" && event.name === "drop request") lanes.get(event.tid).track.requests.push(nanoseconds(event.ts));
    if (event.ph === "s") sends.set(event.id, event);
  }
  for (const receipt of traceEvents.filter(event => event.ph === "f")) {
    const send = sends.get(receipt.id);
    const [sender, receiver] = [send, receipt].map(event => endOfEvent(lanes.get(event.tid).track, event));
    messages.push(makeMessage(send.args?.channel ?? "", sender, receiver));
  }
  const tracks = [...lanes.values()].map(lane => lane.track);
  return makeTrace(tracks, messages, otherData.dropped_events, otherData.dropped_threads);
}
