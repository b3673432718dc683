// The life of one carrier: it waits as a spare, takes a seat, and runs that seat's strands until it has lost the seat.
#include "interp/machine.hpp"
#include "interp/scheduling/blocked_signals.hpp"
#include "interp/scheduling/thread_bound.hpp"
#include "interp/strands/carriers.hpp"
#include "interp/stress.hpp"

namespace skerry::interp {
namespace {

using State = Seat::State;

// While woken strands keep coming, a busy one still gets a slice after so many ticks.
constexpr std::uint32_t ticks_until_overdue = 5;
// A lone woken strand is left for so long to its own carrier, whose present strand may be about to wait.
constexpr Duration patience_of_thieves = 3 * microsecond;
constexpr std::uint32_t most_stolen = 64;
// So many turns between two looks mean that strands are handing a carrier on among themselves.
constexpr std::uint64_t many_turns = 16;
constexpr Duration length_of_doze = 100 * microsecond;
constexpr Duration idleness_before_freeing = second;

[[gnu::tls_model("initial-exec")]] constinit thread_local Carrier* own_carrier = nullptr;

void pause_for(Duration length) {
    const Instant end = real_now() + length;
    while (real_now() < end) relax();
}

// Whether the seat's carrier will not get to what waits there soon.
bool is_worth_robbing(const Seat& seat) {
    if (seat.waiting() == 0) return false;
    if (seat.waiting() > 1) return true;
    const std::uint64_t turns = seat.turns.read();
    pause_for(patience_of_thieves);
    return seat.turns.read() == turns;
}

// Takes half of what waits, rounded up.
void rob(Seat& victim, StrandQueue& loot) {
    const std::lock_guard lock(victim.lock);
    const std::uint32_t wanted = std::min((victim.waiting() + 1) / 2, most_stolen);
    while (loot.size() < wanted) {
        StrandQueue& source = victim.woken.size() > 0 ? victim.woken : victim.paused;
        Strand& stolen = *source.take();
        stolen.worker.interpreter().steals.add();
        loot.put(stolen);
    }
}

}  // namespace

SKERRY_THREAD_BOUND Carrier* Carrier::current() { return own_carrier; }

void Carrier::serve() {
    own_carrier = this;
    bool is_new = true;
    while (Seat* const given = all_.wait_for_seat(is_new)) {
        is_new = false;
        {
            const std::lock_guard lock(given->lock);
            given->carrier = this;
            seat_.store(given, std::memory_order_relaxed);
        }
        work_in_seat();
        all_.machine_.dismiss();
        if (is_dedicated_) break;
    }
    free_surplus();
    all_.retire(*this);
}

void Carrier::work_in_seat() {
    while (Seat* const own = seat()) {
        Strand* const strand = find_strand(*own);
        if (strand == nullptr) return;
        run(*strand);
    }
}

// Null if the seat has been lost, or the machine is ending. Once `pick` has found no strand running, the seat is safe.
Strand* Carrier::find_strand(Seat& own) {
    while (true) {
        own.fire_timers();
        Strand* const strand = pick(own);
        if (strand != nullptr) {
            if (all_.scout_.load(std::memory_order_relaxed) == &own) all_.scout_.store(nullptr);
            const bool may_be_more = std::exchange(has_stolen_, false);
            if (may_be_more || is_wanted()) all_.call_scout();
            const bool has_tasks = strand->has_tasks.load(std::memory_order_relaxed);
            if (has_tasks || is_wanted() || own.next_timer() != never) all_.resume_supervision();
            return strand;
        }
        if (seat() == nullptr || all_.is_stopping_.load()) return nullptr;
        search(own);
    }
}

Strand* Carrier::pick(Seat& own) {
    const std::lock_guard lock(own.lock);
    if (own.carrier != this) return nullptr;
    Strand* chosen = pick_busy(own);
    if (chosen == nullptr) chosen = own.woken.take();
    own.running = chosen;
    if (chosen != nullptr) own.turns.add();
    return chosen;
}

// Null if it is the turn of a woken one.
Strand* Carrier::pick_busy(Seat& own) {
    if (own.paused.size() == 0) own.paused_served_at = own.ticks;
    if (all_.shared_.size() == 0) own.shared_served_at = own.ticks;
    const bool is_free = own.woken.size() == 0;
    const bool paused_is_overdue = own.ticks - own.paused_served_at >= ticks_until_overdue;
    const bool shared_is_overdue = own.ticks - own.shared_served_at >= 2 * ticks_until_overdue;
    Strand* chosen = nullptr;
    if (shared_is_overdue || (is_free && own.paused.size() == 0)) {
        chosen = all_.take_shared();
        own.shared_served_at = own.ticks;
    }
    if (chosen == nullptr && (is_free || paused_is_overdue)) {
        chosen = own.paused.take();
        own.paused_served_at = own.ticks;
    }
    if (chosen != nullptr) chosen->is_overdue = !is_free;
    return chosen;
}

bool Carrier::is_wanted() const {
    const Seat* const own = seat();
    return own != nullptr && (own->waiting() > 0 || all_.shared_.size() > 0);
}

// Returns when there may be something to pick.
void Carrier::search(Seat& own) {
    Seat* nobody = nullptr;
    const bool is_scout = all_.scout_.compare_exchange_strong(nobody, &own) || nobody == &own;
    bool has_work = false;
    const auto finds_work = [&] {
        has_work = is_wanted() || (is_scout && steal(own));
        return has_work;
    };
    const Instant timer = own.next_timer();
    const bool is_due_soon = timer != never && timer - real_now() < Spinner::longest_spin;
    if (!finds_work() && !is_due_soon && !sees_hand_overs(own) && all_.machine_.may_spin(0)) {
        own.is_looking.store(true, std::memory_order_relaxed);
        work_spinner_.spin_until(finds_work);
        own.is_looking.store(false, std::memory_order_relaxed);
    }
    if (has_work) return;
    // Each hand-over would call a scout, which is a system call for the carrier that is busy. So this one stays the
    // scout, and looks again by itself.
    if (is_scout && std::exchange(has_seen_hand_overs_, false)) {
        sleep(own, real_now() + length_of_doze);
        return;
    }
    if (is_scout) all_.scout_.store(nullptr);
    if (!steal(own)) rest(own);
}

// Since it last asked.
bool Carrier::sees_hand_overs(const Seat& own) {
    std::uint64_t turns = 0;
    for (const Seat& other : all_.seats()) {
        if (&other != &own) turns += other.turns.read();
    }
    const std::uint64_t before = std::exchange(others_turns_, turns);
    has_seen_hand_overs_ = turns - before >= many_turns;
    return has_seen_hand_overs_;
}

bool Carrier::steal(Seat& own) {
    const std::span<Seat> seats = all_.seats();
    for (std::size_t step = 1; step < seats.size(); ++step) {
        Seat& victim = seats[(own.number + step) % seats.size()];
        if (!is_worth_robbing(victim)) continue;
        StrandQueue loot;
        rob(victim, loot);
        if (loot.size() == 0) continue;
        const std::lock_guard lock(own.lock);
        while (Strand* const stolen = loot.take()) own.woken.put(*stolen);
        has_stolen_ = true;
        return true;
    }
    return false;
}

// Until it is alerted, its first timer is due, or `latest`.
void Carrier::sleep(Seat& own, Instant latest) {
    std::unique_lock lock(own.lock);
    if (is_wanted() || all_.is_stopping_.load()) return;
    const Instant timer = own.next_timer();
    own.set_state(State::asleep);
    ++all_.resting_;
    own.bell.store(0);
    lock.unlock();

    const bool is_stalled = timer == never;
    all_.machine_.note_sleep(is_stalled);
    stress::maybe_delay();
    futex_wait(own.bell, 0, std::min(timer, latest));
    all_.machine_.note_waking(is_stalled);

    lock.lock();
    if (own.state() != State::asleep) return;
    own.set_state(State::awake);
    --all_.resting_;
}

void Carrier::rest(Seat& own) {
    const BlockedSignals idle;
    if (!has_left_surplus_) {
        sleep(own, never);
        return;
    }
    const Instant time_to_free = last_end_ + idleness_before_freeing;
    sleep(own, time_to_free);
    if (real_now() >= time_to_free) free_surplus();
}

void Carrier::free_surplus() {
    if (!std::exchange(has_left_surplus_, false)) return;
    all_.machine_.pages.cool();
    all_.machine_.strand_stacks.cool();
    return_free_memory();
}

void Carrier::run(Strand& strand) {
    if (Seat* const timed = std::exchange(strand.timer_seat, nullptr)) {
        const std::lock_guard lock(timed->lock);
        timed->remove_timer(strand);
    }
    strand.worker.interpreter().turns.add();
    strand.carrier = this;
    strand.last_seat = seat();
    strand.seen_at = strand.is_busy ? real_now() : 0;
    const Strand::Departure departure = strand.run();
    strand.is_overdue = false;
    switch (departure) {
        case Strand::Departure::waits:
            if (strand.deadline != never) all_.set_timer(strand);
            strand.fall_asleep();
            break;
        case Strand::Departure::yields: put_down(strand); break;
        case Strand::Departure::ends:
            note_end(strand);
            strand.end();
            break;
    }
}

// Many small interpreters leave as much behind as a large one.
void Carrier::note_end(Strand& strand) {
    constexpr int many_strands = 256;
    ++ended_strands_;
    const bool was_large = strand.worker.take_surplus();
    if (!was_large && ended_strands_ % many_strands != 0) return;
    has_left_surplus_ = true;
    last_end_ = real_now();
}

void Carrier::put_down(Strand& strand) {
    if (Seat* const own = seat()) {
        const std::lock_guard lock(own->lock);
        if (own->carrier == this) {
            own->running = nullptr;  // so the seat is safe, and this carrier will look at both queues
            if (strand.slice_used > 0) {
                own->paused.put(strand);
            } else {
                all_.share(strand);
            }
            return;
        }
    }
    strand.slice_used = 0;
    all_.put_in_other_seat(strand);
}

// A strand that came during the spin has called no scout.
void Carrier::end_spin(Seat& own, bool goes_on) {
    own.is_looking.store(false, std::memory_order_relaxed);
    if (goes_on && is_wanted()) all_.call_scout();
}

void Carrier::step_aside() {
    Seat* const own = seat();
    if (own == nullptr) return;
    std::unique_lock lock(own->lock);
    if (own->carrier == this) all_.vacate(*own, lock);
}

bool Carrier::dedicate() {
    if (!all_.has_spare()) return false;
    is_dedicated_ = true;
    step_aside();
    return true;
}

}  // namespace skerry::interp
