"""Passes numbered messages amid timeouts, cancels and kills, and accounts for every one."""
import random

import csp
from checks import effort, equal, run_tests

PATIENCE = 1e-4


def produce(out, sender, started):
    count = 0
    try:
        started.send(None)
        while True:
            message = count << 8 | sender
            try:
                out.send(message if count % 64 else [message], None if count % 5 else PATIENCE)
            except TimeoutError:
                continue
            count += 1
    except csp.Cancelled:
        return count


def consume(source, progress):
    """For each sender, how many messages came, and the sum of their numbers and of their squares."""
    counts, sums, squares, last, idle = [0] * 256, [0] * 256, [0] * 256, [-1] * 256, csp.Channel()
    try:
        progress.send(None)
        for turn in range(10**18):
            try:
                message = source.recv() if turn % 7 else csp.select(idle, source, timeout=PATIENCE)[1]
            except TimeoutError:
                continue
            if message is csp.CLOSED:
                break
            message = message[0] if type(message) is list else message
            sender, number = message & 255, message >> 8
            assert number > last[sender], "out of order"
            last[sender] = number
            counts[sender] += 1
            sums[sender] += number
            squares[sender] += number * number
    except (csp.Cancelled, csp.ChannelClosed):
        pass
    return counts, sums, squares


def storm(chance, channel):
    """Replaces senders and receivers at random. Gives the number of messages that passed."""
    ready, claimed, tallies = csp.Channel(), {}, []

    def start(*arguments):
        how = chance.choice([csp.go, csp.spawn, csp.spawn])
        handle = how(*arguments, ready)
        ready.recv()
        return handle, how is csp.spawn

    def stop_sender(sender):
        handle, can_be_killed = senders.pop(sender)
        (handle.kill if can_be_killed and chance.random() < 0.5 else handle.cancel)()
        try:
            claimed[sender] = handle.join()
        except csp.Stopped:
            claimed[sender] = None

    senders, receivers = {0: start(produce, channel, 0)}, [start(consume, channel)[0]]
    for sender in range(1, 12):
        senders[sender] = start(produce, channel, sender)
        receivers.append(start(consume, channel)[0])
        while len(senders) > chance.randint(1, 3):
            stop_sender(chance.choice(list(senders)))
        while len(receivers) > chance.randint(1, 3):
            receiver = receivers.pop(chance.randrange(len(receivers)))
            receiver.cancel()
            tallies.append(receiver.join())
    for sender in list(senders):
        stop_sender(sender)
    channel.close()
    tallies += [receiver.join() for receiver in receivers]

    for sender, claim in claimed.items():
        count, total, squares = (sum(tally[part][sender] for tally in tallies) for part in range(3))
        assert claim in (count, None), f"sent {claim}, received {count}"
        equal((total, squares), (count * (count - 1) // 2, count * (count - 1) * (2 * count - 1) // 6))
    return sum(sum(tally[0]) for tally in tallies)


def test_every_message_arrives_once():
    kinds = [(0, True), (1, True), (64, True), (1024, True), (4096, True), (1, False), (256, False)]
    chance, passed, rounds = random.Random(1), 0, 0
    while passed < effort(1_000_000) or rounds < len(kinds):
        capacity, ordered = kinds[rounds % len(kinds)]
        passed += storm(chance, csp.Channel(capacity, ordered=ordered))
        rounds += 1
    print(f"{passed:,} messages accounted for in {rounds} rounds")


run_tests(globals())
