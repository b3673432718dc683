import csp
from checks import equal, raises, run_tests
from waiting import until_blocked


def test_properties():
    channel = csp.Channel(2, name="jobs")
    channel.send(1)
    equal((len(channel), channel.capacity, channel.name, channel.closed), (1, 2, "jobs", False))
    equal((bool(csp.Channel()), csp.Channel(None).capacity, csp.Channel().name), (True, None, None))
    twin = csp.spawn(lambda: channel).join()
    assert twin == channel and hash(twin) == hash(channel) and twin != csp.Channel()


def test_bad_arguments():
    with raises(ValueError, "capacity"):
        csp.Channel(-1)
    with raises(ValueError, "capacity other than 0"):
        csp.Channel(ordered=False)
    with raises(ValueError, "timeout"):
        csp.Channel().recv(-1)
    with raises(TypeError, "a case must be"):
        csp.select([csp.Channel()])


def test_timeouts_have_no_effect():
    channel = csp.Channel()
    for timeout in 0, 0.001:
        with raises(TimeoutError):
            channel.send(1, timeout)
        with raises(TimeoutError):
            channel.recv(timeout)
        with raises(TimeoutError):
            csp.select(channel, (channel, 1), None, timeout=timeout)


def test_order_across_interpreters():
    def produce(out, me):
        for number in range(5000):
            out.send((me, number))

    for channel in csp.Channel(), csp.Channel(7), csp.Channel(None), csp.Channel(7, ordered=False):
        for me in range(3):
            csp.spawn(produce, channel, me)
        got = [channel.recv() for _ in range(15000)]
        for me in range(3):
            equal([number for who, number in got if who == me], list(range(5000)))


def test_a_message_outlives_its_sender():
    channel = csp.Channel(1)
    csp.spawn(lambda: channel.send({"big": "x" * 100000, "small": [1.5]})).join()
    equal(channel.recv(), {"big": "x" * 100000, "small": [1.5]})


def test_closing_under_blocked_senders():
    channel = csp.Channel(1, name="full")
    channel.send("kept")
    senders = [csp.spawn(lambda: channel.send("lost")) for _ in range(3)]
    until_blocked("send on channel 'full'", 3)
    channel.close()
    channel.close()
    for sender in senders:
        with raises(csp.ChannelClosed):
            sender.join()
    equal(list(channel), ["kept"])
    with raises(csp.ChannelClosed):
        channel.recv()
    equal(csp.select(channel), (0, csp.CLOSED))
    with raises(csp.ChannelClosed):
        csp.select((channel, 1))


def test_receivers_are_served_in_turn():
    channel, receivers = csp.Channel(name="turns"), []
    for count, start in enumerate([csp.spawn, csp.go, csp.spawn], 1):
        receivers.append(start(lambda: channel.recv()))
        until_blocked("receive from channel 'turns'", count)
    for letter in "abc":
        channel.send(letter)
    equal([receiver.join() for receiver in receivers], ["a", "b", "c"])


def test_ready_cases_split_evenly():
    idle, first, second = csp.Channel(), csp.Channel(None), csp.Channel(None)
    for _ in range(10000):
        csp.select(idle, idle, idle, (first, 0), (second, 0), None)
    assert 4500 < len(first) < 5500  # ten standard deviations
    equal({csp.select(idle, first, second, priority=True)[0] for _ in range(100)}, {1})


def test_selects_meet_on_both_sides():
    def trade(give, take):
        return sum(csp.select((give, 1), take)[0] for _ in range(2000))

    there, back = csp.Channel(), csp.Channel()
    peer = csp.spawn(trade, there, back)
    equal(trade(back, there) + peer.join(), 2000)


def test_handles_and_timers_in_select():
    for start in csp.go, csp.spawn:
        handle = start(int)
        equal(csp.select(csp.Channel(), handle), (1, handle))
    equal(csp.select(csp.Channel(), csp.after(0.001)), (1, None))


def test_timeouts_that_race_with_sends():
    def insist(channel):
        for number in range(3000):
            while True:
                try:
                    channel.send(number, number % 7 * 1e-6)
                    break
                except TimeoutError:
                    pass

    channel, got = csp.Channel(), []
    csp.spawn(insist, channel)
    while len(got) < 3000:
        try:
            got.append(channel.recv(2e-5))
        except TimeoutError:
            pass
    equal(got, list(range(3000)))


def test_cancels_that_race_with_sends():
    def produce(channel):
        with channel:
            for number in range(5000):
                channel.send(number)

    def consume():
        for number in channel:
            got.append(number)

    channel, got = csp.Channel(), []
    csp.spawn(produce, channel)
    while not channel.closed:
        consumer = csp.go(consume)
        csp.go(int).join()
        consumer.cancel()
        csp.select(consumer)
    equal(got, list(range(5000)))


run_tests(globals())
