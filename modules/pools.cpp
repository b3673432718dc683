// `_pools`: what concurrent.interpreters and the parts of `csp` that are written in Python need beyond `csp` itself.
// The files of csp/pool/, and csp/awaiting.cpp, add to it.
#include <algorithm>

#include "eval/object/prelude.hpp"
#include "eval/vm/reports/report.hpp"
#include "interp/machine.hpp"
#include "interp/simulation/simulation.hpp"
#include "modules/csp/job.hpp"

namespace skerry::py {
namespace {

using channels::Channel;
using channels::Outcome;

interp::Directory& directory(Context& cx) {
    interp::Simulation* const simulation = interp::current_simulation();
    return simulation != nullptr ? simulation->directory : cx.interpreter.core->machine.directory;
}

int usable_cores(Context& cx) {
    return interp::current_simulation() != nullptr ? interp::Simulation::cores : cx.interpreter.core->machine.cores();
}

// The directory holds its entries weakly. So what is published is a lease: a pointer to the same channel with a count
// of its own, which ends when the last copy of the published end goes.
New<> publish(Context& cx, std::string_view name, ChannelObject& given, bool closes) {
    auto end_lease = [closes, held = given.channel](Channel*) mutable {
        if (closes) held->close();
        held.reset();
    };
    const std::shared_ptr<Channel> lease(given.channel.get(), std::move(end_lease));
    directory(cx).add(std::string(name), lease);
    return wrap_channel(cx, lease);
}

New<> look_up(Context& cx, std::string_view name) {
    const auto found = std::static_pointer_cast<Channel>(directory(cx).find(std::string(name)));
    if (found == nullptr) return none;
    return wrap_channel(cx, found);
}

New<> published(Context& cx) {
    Ref<List> names = TRY(make<List>(cx));
    for (const std::string& name : directory(cx).names()) {
        const Ref<Str> text = TRY(make_str(cx, name));
        TRY(names->append(cx, text));
    }
    return names;
}

// A worker that waits for work is no sign of a deadlock, so this is not noted as a `csp` call.
New<> next_job(Context& cx, ChannelObject& jobs) {
    channels::Message message;
    const auto attempt = [&](const interp::Wait& wait) { return jobs.channel->receive(message, wait); };
    const Waiting waiting(cx, target::Other{jobs.channel->job != nullptr ? "for a worker to end" : "for a job"});
    const Outcome outcome = TRY(block(cx, interp::never, Outcome::interrupted, attempt));
    if (outcome != Outcome::done) return none;
    return decode_message(cx, message);
}

New<> sharing(Context& cx, Value value) {
    if (!value.is_object()) return value;
    Ref<Sharing> made = TRY(make<Sharing>(cx));
    made->value = value;
    return made;
}

// The interpreters that this one ends from `atexit`, and not with its tasks. Any that are left at its end are
// killed.
struct SetApart {
    SetApart() = default;
    SetApart(const SetApart&) = delete;
    SetApart& operator=(const SetApart&) = delete;
    ~SetApart() {
        for (const std::weak_ptr<PythonTask>& task : main_tasks) {
            if (const std::shared_ptr<PythonTask> alive = task.lock()) alive->kill_interpreter();
        }
    }

    std::vector<std::weak_ptr<PythonTask>> main_tasks;
};

void disown_child(Context& cx, const std::shared_ptr<Job>& job) {
    auto& children = PythonInterpreter::of(cx).children;
    const auto is_it = [&](const std::weak_ptr<PythonTask>& child) {
        return !child.owner_before(job) && !job.owner_before(child);
    };
    // It is nearly always the last.
    const auto found = std::find_if(children.rbegin(), children.rend(), is_it);
    if (found != children.rend()) children.erase(std::next(found).base());
}

void set_apart(Context& cx, Handle& handle) {
    auto& apart = cx.interpreter.state<SetApart>().main_tasks;
    if (apart.size() == apart.capacity()) {
        std::erase_if(apart, [](const std::weak_ptr<PythonTask>& task) { return task.expired(); });
        apart.reserve(2 * apart.size() + 1);
    }
    apart.push_back(handle.job);
    disown_child(cx, handle.job);
}

// The channel is a part of the job, so the pointer to it keeps the job.
New<> completion(Context& cx, Handle& handle) { return wrap_channel(cx, {handle.job, &handle.job->completion}); }

void define_module(ModuleBuilder& module) {
    module.function(
        "publish(name, channel, /, closes=False)\nGives an end that can be looked up until its last copy goes.",
        publish);
    module.function("look_up(name, /)", look_up);
    module.function("published()", published);
    module.function("next_number()", [](Context& cx) { return directory(cx).next_number(); });
    module.function("next_job(jobs, /)\nNone once the channel is closed.", next_job);
    module.function("sharing(value, /)\nSending this sends the value, and lends the memory of its memoryviews.",
                    sharing);
    module.function("set_apart(handle, /)\nKeeps an interpreter running until this one's `atexit` functions have run.",
                    set_apart);
    module.function("current_id()", [](Context& cx) { return cx.interpreter.core->id; });
    module.function("id_of(handle, /)", [](Context&, Handle& handle) { return handle.job->identity_of_interpreter(); });
    module.function("completion(handle, /)\nA channel that is closed once it has ended.", completion);
    module.function("cores()", usable_cores);
    module.function("format_exception(error, /)",
                    [](Context& cx, BaseException& error) { return format_exception(cx, error); });
}

const BuiltinType<Sharing> sharing_type{"_pools.Sharing", [](TypeBuilder&) {}};
const BuiltinModule pools_module{"_pools", define_module};

}  // namespace
}  // namespace skerry::py
