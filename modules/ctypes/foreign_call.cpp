#include "modules/ctypes/foreign_call.hpp"

#include <algorithm>
#include <thread>

#include "eval/object/binding/unreplayable.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/pinning.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "interp/machine.hpp"
#include "modules/system/signal_route.hpp"

namespace skerry::py::ctypes {

// A thread that takes turns with one task. Whoever passes the turn leaves an errand for the other, or none to say that
// the last is done. So calls and callbacks nest, and the nested calls of one task all run on the same thread.
class Companion {
public:
    // Throws if there is no thread to be had.
    explicit Companion(bool may_spin) : may_spin_(may_spin), thread_([this] { serve(); }) {}
    Companion(const Companion&) = delete;
    Companion& operator=(const Companion&) = delete;
    ~Companion() {
        pass_turn(of_thread, {});
        thread_.join();
    }

    // For the task. The errand uses its stack, so nothing may cut this short.
    void perform(Context& cx, Errand errand) {
        task_ = cx.task;
        pass_turn(of_thread, errand);
        for (Errand asked = await_as_task(cx); asked.run != nullptr; asked = await_as_task(cx)) {
            asked();
            pass_turn(of_thread, {});
        }
    }
    // For the thread.
    void call_back(Errand errand) {
        pass_turn(of_task, errand);
        serve();
    }

private:
    // Whose turn it is, and how the other waits, which only that one sets.
    static constexpr std::uint32_t of_task = 0;
    static constexpr std::uint32_t of_thread = 1;
    static constexpr std::uint32_t other_sleeps = 2;
    static constexpr std::uint32_t other_is_parked = 4;
    // Parking at once would let each ready task start a call of its own, and so need a thread of its own.
    static constexpr interp::Duration wait_before_parking = 200 * interp::microsecond;

    // The exchange releases the errand, and all that was written in the turn.
    void pass_turn(std::uint32_t side, Errand errand) {
        interp::Task* const task = task_;
        errand_ = errand;
        const std::uint32_t before = turn_.exchange(side);
        if ((before & other_is_parked) != 0) {
            task->end_wait(0);
        } else if ((before & other_sleeps) != 0) {
            interp::futex_wake(turn_);
        }
    }

    [[nodiscard]] bool is_turn_of(std::uint32_t side) const { return (turn_.load() & of_thread) == side; }

    // False if the turn has come meanwhile.
    bool mark_waiting(std::uint32_t side, std::uint32_t how) {
        std::uint32_t seen = turn_.load();
        return (seen & of_thread) != side && turn_.compare_exchange_strong(seen, seen | how);
    }

    // False at the deadline.
    bool await_turn(std::uint32_t side, interp::Instant deadline) {
        if (may_spin_) spinners_[side].spin_until([&] { return is_turn_of(side); });
        const std::uint32_t while_asleep = (side ^ of_thread) | other_sleeps;
        while (mark_waiting(side, other_sleeps)) {
            if (deadline != interp::never && interp::now() >= deadline) return false;
            interp::futex_wait(turn_, while_asleep, deadline);
        }
        return true;
    }

    Errand await_as_task(Context& cx) {
        {
            const WithoutGil released(cx);
            if (await_turn(of_task, interp::now() + wait_before_parking)) return errand_;
        }
        const Waiting waiting(cx, target::Other{"for a foreign function"});
        const SwitchScope switching(cx);
        cx.task->begin_wait(interp::interrupt::none);
        if (!mark_waiting(of_task, other_is_parked)) cx.task->end_wait(0);
        cx.task->park(interp::distant_future);
        return errand_;
    }

    void serve() {
        while (await_turn(of_thread, interp::never) && errand_.run != nullptr) {
            const Errand asked = errand_;
            asked();
            pass_turn(of_task, {});
        }
    }

    interp::Futex turn_ = of_task;
    // These two belong to whoever has the turn.
    Errand errand_;
    interp::Task* task_ = nullptr;
    interp::Spinner spinners_[2];  // one for each side
    const bool may_spin_;
    std::thread thread_;
};

namespace {

constexpr std::size_t most_idle_companions = 16;
// What each counts for against the memory limit while it is in use, as a thread does.
constexpr std::size_t companion_cost = 32 * interp::kibibyte;

struct IdleCompanions {
    IdleCompanions() { all.reserve(most_idle_companions); }

