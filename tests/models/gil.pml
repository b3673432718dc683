// The GIL's hand-off: Gil::take, wait_for_turn and drop in interp/scheduling/gil.cpp, under either policy
// (-DRESPONSIVE).
//
// A holder lets go of its own accord or computes until it is asked to. It may then leave for good, as the visitor of
// Gil::inspect does. So does a waiter that is cancelled: it keeps its place, takes the GIL, drops it and is gone.
// It must: one that walked out of the queue could strand another, even if it woke the next (-DWAITER_QUITS).
//
// Abstracted: a section under the mutex is one step, time is two kinds of flag, a thread's debt is a free choice, and
// there are no spurious wake-ups, which could only hide a lost one.
// Fairness: a thread that can go on does so in the end (so the mutex starves nobody), and time passes.
#include "common.pml"
#ifndef N
#define N 3
#endif
#define NOBODY N

PROPERTY mutual_exclusion, forced_switch, holder_exists;

bool locked;
byte last_holder = NOBODY, heir = NOBODY;
byte waiters[N + 1] = NOBODY;
bool drop_request[N], was_forced[N], urgent[N], notified[N];
bool waited_long[N];  // an interval has passed since its waiting_since
bool held_long;       // and since switched_at_

// Only for the properties.
byte holders;
bool waiting[N], gone[N];

#define me _pid
#define first waiters[0]
hidden byte place, slot;

inline notify_first() {
    if
    :: first != NOBODY -> notified[first] = true
    :: else
    fi
}

inline join_queue() {
    place = 0;
    do
    :: waiters[place] == NOBODY -> break
    :: else ->
#ifndef NO_PROMOTION
        if
        :: urgent[me] && waited_long[waiters[place]] && !urgent[waiters[place]] ->
            urgent[waiters[place]] = true; place++; break
        :: else
        fi;
#endif
        if
        :: !urgent[me] || urgent[waiters[place]] || waiters[place] == heir -> place++
        :: else -> break
        fi
    od;
    slot = N;
    do
    :: slot > place -> waiters[slot] = waiters[slot - 1]; slot--
    :: else -> break
    od;
    waiters[place] = me; waiting[me] = true
}

inline leave_queue() {
    for (slot : 0 .. N - 1) { waiters[slot] = waiters[slot + 1] }
    waiting[me] = false; waited_long[me] = false
}

// The rest of Gil::take, once the way is clear.
inline acquire() {
    holders++;
    check(mutual_exclusion, holders == 1);
#ifndef WAITER_QUITS
    check(forced_switch, !was_forced[me] || last_holder != me);
#endif
    locked = true;
    if
    :: last_holder != me ->
        last_holder = me; held_long = false;
#ifndef NO_NOTIFY_ON_SWITCH
        notify_first()
#endif
    :: else
    fi
}

// One round of the loop in wait_for_turn.
inline look() {
    notified[me] = false; timed = false;
    if
#ifdef NO_RECHECK
    :: first == me && (!locked || waited_long[me])
#else
    :: first == me && !locked
#endif
        -> heir = NOBODY; leave_queue(); acquire()
    :: else ->
        if
        :: first == me ->
            check(holder_exists, !gone[last_holder]);
            if
            :: urgent[me] && !urgent[last_holder] || waited_long[me] && held_long ->
#ifndef NO_REQUEST
                drop_request[last_holder] = true
#else
                skip
#endif
            :: else -> timed = true
            fi
        :: else
        fi
    fi
}

inline drop() {
    holders--; locked = false;
    was_forced[me] = drop_request[me]; drop_request[me] = false;
    if
#ifndef NO_HEIR_WHEN_FORCED
    :: first != NOBODY && was_forced[me] -> heir = first
#endif
#ifndef NO_HEIR_AFTER_LONG_WAIT
    :: first != NOBODY && waited_long[first] -> heir = first
#endif
    :: else
    fi;
#ifndef NO_NOTIFY_ON_DROP
    notify_first()
#endif
}

active [N] proctype Thread() {
    bool timed;  // its sleep has a deadline
    do
    :: atomic {
            if
            :: locked || heir != NOBODY ->
#ifdef RESPONSIVE
                if
                :: !was_forced[me] -> urgent[me] = true
                :: urgent[me] = false
                fi;
#endif
                d_step { join_queue(); look() }
            :: else -> d_step { acquire() }
            fi
        }
        do
        :: atomic { notified[me] && waiting[me] -> if :: held_long = true :: skip fi; d_step { look() } }
        :: d_step { timed && !notified[me] -> waited_long[me] = true; held_long = true; look() }
#ifdef WAITER_QUITS
        :: atomic { first == me && me != 0 -> d_step { leave_queue(); notify_first() }; goto left }  // thread 0 stays
#endif
        :: !waiting[me] -> break
        od;
        if
        :: skip
        :: skip;
end_busy:   drop_request[me]
        fi;
        atomic {
            d_step { drop() }
            if
            :: skip
            :: goto left
            fi
        }
    od;
left:
    atomic { gone[me] = true; was_forced[me] = false; urgent[me] = false }
}

// Time passes for each waiter. Nothing makes held_long come true but a sleep that no switch cuts short.
active [N] proctype Clock() {
end:
    do
    :: d_step { waiting[_pid - N] && !waited_long[_pid - N] -> waited_long[_pid - N] = true }
    od
}

#ifdef LIVENESS
ltl no_starvation { [] (waiting[0] -> <> !waiting[0]) }  // the threads are alike, so one stands for all
#endif
