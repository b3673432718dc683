// Parking and waking: Task in interp/scheduling/task.cpp, and Worker's park, inbox, timers and sleep in
// interp/scheduling/worker.cpp.
//
// The tasks of one worker wait again and again. Each has a waker on another thread, which hands it something. The first
// also has deadlines, and a thread that cancels it. Any of those threads may stop at any time. The worker sleeps on its
// futex or in its poller. -DLENT sends its own wake-ups through the inbox; -DALONE is a task with no worker;
// -DPLAIN leaves out the cancels and the poller, to keep a search for cycles short.
//
// Abstracted: a claim's load and compare-and-swap are one step, a timer may fall due at any time, and every tick ends
// a slice. The GIL, spinning, descriptors and early returns from futex_wait are left out.
// Fairness: a thread that can go on does so in the end, the monitor among them.
#include "common.pml"
#ifndef N
#define N 2
#endif

PROPERTY one_outcome, woken_once, no_lost_wakeup;

mtype = { open, handed, timed_out, interrupted, awaited, suspended, asleep, delivered, awake, on_futex, in_poller };

mtype state[N] = timed_out, wakeup[N] = delivered;
bool pending, timer;  // of task 0
bool known[N];        // to its waker, as in a channel's queue
bool gift[N];         // what the waker handed over
bool parked[N];

chan ready = [N] of { byte };
chan inbox = [N] of { byte };
byte inbox_count;
mtype sleep = awake;
bool in_futex;  // the kernel has the thread asleep
bool bell;      // an edge on the poller's eventfd
bool tick;

// Its wait has been decided, or ought to be.
#define owed(task) (parked[task] && (state[task] != open || task == 0 && (pending || timer)))

inline claim(task, outcome) {
#ifdef NO_CLAIM_CAS
    won = state[task] == open;
    if :: won -> state[task] = outcome :: else fi
#else
    d_step { won = state[task] == open; state[task] = (won -> outcome : state[task]) }
#endif
}

inline make_ready_here(task) {
    d_step { check(woken_once, parked[task] && !(ready ?? [eval(task)])); ready ! task }
}

inline make_ready_from_afar(task) {
    d_step { check(woken_once, !(inbox ?? [eval(task)])); inbox ! task; inbox_count++ }
    if
    :: sleep == awake
    :: else ->
#ifdef NO_SLEEP_EXCHANGE
        seen = sleep;
#else
        d_step { seen = sleep; sleep = awake }
#endif
        d_step {
            if
            :: seen == on_futex -> in_futex = false
#ifndef NO_BELL
            :: seen == in_poller -> bell = true
#endif
            :: else
            fi;
            seen = 0
        }
    fi
}

inline wake(task, is_own_thread) {
    d_step { check(woken_once, wakeup[task] != delivered); seen = wakeup[task]; wakeup[task] = delivered; won = false }
    if
    :: d_step { seen == suspended && is_own_thread -> seen = 0 } make_ready_here(task)
    :: d_step { seen == suspended && !is_own_thread -> seen = 0 } make_ready_from_afar(task)
    :: d_step { seen == asleep -> in_futex = false; seen = 0 }
    :: d_step { seen == awaited -> seen = 0 }
    fi
}

inline end_wait(task, outcome, is_own_thread) {
    claim(task, outcome);
    if :: won -> wake(task, is_own_thread) :: else fi
}

#ifdef LENT
#define OWN false
#else
#define OWN true
#endif

inline begin_wait(task) {
    wakeup[task] = awaited;
    d_step { state[task] = open; parked[task] = true }
#ifndef NO_PENDING_CHECK
    if :: task == 0 && pending -> end_wait(task, interrupted, OWN) :: else fi;
#endif
    known[task] = true
}

// What the task does when park returns.
inline resume(task) {
    d_step {
        check(one_outcome, state[task] != open && gift[task] == (state[task] == handed));
        parked[task] = false; known[task] = false; gift[task] = false;
        if
        :: task == 0 -> timer = false; pending = pending && state[0] != interrupted
        :: else
        fi;
        state[task] = timed_out  // any outcome will do from here on
    }
}

