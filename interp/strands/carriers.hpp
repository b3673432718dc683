// The threads that run a machine's strands: a carrier in each seat that has work, and a spare.
//
// - A strand that is woken joins the queue of its waker's seat. If the waker then waits, that carrier passes straight
//   on to it. If not, a scout, which is an idle carrier that has been called to look, steals it.
// - Woken strands go first. A busy one makes way for them at a tick, and at the end of its slice it goes to the back
//   of the one shared queue, so that busy strands get equal time whichever seat they began in.
// - A strand that blocks its thread keeps it, and the carrier gives up its seat to a spare. It does so itself if it
//   knows that it will block, and otherwise the monitor takes the seat when its ticks go unanswered.
//
// Only the first of those is needed for every strand to run: whoever puts a strand or a timer in a seat sees, under
// that seat's lock, whether a carrier must be woken or summoned. The rest only makes it run sooner.
// tests/models/carriers.pml is a model of this. carrier.cpp has the life of one thread, spares.cpp how threads begin
// and end, and supervision.cpp the monitor's part.
#pragma once

#include <list>

#include "interp/scheduling/thread_traits.hpp"
#include "interp/strands/seat.hpp"

namespace skerry::interp {

class Carriers;

class Carrier {
public:
    explicit Carrier(Carriers& all) : all_(all) {}
    // Null on any other thread.
    static Carrier* current();

    // These are for the strand that it runs.
    // Null once it has given its seat up, or lost it.
    [[nodiscard]] Seat* seat() const { return seat_.load(std::memory_order_relaxed); }
    // Gives the seat up, before a call that blocks.
    void step_aside();
    // Leaves the thread to the strand for good. False if no other thread can be had to take its place.
    [[nodiscard]] bool dedicate();
    // Whether another strand waits for this carrier.
    [[nodiscard]] bool is_wanted() const;
    // Spins for as long as that pays, until `done()` or until it is wanted.
    template <class Done>
    void spin_until(Done done) {
        Seat* const own = seat();
        if (own != nullptr) own->is_looking.store(true, std::memory_order_relaxed);
        answer_spinner.spin_until([&] { return done() || is_wanted(); });
        if (own != nullptr) end_spin(*own, done());
    }

    Spinner answer_spinner;

private:
    friend class Carriers;

    void serve();
    void work_in_seat();
    Strand* find_strand(Seat& own);
    Strand* pick(Seat& own);
    Strand* pick_busy(Seat& own);
    void search(Seat& own);
    bool steal(Seat& own);
    bool sees_hand_overs(const Seat& own);
    void sleep(Seat& own, Instant latest);
    void rest(Seat& own);
    void run(Strand& strand);
    void put_down(Strand& strand);
    void note_end(Strand& strand);
    void end_spin(Seat& own, bool goes_on);
    void free_surplus();

    Carriers& all_;
    std::atomic<Seat*> seat_ = nullptr;  // changed under the seat's lock
    bool is_dedicated_ = false;
    bool has_left_surplus_ = false;  // the strands that have ended here freed much memory
    bool has_seen_hand_overs_ = false;
    bool has_stolen_ = false;  // so there may be more where that came from
    std::uint64_t ended_strands_ = 0;
    Instant last_end_ = 0;
    std::uint64_t others_turns_ = 0;
    Spinner work_spinner_;
    pthread_t thread_{};
    std::list<Carrier>::iterator place_;
};

class Carriers final : public Scheduler {
public:
    static constexpr int most_seats = 4096;

    explicit Carriers(Machine& machine) : machine_(machine) {}

    // Whether they can run a strand as a new thread of the caller's would: with its priority, affinity and signal mask.
    // The first to ask decides those for all of them.
    [[nodiscard]] bool can_stand_in();
    // Ends the threads, once there is no strand.
    void stop();
    [[nodiscard]] bool is_own_thread() const;

    void make_ready(Strand& strand) override;
    bool wait(Strand& strand, Instant deadline) override;
    void answer_tick(Strand& strand) override;
    void yield(Strand& strand) override;

    // A strand that waits for descriptors answers soonest if it keeps its thread. So many may.
    [[nodiscard]] bool lend_thread();
    void take_thread_back() { --lent_threads_; }

    // For the monitor: ticks, fires timers, and frees the seats of carriers that are stuck. Gives its next time.
    Instant supervise();
    // For whoever has given the monitor a reason to.
    void resume_supervision();

    int wanted_seats = 0;  // set before anything runs. Zero stands for the number of usable cores

private:
    friend class Carrier;
    using Lock = std::unique_lock<SpinLock>;

    // None until the first strand. The count publishes them.
    [[nodiscard]] std::span<Seat> seats() const {
        const std::size_t count = seat_count_.load(std::memory_order_acquire);
        return {count > 0 ? seats_.get() : nullptr, count};
    }
    [[nodiscard]] Seat* own_seat() const;
    Seat& choose_seat(Seat* favourite);
    bool alert(Seat& seat, Lock& lock);
    void put_in_other_seat(Strand& strand);
    void set_timer(Strand& strand);
    void share(Strand& strand);
    Strand* take_shared();
    void call_scout();
    void vacate(Seat& seat, Lock& lock);

    // In spares.cpp.
    void make_seats();
    void summon(Seat& seat);
    bool has_spare();
    bool add_spare();
    Seat* wait_for_seat(bool is_new);
    void retire(Carrier& carrier);

    // In supervision.cpp.
    bool tick(Seat& seat);
    bool needs_ticks(Seat& seat);

    Machine& machine_;
    std::unique_ptr<Seat[]> seats_;
    std::atomic<std::size_t> seat_count_ = 0;
    std::atomic<bool> is_supervised_ = false;  // the monitor will look within a tick
    std::atomic<bool> is_stopping_ = false;
    Instant next_tick_ = 0;  // the monitor's own

    alignas(cache_line) std::atomic<Seat*> scout_ = nullptr;  // one at a time is enough: it calls the next
    std::atomic<int> resting_ = 0;                            // seats that are vacant or asleep
    std::atomic<int> lent_threads_ = 0;

    alignas(cache_line) SpinLock shared_lock_;  // guards the queue, and may be taken under a seat's lock
    StrandQueue shared_;

    alignas(cache_line) std::mutex mutex_;  // guards the rest
    std::condition_variable summoned_;
    std::condition_variable retired_;
    ThreadTraits traits_;
    std::vector<Seat*> unfilled_;  // summoned, and not yet taken
    int spares_ = 0;
    int new_spares_ = 0;  // whose threads have yet to begin
    std::list<Carrier> carriers_;
    std::list<Carrier> last_to_retire_;  // whose thread the next one joins
};

}  // namespace skerry::interp
