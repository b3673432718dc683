// csp.after: a channel on which the monitor's thread sends, so that a timer needs no task of its own.
#include "interp/machine.hpp"
#include "modules/csp/channels.hpp"

namespace skerry::py {
namespace {

// The timer goes with the last reference to its channel.
struct Timer : ChargedChannel {
    explicit Timer(interp::Machine& own_machine) : ChargedChannel(1), machine(own_machine.weak_from_this()) {}
    ~Timer() {
        if (const std::shared_ptr<interp::Machine> alive = machine.lock()) alive->monitor.cancel_alarm(alarm);
    }

    std::weak_ptr<interp::Machine> machine;
    interp::Monitor::Alarm alarm;
};

New<> after(Context& cx, double seconds) {
    constexpr std::size_t size_of_alarm = 192;
    const Ref<> delay = TRY(make_float(cx, seconds));
    const interp::Instant deadline = TRY(deadline_after(cx, delay));
    interp::Machine& machine = cx.interpreter.core->machine;
    const auto timer = std::make_shared<Timer>(machine);
    TRY(timer->charge_to(cx, size_of_alarm));
    const auto fire = [weak = std::weak_ptr(timer)] {
        channels::Message message{none.bits(), nullptr};
        const std::shared_ptr<Timer> alive = weak.lock();
        if (alive == nullptr) return;
        alive->try_send(message);
        alive->has_unseen_user = false;
    };
    if (deadline == interp::at_once) {
        fire();
    } else {
        timer->alarm = machine.monitor.set_alarm(deadline, fire);
    }
    return wrap_channel(cx, timer);
}

void define_module(ModuleBuilder& module) {
    module.function("after(seconds)\nA channel that yields one None after that time.", after);
}

const BuiltinModule csp_module{"csp", define_module};

}  // namespace
}  // namespace skerry::py
