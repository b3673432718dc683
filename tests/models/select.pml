// Select over two ordered channels: Selection::run, attempt_send, attempt_receive and close in channels/channel.cpp.
//
// A task selects over both channels. It races with a sender, another select, timeouts and a close. Channel 0 has a
// capacity of zero or one, and may start full; -DWIDE also varies channel 1, the cases and what is closed. With
// -DLIVENESS the tasks go on for ever, with no timeout or close, and the select must be served in spite of a rival.
//
// Abstracted: the ring is an atomic bounded queue, and parking is a wait for a flag (park.pml has the rest). A cancel
// makes the same claim as a timeout, which stands for both. Failed allocations are left out.
// Fairness: a thread that can go on does so in the end. The spin lock is not fair, so the promise starts at the queue.
#include "common.pml"
#define N 3

PROPERTY neither_lost_nor_doubled, no_lost_wakeup, no_deadlock, no_stale_entry;

mtype = { none, sends, receives, open, done, closed, timed_out };

typedef Channel {
    bool locked, is_closed;
    byte capacity;
    chan ring = [1] of { byte };
    chan senders = [N] of { byte };
    chan receivers = [N] of { byte }
}
Channel channel[2];

// A task has one case for each channel. Task t sends message t + 1, and channel c may start with N + 1 + c.
#define at(task, c) (2 * (task) + (c))
mtype kind[2 * N];
byte message[2 * N];
mtype state[N];
byte chosen[N];  // the case that the state speaks of
bool delivered[N];

// Only for the properties.
bool parked[N], finished[N], sent[N + 3];
byte received[N + 3];

hidden byte other, item;

// Leaves the task that it claimed in `peer`, or else N.
inline claim_first(queue, c, verdict) {
    peer = N;
    do
    :: peer == N && len(queue) > 0 ->
        queue ? other;
        check(no_stale_entry, !finished[other]);
        if
#ifdef NO_CLAIM
        :: true
#else
        :: state[other] == open
#endif
            -> state[other] = verdict; chosen[other] = c; peer = other; woken = woken | 1 << other
        :: else
        fi
    :: else -> break
    od;
    skip  // Spin cannot break out of a d_step
}

inline wake_all() {
    do
    :: d_step {
            woken != 0 -> other = 0;
            do :: woken >> other & 1 -> break :: else -> other++ od;
            woken = woken ^ 1 << other; delivered[other] = true
        }
    :: else -> break
    od;
    skip
}

inline lock(c) { d_step { !channel[c].locked -> channel[c].locked = true } }
inline unlock(c) { channel[c].locked = false }

// A timeout takes no lock, so it may come between the claim and the hand-over.
inline attempt(c) {
    if
    :: kind[at(me, c)] == sends && channel[c].is_closed -> outcome = closed
    :: d_step { kind[at(me, c)] == sends && !channel[c].is_closed -> claim_first(channel[c].receivers, c, done) }
        d_step {
            if
            :: peer != N -> message[at(peer, c)] = me + 1; outcome = done
            :: peer == N && len(channel[c].ring) < channel[c].capacity -> channel[c].ring ! me + 1; outcome = done
            :: else
            fi;
            peer = 0
        }
    :: d_step { kind[at(me, c)] == receives -> claim_first(channel[c].senders, c, done) }
        d_step {
            if
            :: len(channel[c].ring) > 0 ->
                channel[c].ring ? message[at(me, c)]; outcome = done;
#ifndef NO_REFILL
                if :: peer != N -> channel[c].ring ! peer + 1 :: else fi
#endif
            :: len(channel[c].ring) == 0 && peer != N -> message[at(me, c)] = peer + 1; outcome = done
            :: else -> outcome = (channel[c].is_closed -> closed : timed_out)
            fi;
            peer = 0
        }
    :: else
    fi
}

#ifdef NO_FIFO
#define append !!  // sorted, so that the rival goes first
#else
#define append !
#endif

inline enlist(c) {
    if
    :: kind[at(me, c)] == sends -> channel[c].senders append me
    :: kind[at(me, c)] == receives -> channel[c].receivers append me
    :: else
    fi
}

inline delist(c) {
    if
    :: d_step {
            kind[at(me, c)] != none && (outcome == timed_out || index != c) && !channel[c].locked ->
            if
            :: channel[c].senders ?? [eval(me)] -> channel[c].senders ?? eval(me)
            :: channel[c].receivers ?? [eval(me)] -> channel[c].receivers ?? eval(me)
            :: else
            fi
        }
    :: kind[at(me, c)] == none || outcome != timed_out && index == c
    fi
}

inline lock_case(c) { atomic { if :: kind[at(me, c)] != none -> lock(c) :: else fi } }
inline unlock_cases() {
    d_step {
        if :: kind[at(me, 0)] != none -> unlock(0) :: else fi;
        if :: kind[at(me, 1)] != none -> unlock(1) :: else fi
    }
}

