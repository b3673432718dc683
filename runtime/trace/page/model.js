// What a trace holds. Times are in nanoseconds, and every list of spans is in order and has no overlaps.

// The first six are those of `Activity` in timeline.hpp. A task's wait is the gap after a run that ended with a reason.
const [HOLDS, WAITS_FOR_GIL, BLOCKED, NATIVE, RUNS, COLLECTS, TASK_WAITS] = [0, 1, 2, 3, 4, 5, 6];
const NO_CARRIER = -1;

// The first index from `low` and below `count` that `passes`, given that all later ones do too.
function search(low, count, passes) {
  while (low < count) {
    const middle = (low + count) >>> 1;
    if (passes(middle)) count = middle;
    else low = middle + 1;
  }
  return low;
}

const firstEndingAfter = (spans, time, low = 0) => search(low, spans.length, index => spans[index].end > time);

// The first that lies at least partly between the two times.
function spanWithin(spans, from, to) {
  const span = spans[firstEndingAfter(spans, from)];
  return span?.start <= to ? span : undefined;
}

function makeSpan(track, kind, start, end, task, reason = "", place = "", carrier = NO_CARRIER) {
  return {track, kind, start, end, task, reason, place, carrier, isForced: false, waiters: 1, isEndless: false};
}

// A thread.
class Track {
  constructor(group, name) {
    this.group = group;
    this.name = name;
    this.states = [];
    this.runs = [];
    this.collections = [];
    this.requests = [];  // the times of its drop requests
    this.forced = [];    // and of its forced switches
    this.tasks = [];
    this.sums = [0, 0, 0, 0, 0, 0];  // for each kind of span
    this.end = 0;
  }

  addTask(name) {
    const task = {track: this, name, spans: [], ran: 0, waited: 0, longestWait: null};
    this.tasks.push(task);
    return task;
  }

  addSpan(span) {
    this.sums[span.kind] += span.end - span.start;
    this.end = Math.max(this.end, span.end);
    if (span.kind === COLLECTS) {
      this.collections.push(span);
    } else if (span.kind === RUNS) {
      this.runs.push(span);
      this.endWait(span.task, span.start);
      span.task.spans.push(span);
      span.task.ran += span.end - span.start;
    } else {
      this.states.push(span);
    }
  }

  forceLastHold() {
    const hold = this.states.at(-1);
    hold.isForced = true;
    this.forced.push(hold.end);
  }

  // Gives the wait, if the task was in one.
  endWait(task, time) {
    const run = task.spans.at(-1);
    if (!run?.reason) return null;
    const wait = makeSpan(this, TASK_WAITS, run.end, time, task, run.reason, run.place);
    task.spans.push(wait);
    task.waited += time - run.end;
    if (!task.longestWait || lengthOf(wait) > lengthOf(task.longestWait)) task.longestWait = wait;
    return wait;
  }

  finish() {
    const namesakes = new Map();
    for (const task of this.tasks) namesakes.set(task.name, (namesakes.get(task.name) ?? 0) + 1);
    const counts = new Map();
    for (const task of this.tasks) {
      const wait = this.endWait(task, this.end);
      if (wait) wait.isEndless = true;
      counts.set(task.name, (counts.get(task.name) ?? 0) + 1);
      task.title = namesakes.get(task.name) > 1 ? `${task.name} (${counts.get(task.name)})` : task.name;
    }
  }

  waitsAt(time) {
    return this.tasks.map(task => spanWithin(task.spans, time, time)).filter(span => span?.kind === TASK_WAITS);
  }
}

const lengthOf = span => span.end - span.start;

// Each end of a message is {track, task, time, place}.
function makeMessage(channel, sender, receiver) {
  return {channel, sender, receiver, start: sender.time, end: Math.max(sender.time, receiver.time)};
}

// For each carrier, by its number, the spans in which it ran some thread.
function findCarriers(tracks) {
  const carriers = new Map();
  for (const span of tracks.flatMap(track => track.states)) {
    if (span.carrier === NO_CARRIER) continue;
    if (!carriers.has(span.carrier)) carriers.set(span.carrier, []);
    carriers.get(span.carrier).push(span);
  }
  for (const spans of carriers.values()) spans.sort((left, right) => left.end - right.end);
  return [...carriers].sort(([left], [right]) => left - right);
}

function makeTrace(tracks, messages, lostEvents, lostThreads) {
  for (const track of tracks) track.finish();
  messages.sort((left, right) => left.start - right.start);
  const length = tracks.reduce((latest, track) => Math.max(latest, track.end), 1);
  return {tracks, messages, carriers: findCarriers(tracks), length, lostEvents, lostThreads};
}
