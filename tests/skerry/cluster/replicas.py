"""Three servers, whose leader may not yet know whether a message is stored."""
import contextlib
import json
from unittest import mock

import csp
from _skerry.cluster import receipts
from _skerry.cluster.session import Session
from brokers import PATIENCE, start_cluster, until
from checks import equal, raises, run_tests

PROVISIONAL = "", "", "", json.dumps({"seq": 0, "duplicate": True}).encode()
NOT_LEADER = "", "", "", json.dumps({"error": {"code": 503, "description": "raft: not leader"}}).encode()


def leader_of(stream):
    answer = brokers[0].ask_briefly(f"STREAM.INFO.{stream}")
    return answer.get("cluster", {}).get("leader")


def answering(subject, letter, condition):
    """While the condition holds, requests to that subject get this answer, and no server sees them."""
    original = Session.request

    def request(session, target, *arguments, **options):
        if target == subject and condition():
            return letter
        return (yield from original(session, target, *arguments, **options))

    return mock.patch.object(Session, "request", request)


def led_as_now(stream):
    leader = until(lambda: leader_of(stream), "a leader")
    return lambda: leader_of(stream) == leader


def test_a_leader_that_remembers_a_lost_attempt_is_replaced():
    with csp.connect(brokers[0].url, timeout=PATIENCE) as cluster, mock.patch.object(receipts, "STALE_SECONDS", 2):
        channel = cluster.channel("stale", replicas=3)
        with answering("skerry.channel.stale", PROVISIONAL, led_as_now("SKERRY_CHANNEL_stale")):
            channel.send("kept", timeout=PATIENCE)
        with answering("skerry.claims.3", PROVISIONAL, led_as_now("SKERRY_CLAIMS_3")):
            equal(channel.recv(timeout=PATIENCE), "kept")
        until(lambda: len(channel) == 0, "the channel to be empty")


def test_a_receive_outlasts_a_change_of_leader():
    with csp.connect(brokers[0].url, timeout=PATIENCE) as cluster:
        channel = cluster.channel("changing", replicas=3)
        channel.send("kept")
        refusals = iter([True, True])
        with answering("skerry.claims.3", NOT_LEADER, lambda: next(refusals, False)):
            equal(channel.recv(timeout=PATIENCE), "kept")


def test_a_send_does_not_return_while_the_leader_is_alone():
    with csp.connect(brokers[0].url, timeout=PATIENCE) as cluster:
        cluster.channel("alone", None, replicas=3)
    name = until(lambda: leader_of("SKERRY_CHANNEL_alone"), "a leader")
    leader = brokers[int(name.removeprefix("server"))]
    with csp.connect(leader.url, timeout=PATIENCE) as cluster, contextlib.ExitStack() as paused:
        channel = cluster.channel("alone", None, replicas=3)
        for broker in brokers:
            if broker is not leader:
                broker.pause()
                paused.callback(broker.resume)
        with raises(TimeoutError, "the outcome is unknown"):
            channel.send("doubtful", timeout=4)  # long enough for a second attempt


with contextlib.ExitStack() as stack:
    brokers = start_cluster(stack)
    run_tests(globals())
