// The hand-over of strands between carriers: interp/strands/, and Worker's make_ready and end_sleep.
//
// Two strands run and wait again and again, and a thread outside wakes them. A strand may also wake the other, yield,
// wait with a deadline, or block its carrier until the other has run. There are two seats and three carriers.
// -DONE_SEAT has one seat and two carriers, so that no thief can hide a strand that was left behind.
//
// Abstracted: what a seat's lock guards is one step, the three queues are one for each seat, a timer may fall due at any
// time, and the monitor takes a seat whenever its carrier is running a strand. Scouts only make things sooner, and are
// left out; any carrier may steal.
#include "common.pml"
#ifdef ONE_SEAT
#define SEATS 1
#else
#define SEATS 2
#endif
#define STRANDS 2
#define NOBODY 255
#ifndef WAKES
#define WAKES 2
#endif

PROPERTY one_carrier, queued_once, no_lost_wakeup;

mtype = { awake, off_thread, vacant, asleep };

mtype sleep[STRANDS] = off_thread;
bool inbox[STRANDS];
bool roused[STRANDS];
bool is_running[STRANDS];  // its registers are not saved
byte queue_of[STRANDS] = NOBODY;
byte timer_of[STRANDS] = NOBODY;
bool needs_timer[STRANDS];

mtype state[SEATS] = vacant;
byte carrier_in[SEATS] = NOBODY;
bool has_running[SEATS];
bool unfilled[SEATS];
byte wakes_left = WAKES;

#define has_strand(seat) (queue_of[0] == seat || queue_of[1] == seat)
#define has_timer(seat) (timer_of[0] == seat || timer_of[1] == seat)

// Under the seat's lock.
inline alert(seat) {
    unfilled[seat] = unfilled[seat] || state[seat] == vacant;
#ifdef NO_BELL
    state[seat] = (state[seat] == asleep -> asleep : awake)
#else
    state[seat] = awake
#endif
}

inline choose_seat() {
    if
    :: place = 0
    :: place = SEATS - 1
    fi
}

inline make_ready(strand) {
    atomic {
        choose_seat();
        check(queued_once, queue_of[strand] == NOBODY);
        queue_of[strand] = place;
        alert(place);
        place = 0
    }
}

inline end_sleep(strand) {
#ifdef NO_SLEEP_EXCHANGE
    seen = sleep[strand];
    sleep[strand] = awake;
#else
    d_step { seen = sleep[strand]; sleep[strand] = awake }
#endif
    if
    :: d_step { seen == off_thread -> seen = 0 } make_ready(strand)
    :: d_step { seen != off_thread -> seen = 0 }
    fi
}

inline vacate(seat) {
    carrier_in[seat] = NOBODY;
    has_running[seat] = false;
    state[seat] = vacant;
    if
#ifndef NO_SUMMONS_ON_LEAVING
    :: has_strand(seat) || has_timer(seat) -> alert(seat)
#endif
    :: else
    fi
}

inline fall_asleep() {
    sleep[own] = off_thread;
    if
#ifndef NO_LAST_LOOK
    :: inbox[own] || roused[own] -> end_sleep(own)
#endif
    :: else
    fi
}

inline run_strand() {
    d_step {
        check(one_carrier, !is_running[own]);
        is_running[own] = true;
        timer_of[own] = NOBODY;
        needs_timer[own] = false;
        roused[own] = false
    }
    inbox[own] = false;
    if
    :: d_step { wakes_left > 0 -> wakes_left--; inbox[1 - own] = true }
        end_sleep(1 - own);
        // The first may block its thread until the other has run.
        if :: own == 0 -> !inbox[1] || is_running[1] :: skip fi
    :: skip
    fi;
    if
    :: d_step { wakes_left > 0 -> wakes_left--; is_running[own] = false }  // it yields
        make_ready(own)
    :: atomic {                                                            // it waits with a deadline
            wakes_left > 0 -> wakes_left--; is_running[own] = false; needs_timer[own] = true;
            choose_seat(); timer_of[own] = place; alert(place); place = 0
        }
        fall_asleep()
#ifdef ASLEEP_TOO_SOON
    :: fall_asleep(); is_running[own] = false
#else
    :: is_running[own] = false; fall_asleep()
#endif
    fi
}

active [SEATS + 1] proctype Carrier() {
    byte seat, own, place;
    mtype seen;
end_spare:
    atomic {
        if
        :: unfilled[0] -> seat = 0
        :: unfilled[SEATS - 1] -> seat = SEATS - 1
        fi;
        unfilled[seat] = false;
        carrier_in[seat] = _pid
    }
    do
    :: atomic { carrier_in[seat] != _pid -> seat = 0; goto end_spare }
    :: atomic {  // fire_timers
            carrier_in[seat] == _pid && has_timer(seat) ->
            own = (timer_of[0] == seat -> 0 : 1);
            timer_of[own] = NOBODY
        }
#ifndef NO_ROUSED_FLAG
        roused[own] = true;
#endif
        end_sleep(own);
        own = 0
    :: atomic {  // pick, or steal
            carrier_in[seat] == _pid && (queue_of[0] != NOBODY || queue_of[1] != NOBODY) ->
            if :: queue_of[0] != NOBODY -> own = 0 :: queue_of[1] != NOBODY -> own = 1 fi;
            queue_of[own] = NOBODY;
            has_running[seat] = true
        }
        run_strand();
        d_step { own = 0; has_running[seat] = has_running[seat] && carrier_in[seat] != _pid }
    :: d_step { carrier_in[seat] == _pid && !has_strand(seat) && !has_timer(seat) -> state[seat] = asleep }
end_asleep:
        state[seat] != asleep
    od
}

// It takes a seat again whenever something waits there, but only so often for nothing.
active proctype Monitor() {
    bool may_be_hasty = true;
end:
    do
#ifndef NO_EVICTION
    :: atomic { has_running[0] && has_strand(0) -> vacate(0) }
    :: atomic { has_running[SEATS - 1] && has_strand(SEATS - 1) -> vacate(SEATS - 1) }
#endif
    :: atomic { has_running[0] && may_be_hasty && !(is_running[0] && is_running[1]) -> may_be_hasty = false; vacate(0) }
    :: d_step { may_be_hasty -> may_be_hasty = false }
    od
}

init {
    byte place;
    mtype seen;
    inbox[0] = true;
    end_sleep(0);
    if
    :: inbox[0] = true; end_sleep(0)
    :: inbox[1] = true; end_sleep(1)
    fi;
    timeout -> check(no_lost_wakeup, !inbox[0] && !inbox[1] && !needs_timer[0] && !needs_timer[1])
}
