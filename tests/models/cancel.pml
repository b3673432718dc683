// What a cancel must not lose, above the level of one wait (park.pml has that). One of three parts is chosen:
//
// -DNOTIFY: Condition in modules/lib/_skerry/conditions.py, as a queue or a semaphore uses it. Two tasks each wait for
//           an item, and the first is cancelled at any moment. With -DEVENT it is used as an Event is, set and cleared.
// -DJOIN:   Thread.join in adapt_threading.py, by two tasks, of which the first is cancelled.
// -DGROUP:  the counting of requests in interp/scheduling/task.cpp, as modules/csp/group.cpp uses it, and the
//           start of a job.
//
// Abstracted: parking is a wait for a condition, and a cancel lands at any of the places where it may.
#include "common.pml"

PROPERTY no_lost_item, no_false_wakeup, alive_until_ended, no_lost_cancel, no_stray_cancel, no_late_start;

#ifdef NOTIFY
bool mutex, cancelled, notified[2], waiting[2];
byte items, broadcasts;
chan waiters = [2] of { byte };
hidden byte first;

#define is_cancelled (me == 0 && cancelled)
inline lock() { d_step { !mutex -> mutex = true } }
inline notify() {
    d_step { if :: len(waiters) > 0 -> waiters ? first; notified[first] = true :: else fi }
}
inline pass_on() {
#ifdef NO_BROADCAST_CHECK
    notify()
#else
    if :: seen == broadcasts -> notify() :: else fi
#endif
}

proctype Taker(byte me) {
    byte seen;
    bool woken;
    lock();
    do
    :: items > 0 -> items--; break
    :: else ->
        d_step { notified[me] = false; waiting[me] = true; seen = broadcasts; waiters ! me; mutex = false }
end_parked:
        if :: notified[me] -> woken = true :: is_cancelled -> woken = false fi;
        lock();
        waiting[me] = false;
        if :: !notified[me] -> waiters ?? eval(me) :: else fi;
        if
        :: !woken ->
#ifndef NO_PASS_ON
            if :: notified[me] -> pass_on() :: else fi;
#endif
            break
        :: else
        fi;
#ifdef EVENT
        check(no_false_wakeup, seen != broadcasts);
        break
#else
        // The cancel lands in the program's own loop, and `__exit__` sees it.
        if
        :: is_cancelled ->
#ifndef NO_PASS_ON_AT_EXIT
            pass_on();
#endif
            break
        :: true
        fi
#endif
    od;
    mutex = false
}

proctype Giver() {
    lock();
#ifdef EVENT
    notify(); notify(); broadcasts++;
#else
    items++; notify();
#endif
    mutex = false
}

proctype Canceller() { cancelled = true }

init {
    atomic { run Taker(0); run Taker(1); run Giver(); run Canceller() }
    timeout;
    check(no_lost_item, items == 0 || !waiting[1])
}
#endif

#ifdef JOIN
bool held = true, ended, said_ended, cancelled, joined;

proctype Thread() { d_step { ended = true; held = false } }

proctype Joiner(byte me) {
    if
    :: !held -> said_ended = true; joined = joined || me == 1
    :: me == 0 && cancelled ->
#ifdef RELEASE_ON_CANCEL
        if :: held -> held = false; said_ended = true :: else fi
#else
        skip
#endif
    fi;
    check(alive_until_ended, ended || !said_ended)
}

proctype Canceller() { cancelled = true }

init {
    atomic { run Thread(); run Joiner(0); run Joiner(1); run Canceller() }
    timeout;
    assert(joined)
}
#endif

#ifdef GROUP
byte last, unanswered, answered, answered_through;
byte own_request;  // the group's, or zero
bool entered, released, member_ended, asked_from_outside, asked_before_start, left;

inline request() { last++; unanswered++ }
inline take() { answered = answered + unanswered; unanswered = 0; answered_through = last }

proctype Outsider() {
    if :: d_step { request(); asked_from_outside = true } :: skip fi
}

// It fails, which cancels the body unless that is already leaving.
proctype Member() {
end_unstarted:
    entered;
    d_step { if :: !released -> request(); own_request = last :: else fi; member_ended = true }
}

// The task may come to the group with a cancel held back, as in a `finally`.
proctype Body() {
    byte answered_at_entry, through_at_entry;
    bool raised_cancel, raised_error;
    atomic {
        asked_before_start = asked_from_outside;
#ifndef NO_CHECK_AT_START
        if :: unanswered > 0 -> goto stopped :: else fi
#endif
    }
    check(no_late_start, !asked_before_start);
    d_step { answered_at_entry = answered; through_at_entry = answered_through; entered = true }
    if :: d_step { unanswered > 0 -> take(); raised_cancel = true } :: raised_error = true :: skip fi;
    d_step {
        released = true;
#if defined(WITHDRAW_ALL)
        if :: own_request > answered_through -> unanswered = 0 :: else -> answered = answered - (own_request > 0) fi
#elif !defined(NO_WITHDRAWAL)
        if
        :: own_request > answered_through -> unanswered--
        :: own_request > 0 && own_request <= answered_through -> answered--
        :: else
        fi
#endif
    }
    do
    :: member_ended -> break
#ifdef TAKE_BESIDE_ERROR
    :: d_step { unanswered > 0 && raised_error -> take() }
#endif
    :: d_step { unanswered > 0 && !raised_cancel && !raised_error -> take(); raised_cancel = true }
    od;
    // The member's failure is raised in place of the Cancelled.
#ifndef NO_RENEWAL
    atomic {
        if
        :: raised_cancel ->
            unanswered = unanswered + answered - answered_at_entry;
            answered = answered_at_entry; answered_through = through_at_entry
        :: else
        fi
    }
#endif
    left = true;
stopped:
    skip
}

init {
    atomic { run Outsider(); run Member(); run Body() }
    timeout;
    check(no_lost_cancel, !left || !asked_from_outside || unanswered > 0);
    check(no_stray_cancel, asked_from_outside || unanswered == 0)
}
#endif