inline futex_wait(is_expected) {
    in_futex = is_expected;
end_futex:
    if
    :: !in_futex
    :: d_step { timer -> in_futex = false }
    fi
}

#ifdef ALONE
active proctype Alone() {
    bool won;
    mtype seen;
    do
    :: begin_wait(0);
        if :: timer = true :: skip fi;
        d_step { wakeup[0] = (wakeup[0] == awaited -> asleep : wakeup[0]) }
        do
        :: wakeup[0] == delivered -> break
        :: else ->
            if
            :: timer ->
                claim(0, timed_out);
#ifdef LEAVE_UNCLAIMED
                break
#else
                if :: won -> won = false; break :: else -> timer = false fi
#endif
            :: skip
            fi;
            futex_wait(wakeup[0] == asleep)
        od;
        resume(0)
    od
}
#else
inline collect_wakeups() {
    d_step { left = inbox_count; inbox_count = 0 }
    do
    :: atomic {
            left > 0 -> inbox ? found;
            make_ready_here(found); found = 0; left--
        }
    :: else -> break
    od
}

inline fire_timers() {
    if
    :: d_step { timer -> timer = false } end_wait(0, timed_out, OWN)
    :: else
    fi
}

inline sleep_until() {
    if
    :: sleep = on_futex;
        if
#ifndef NO_INBOX_CHECK
        :: inbox_count != 0
#endif
        :: else -> futex_wait(sleep == on_futex)
        fi
#ifndef PLAIN
    :: sleep = in_poller;
        if
        :: inbox_count != 0
        :: else ->
end_poll:   d_step { bell || timer -> bell = false }
        fi
#endif
    fi;
    sleep = awake
}

active proctype Worker() {
    bool won;
    mtype seen;
    byte running, left, found;
    d_step { for (found : 1 .. N - 1) { ready ! found } found = 0 }
safe_point:
    if
    :: d_step { tick -> tick = false }  // on_tick
        fire_timers(); collect_wakeups();
        ready ! running; goto switch_task
    :: else
    fi;
wait:
    begin_wait(running);
    if
#ifdef NO_SUSPEND_CAS
    :: wakeup[running] == awaited -> wakeup[running] = suspended
#else
    :: d_step { wakeup[running] == awaited -> wakeup[running] = suspended }
#endif
    :: wakeup[running] != awaited -> resume(running); goto safe_point
    fi;
    atomic { if :: running == 0 -> timer = true :: skip fi; running = 0 }
    collect_wakeups();  // idle_until_ready
    do
    :: empty(ready) -> sleep_until(); fire_timers(); collect_wakeups()
    :: nempty(ready) -> break
    od;
switch_task:
    ready ? running;
    if
    :: parked[running] -> resume(running); goto safe_point
    :: else -> goto wait
    fi
}

#if defined(LIVENESS) && !defined(NO_TICK)
active proctype Monitor() {
    do
    :: d_step { !tick -> tick = true }
    od
}
#endif
#endif

proctype Waker(byte task) {
    bool won;
    mtype seen;
end:
    do
    :: atomic { known[task] -> known[task] = false; claim(task, handed) }  // under a lock that resume takes too
        if :: won -> gift[task] = true; wake(task, false) :: else fi
    :: break
    od
}

proctype Canceller() {
    bool won;
    mtype seen;
    do
    :: pending = true; end_wait(0, interrupted, false)
    :: break
    od
}

init {
    byte task;
    atomic {
        for (task : 0 .. N - 1) { run Waker(task) }
#ifndef PLAIN
        run Canceller()
#endif
    }
#ifndef LIVENESS
    timeout -> for (task : 0 .. N - 1) { check(no_lost_wakeup, parked[task] && !owed(task)) }
#endif
}

#ifdef LIVENESS
ltl no_starvation { [] (owed(0) -> <> !owed(0)) }
#endif