    std::vector<std::unique_ptr<Companion>> all;
};

struct CompanionOfTask {
    Companion* engaged = nullptr;     // during a call
    const Companion* last = nullptr;  // which may be gone
};

// Libraries keep state for each thread, so a task gets the companion that it had before, if that is free.
Result<std::unique_ptr<Companion>> take_companion(Context& cx, const Companion* last) {
    std::vector<std::unique_ptr<Companion>>& idle = cx.interpreter.state<IdleCompanions>().all;
    if (idle.empty()) {
        try {
            return std::make_unique<Companion>(cx.interpreter.core->machine.cores() > 1);
        } catch (const std::system_error&) {
            return raise<RuntimeError>(cx, "can't start new thread for a foreign call");
        }
    }
    auto chosen = std::ranges::find_if(idle, [&](const auto& each) { return each.get() == last; });
    if (chosen == idle.end()) --chosen;
    std::unique_ptr<Companion> taken = std::move(*chosen);
    idle.erase(chosen);
    return taken;
}

void give_back(Context& cx, std::unique_ptr<Companion> companion) {
    std::vector<std::unique_ptr<Companion>>& idle = cx.interpreter.state<IdleCompanions>().all;
    if (idle.size() < most_idle_companions) {
        idle.push_back(std::move(companion));
        return;
    }
    const WithoutGil released(cx);
    companion.reset();
}

bool takes_signals(Context& cx) {
    return PythonTask::of(cx).kind == PythonTask::Kind::main &&
           cx.interpreter.attachments.find<SignalHook>() != nullptr;
}

bool needs_companion(Context& cx) {
    const CompanionOfTask* const own = cx.attachments.find<CompanionOfTask>();
    return !cx.task->worker().runs_one_task() || (own != nullptr && own->engaged != nullptr);
}

}  // namespace

constinit thread_local ForeignCall* ForeignCall::current = nullptr;

Status ForeignCall::perform(Pace pace, Errand foreign_work) {
    TRY(require_replayable(cx, "a foreign call"));
    TRY(pin_to_thread(cx));  // a library may keep state for each thread
    const bool wants_signals = pace == Pace::unknown && takes_signals(cx);
    auto as_current = [&] {
        std::optional<SignalRoute> route;
        if (wants_signals) route.emplace();
        ForeignCall* const outer = std::exchange(current, this);
        foreign_work();
        current = outer;
    };
    if (pace == Pace::unknown && needs_companion(cx)) {
        TRY(perform_aside(Errand::of(as_current)));
    } else {
        if (pace != Pace::with_gil) released_.emplace(cx);
        as_current();
        released_.reset();
    }
    if (!failure_.empty()) return restore_error(cx, std::move(failure_));
    // By the time that the monitor tells the task, it may have gone back into the call that was interrupted.
    if (wants_signals && SignalRoute::take_arrival()) return cx.interpreter.state<SignalHook>().run_handlers(cx);
    return ok;
}

Status ForeignCall::perform_aside(Errand work) {
    auto& own = cx.state<CompanionOfTask>();
    if (own.engaged != nullptr) {
        companion_ = own.engaged;
        companion_->perform(cx, work);
        return ok;
    }
    interp::Charge charge;
    if (!charge.add(cx.heap, companion_cost)) return raise_no_memory(cx);
    std::unique_ptr<Companion> taken = TRY(take_companion(cx, own.last));
    companion_ = taken.get();
    own.engaged = companion_;
    own.last = companion_;
    companion_->perform(cx, work);
    own.engaged = nullptr;
    give_back(cx, std::move(taken));
    return ok;
}

void ForeignCall::call_back(Errand python_work) {
    if (companion_ != nullptr) {
        companion_->call_back(python_work);
        return;
    }
    const bool was_released = released_.has_value();
    released_.reset();
    python_work();
    if (was_released) released_.emplace(cx);
}

}  // namespace skerry::py::ctypes
