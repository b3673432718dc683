// An unordered channel of capacity one: channels/pool.hpp, and pass_by_pool and serve_pool in channels/channel.cpp.
//
// Two tasks send and one receives, and the first sender may be cancelled while it waits. Each operation first tries
// without the channel's lock, and every look at a count or at `watched` is a step of its own.
//
// Abstracted: messages are only counted, parking is a wait for a verdict (park.pml has the rest), and nothing closes.
#include "common.pml"
#define SENDERS 2
#define RECEIVER SENDERS

PROPERTY neither_lost_nor_doubled, no_lost_wakeup;

mtype = { idle, open, served, cancelled };
mtype state[SENDERS + 1];
byte reserved, published, sent, received;
bool locked, watched, receiver_waits;
chan senders = [SENDERS] of { byte };
hidden byte first;

inline lock() { d_step { !locked -> locked = true } }

inline serve() {
    if
    :: d_step { receiver_waits && published > 0 -> published--; receiver_waits = false; state[RECEIVER] = served }
        d_step { reserved--; received++ }
    :: else
    fi;
    do
    :: d_step { len(senders) > 0 && reserved == 0 -> reserved++ }
        d_step {
            senders ? first;
            if
            :: state[first] == open -> state[first] = served
            :: else ->
#ifndef NO_GIVING_BACK
                reserved--
#else
                skip
#endif
            fi
        }
    :: else -> break
    od;
    if :: len(senders) == 0 && !receiver_waits -> watched = false :: else fi
}

inline serve_if_watched() {
#ifndef NO_LOOK_AT_WATCHED
    if :: watched -> lock(); serve(); locked = false :: else fi
#else
    skip
#endif
}

inline use_pool() {
    if
    :: d_step { me != RECEIVER && reserved == 0 -> reserved++ } d_step { published++; sent++; is_done = true }
    :: d_step { me == RECEIVER && published > 0 -> published-- } d_step { reserved--; received++; is_done = true }
    :: else
    fi
}

inline operate() {
    is_done = false;
    if
    :: !watched -> use_pool()
    :: else
    fi;
    if
    :: is_done -> serve_if_watched()
    :: else ->
        lock();
        use_pool();
        if
        :: is_done -> serve(); locked = false
        :: else ->
            d_step { state[me] = open; if :: me == RECEIVER -> receiver_waits = true :: else -> senders ! me fi }
            watched = true;
#ifndef NO_LAST_LOOK
            serve();
#endif
            locked = false;
end_parked:
            if
            :: d_step { state[me] == served -> state[me] = idle }
                if :: me != RECEIVER -> d_step { published++; sent++ } serve_if_watched() :: else fi
            :: d_step { me == 0 && state[me] == open -> state[me] = cancelled }
                d_step { !locked -> if :: senders ?? [0] -> senders ?? 0 :: else fi }
            fi
        fi
    fi
}

proctype Task(byte me, rounds) {
    bool is_done;
    do :: rounds > 0 -> rounds--; operate() :: else -> break od
}

// The receiver asks for as many as the second sender sends, so whoever is still waiting at the end must have cause.
init {
    atomic { run Task(0, 1); run Task(1, 2); run Task(RECEIVER, 2) }
    timeout;
    check(no_lost_wakeup, state[RECEIVER] != open && (state[1] != open || published > 0));
    check(neither_lost_nor_doubled, sent == received + published && reserved == published)
}
