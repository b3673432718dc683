// The host's operations on channels.
#include <system_error>

#include "channels/cycles.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "eval/vm/tasks/wait_target.hpp"
#include "runtime/gate.hpp"
#include "runtime/values.hpp"
#include "skerry/channel.hpp"

namespace skerry {
namespace {

using channels::Outcome;
using detail::Access;

// Stands for a host's thread that is in no interpreter.
class Waiter final : public interp::Task {
    void run(const void* /*stack_limit*/) override {}
};

interp::Instant deadline_after(Timeout timeout) {
    if (timeout.count() <= 0) return interp::at_once;
    if (timeout > Timeout::max() / 2) return interp::never;
    return interp::now() + timeout.count();
}

// A host's thread keeps no state for choosing among cases, so each select draws from the clock.
std::uint64_t seed_from_clock() {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15U;  // spreads the low bits over the word
    return interp::now() * golden_ratio;
}

void prepare_case(const Case& given, channels::Case& prepared) {
    prepared.channel = &Access::channel_of(given.channel);
    prepared.sends = given.message.has_value();
    if (!prepared.sends) return;
    prepared.message = detail::to_message(*given.message);
    channels::note_destination(prepared.message, *prepared.channel);
}

// Inside a host function, only the calling task parks, and a stop or a cancel gets through.
channels::Selected perform(std::span<channels::Case> cases, interp::Instant deadline) {
    std::uint64_t seed = cases.size() > 1 ? seed_from_clock() : 0;
    py::Context* const cx = detail::InHostCode::caller;
    if (cx == nullptr) {
        Waiter waiter;
        return channels::select(cases, {waiter, deadline, 0}, &seed);
    }
    const detail::BackInPython back;
    const py::Waiting waiting(*cx, py::target::Select{cases.data(), cases.size()}, deadline);
    channels::Selected selected{};
    const auto attempt = [&](const interp::Wait& wait) {
        selected = channels::select(cases, wait, &seed);
        return selected.outcome;
    };
    if (py::block(*cx, deadline, Outcome::interrupted, attempt).failed())
        std::rethrow_exception(detail::capture_error(*cx));
    return selected;
}

}  // namespace

AnyChannel::AnyChannel(std::size_t capacity, bool ordered, std::string_view name) {
    if (capacity == 0 && !ordered)
        throw Error("ValueError", "a channel that is not ordered needs a capacity other than 0");
    channel_ = std::make_shared<channels::Channel>(std::min(capacity, channels::Channel::unbounded), ordered);
    Access::channel_of(*this).name = name;
    Access::channel_of(*this).has_unseen_user = false;
}

void AnyChannel::close() const { Access::channel_of(*this).close(); }
bool AnyChannel::closed() const { return Access::channel_of(*this).closed(); }
std::size_t AnyChannel::size() const { return Access::channel_of(*this).size(); }

int AnyChannel::descriptor() const {
    const int descriptor = Access::channel_of(*this).descriptor();
    if (descriptor < 0) throw Error("OSError", std::generic_category().message(errno));
    return descriptor;
}

std::optional<Selected> detail::select(std::span<const Case> given, Timeout timeout) {
    const interp::Instant deadline = deadline_after(timeout);
    if (given.empty() && deadline == interp::never)
        throw Error("ValueError", "a select with no cases and no timeout would wait for ever");
    // A plain send or receive allocates no list of cases.
    const bool is_single = given.size() == 1;
    channels::Case only;
    std::vector<channels::Case> several(is_single ? 0 : given.size());
    const std::span<channels::Case> cases(is_single ? &only : several.data(), given.size());
    for (std::size_t index = 0; index < given.size(); ++index) prepare_case(given[index], cases[index]);
    const auto [outcome, index] = perform(cases, deadline);
    if (outcome == Outcome::timed_out) return std::nullopt;
    if (outcome == Outcome::no_memory) throw std::bad_alloc();
    if (outcome == Outcome::closed && cases[index].sends)
        throw Error("ChannelClosed", "cannot send on a channel that is closed");
    Selected selected{static_cast<std::size_t>(index), std::nullopt};
    if (outcome == Outcome::done && !cases[index].sends) selected.message = from_message(cases[index].message);
    return selected;
}

}  // namespace skerry