proctype Task(byte me; mtype on_0, on_1) {
    mtype outcome;
    byte index, peer, woken;
    d_step { kind[at(me, 0)] = on_0; kind[at(me, 1)] = on_1 }
again:
    atomic { outcome = timed_out; if :: on_0 != none -> index = 0 :: on_1 != none -> index = 1 fi }
#ifdef NO_LOCK_ORDER
    lock_case(index); lock_case(1 - index);
#else
    lock_case(0); lock_case(1);
#endif
    attempt(index);
    if :: d_step { outcome == timed_out -> index = 1 - index } attempt(index) :: outcome != timed_out fi;
    if
    :: atomic { outcome != timed_out -> unlock_cases() } wake_all()
    :: else ->
#ifdef UNLOCK_BEFORE_ENLIST
        unlock_cases(); lock_case(0); lock_case(1);
#endif
        d_step { delivered[me] = false; state[me] = open; parked[me] = true; index = 0; enlist(0); enlist(1) }
        unlock_cases();
        if
        :: skip
#ifndef LIVENESS
#ifdef NO_TIMEOUT_CLAIM
        :: d_step { state[me] = timed_out; delivered[me] = true }
#else
        :: d_step { state[me] == open -> state[me] = timed_out; delivered[me] = true }
#endif
#endif
        fi;
end_parked:
        d_step { delivered[me] -> parked[me] = false; outcome = state[me]; index = chosen[me] }
#ifndef NO_DELIST
        delist(0); delist(1)
#endif
    fi;
#ifdef LIVENESS
    d_step { message[at(me, 0)] = 0; message[at(me, 1)] = 0 }
    goto again
#else
    d_step {
        if
        :: outcome == done && kind[at(me, index)] == sends -> sent[me + 1] = true
        :: outcome == done && kind[at(me, index)] == receives -> received[message[at(me, index)]]++
        :: else
        fi;
        finished[me] = true;
        outcome = none; index = 0; chosen[me] = 0; message[at(me, 0)] = 0; message[at(me, 1)] = 0  // fewer states
    }
#endif
}

proctype Closer(byte c) {
    byte peer, woken;
    lock(c);
    channel[c].is_closed = true;
#ifndef NO_RELEASE_ON_CLOSE
    do
    :: d_step { len(channel[c].receivers) > 0 -> claim_first(channel[c].receivers, c, closed); peer = 0 }
    :: d_step { len(channel[c].receivers) == 0 && len(channel[c].senders) > 0 ->
                claim_first(channel[c].senders, c, closed); peer = 0 }
    :: else -> break
    od;
#endif
    unlock(c);
    wake_all()
}

inline set_up(c) {
    if
    :: skip
    :: channel[c].capacity = 1
    :: channel[c].capacity = 1; channel[c].ring ! N + 1 + c; sent[N + 1 + c] = true
    fi
}

// A task that is still parked when nothing more can happen has no case that could go ahead.
inline check_waiters(c) {
    check(no_lost_wakeup, len(channel[c].receivers) == 0 ||
                          !channel[c].is_closed && len(channel[c].ring) == 0 && len(channel[c].senders) == 0);
    check(no_lost_wakeup, len(channel[c].senders) == 0 ||
                          !channel[c].is_closed && len(channel[c].ring) == channel[c].capacity);
    if :: len(channel[c].ring) > 0 -> channel[c].ring ? item; received[item]++ :: else fi
}

init {
#ifdef LIVENESS
    atomic {
        set_up(0);
        run Task(2, receives, receives); run Task(1, sends, none); run Task(0, receives, none)
    }
#else
    byte each;
    atomic {
        set_up(0);
        run Task(1, sends, none);
#ifdef WIDE
        set_up(1);
        if :: run Task(0, receives, receives) :: run Task(0, receives, sends) fi;
        if :: run Task(2, sends, sends) :: run Task(2, none, receives) fi;
        if :: run Closer(0) :: run Closer(1) fi
#else
        run Task(0, receives, receives); run Task(2, sends, sends); run Closer(1)
#endif
    }
    timeout;
    d_step {
        for (each : 0 .. N - 1) {
            check(no_deadlock, finished[each] || parked[each] && !channel[0].locked && !channel[1].locked);
            check(no_lost_wakeup, finished[each] || state[each] == open)
        }
        check_waiters(0); check_waiters(1);
        for (each : 0 .. N + 2) { check(neither_lost_nor_doubled, received[each] == sent[each]) }
        skip
    }
#endif
}

#ifdef LIVENESS
ltl no_starvation { [] (parked[2] -> <> !parked[2]) }
#endif
