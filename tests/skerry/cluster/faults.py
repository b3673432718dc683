"""Three servers, with producers, a map and worker processes at work while servers and workers are killed or paused.

The work comes in rounds, each with a kill and a pause in the middle of it. SKERRY_EFFORT=100 is 100,000 messages.
"""
import contextlib
import os
import random
import subprocess
import sys
import time
import uuid

import csp
from brokers import PlainClient, ending_with_us, start_cluster, until
from checks import effort, equal, raises

MESSAGES = effort(1000)
ROUNDS = max(1, MESSAGES // 5000)
PRODUCERS = 3
WORKERS = 2
CAPACITY = 50 if ROUNDS == 1 else 300
PATIENCE = 300
SMALL_LAG = 20
RECENT_NANOSECONDS = 2 * 10**9
LOG_TAIL = 4000


def open_channels(cluster):
    return cluster.channel("jobs", CAPACITY, replicas=3), cluster.channel("done", None, replicas=3)


def square(number):
    time.sleep(0.002)
    return number * number


def process(jobs, done):
    while True:
        with contextlib.suppress(KeyError), jobs.lease() as job:
            if job == "poison":
                raise KeyError(job)
            done.send((job, uuid.uuid4()))


def be_worker(urls):
    with csp.connect(*urls, timeout=PATIENCE) as cluster, csp.Group() as group:
        for _ in range(4):
            group.go(process, *open_channels(cluster))
        cluster.serve("square", square, workers=2).join()


def is_current(replica):
    return replica.get("lag", 0) <= SMALL_LAG and 0 < replica["active"] < RECENT_NANOSECONDS


def find_group_behind(broker):
    """Describes the first group that has no leader or has a replica behind. None if all have caught up."""
    streams = ["SKERRY_CHANNEL_jobs", "SKERRY_CHANNEL_done", "SKERRY_SERVICE_square"]
    paths = [f"STREAM.INFO.{stream}" for stream in [*streams, "SKERRY_CLAIMS_3"]]
    paths += [f"CONSUMER.INFO.{stream}.receivers" for stream in streams]
    for path in paths:
        group = broker.ask_briefly(path).get("cluster", {})
        if "leader" not in group or not all(map(is_current, group["replicas"])):
            return f"{path}: {group}"
    return None


def await_catching_up(broker):
    try:
        until(lambda: find_group_behind(broker) is None, "the replicas to catch up")
    except AssertionError as error:
        error.add_note(f"{find_group_behind(broker)}\n{broker.log()[-LOG_TAIL:]}")
        raise


class Trial:
    def __init__(self, stack, seed):
        self.random = random.Random(seed)
        self.brokers = start_cluster(stack)
        self.urls = [broker.url for broker in self.brokers]
        self.clusters = [stack.enter_context(csp.connect(*self.urls, timeout=PATIENCE)) for _ in range(PRODUCERS)]
        self.cluster = self.clusters[0]
        self.outlets = [open_channels(cluster)[0] for cluster in self.clusters]
        self.jobs, self.done = open_channels(self.cluster)
        self.workers = [self.start_worker() for _ in range(WORKERS)]
        stack.callback(lambda: [worker.kill() for worker in self.workers])
        self.processed = set()
        self.reports = set()

    def start_worker(self):
        return subprocess.Popen(ending_with_us(os.environ["SKERRY"], __file__, *self.urls))

    def kill_worker(self, index):
        assert self.workers[index].poll() is None, "a worker has ended by itself"
        self.workers[index].kill()
        self.workers[index].wait()

    def produce(self, outlet, numbers):
        for number in numbers:
            outlet.send(number, timeout=PATIENCE)

    def collect(self):
        """A job may be done twice. But each report of it is stored once, and received once."""
        for number, report in self.done:
            assert report not in self.reports, f"a report of {number} has come twice"
            self.reports.add(report)
            self.processed.add(number)

    def check_map(self, numbers):
        equal(list(self.cluster.map("square", numbers)), [number * number for number in numbers])

    def strike(self, pauses):
        broker, worker = self.random.choice(self.brokers), self.random.randrange(WORKERS)
        if pauses:
            broker.pause()
        else:
            broker.kill()
        self.kill_worker(worker)
        self.workers[worker] = self.start_worker()
        time.sleep(self.random.uniform(0.5, 2 if ROUNDS == 1 else 12))  # how long the fault lasts
        if pauses:
            broker.resume()
        else:
            broker.start()
        # Until it has caught up, the next fault would leave only one sound server.
        await_catching_up(broker)

    def run_round(self, numbers):
        moments = sorted(self.random.sample(numbers[:len(numbers) * 2 // 3], 2))
        with csp.Group() as group:
            for index, outlet in enumerate(self.outlets):
                group.go(self.produce, outlet, numbers[index::PRODUCERS])
            mapper = group.go(self.check_map, numbers)
            for moment, pauses in zip(moments, self.random.sample([False, True], 2)):
                until(lambda: len(self.processed) >= moment, "the moment to strike")
                self.strike(pauses)
            self.outlets[0].send("poison")
            mapper.join(timeout=PATIENCE)
        until(lambda: self.processed.issuperset(numbers), "every message to be processed")
        equal(self.cluster.channel("jobs.failed").recv(timeout=PATIENCE), "poison")

    def run(self):
        with csp.Group() as group:
            collectors = [group.go(self.collect) for _ in range(4)]
            for index in range(ROUNDS):
                began = time.monotonic()
                numbers = range(index * MESSAGES // ROUNDS, (index + 1) * MESSAGES // ROUNDS)
                self.run_round(numbers)
                repeats = len(self.reports) - len(self.processed)
                print(f"{numbers.stop} processed, {repeats} again, {time.monotonic() - began:.0f} s", flush=True)
            for collector in collectors:
                collector.cancel()
        equal(self.processed, set(range(MESSAGES)))
        until(lambda: len(self.jobs) == 0, "the channel to be empty")
        equal(len(self.cluster.channel("jobs.failed")), 0)
        for index in range(WORKERS):
            self.kill_worker(index)
        self.check_bound_and_clearing()

    def check_bound_and_clearing(self):
        """With replicas, the clients see to these."""
        from _skerry.cluster import backlog
        sent = 0
        with raises(TimeoutError, "to send"):
            while sent <= CAPACITY:
                self.outlets[sent % PRODUCERS].send(sent, timeout=PATIENCE if sent < CAPACITY else 0)
                sent += 1
        self.jobs.close()
        with raises(csp.ChannelClosed):
            self.jobs.send(sent)
        backlog.DUPLICATE_SECONDS, backlog.TRIM_SECONDS = -PATIENCE, 0.1  # so that every message counts as old
        jobs = open_channels(self.cluster)[0]
        received = [jobs.recv() for _ in range(CAPACITY - 1)]

        def is_cleared():
            with raises(TimeoutError):
                jobs.recv(timeout=0)
            return plain.ask("STREAM.INFO.SKERRY_CHANNEL_jobs").get("state", {}).get("messages") == 1

        with raises(KeyError), jobs.lease(), PlainClient(self.brokers[0].port) as plain:
            until(is_cleared, "the stream to be cleared")
            raise KeyError  # the lease must have outlasted that
        equal(sorted(received + list(jobs)), list(range(CAPACITY)))


if len(sys.argv) > 1:
    be_worker(sys.argv[1:])
else:
    with contextlib.ExitStack() as stack:
        Trial(stack, int(os.environ.get("SKERRY_SEED", 1))).run()
