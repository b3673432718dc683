// `_pools`: what csp.pmap and concurrent.interpreters, which are written in Python, need beyond `csp`.
#include "eval/object/prelude.hpp"
#include "eval/vm/report.hpp"
#include "interp/machine.hpp"
#include "modules/csp/job.hpp"

namespace skerry::py {
namespace {

using channels::Channel;
using channels::Outcome;

interp::Directory& directory(Context& cx) { return cx.interpreter.core->machine.directory; }

New<> publish(Context& cx, std::string_view name, ChannelObject& given, bool closes) {
    const std::shared_ptr<Channel> lease(given.channel.get(), [closes, held = given.channel](Channel*) mutable {
        if (closes) held->close();
        held.reset();
    });
    directory(cx).add(std::string(name), lease);
    return wrap_channel(cx, lease);
}

New<> look_up(Context& cx, std::string_view name) {
    const auto found = std::static_pointer_cast<Channel>(directory(cx).find(std::string(name)));
    return found == nullptr ? New<>(none) : wrap_channel(cx, found);
}

New<> published(Context& cx) {
    Ref<List> names = TRY(make<List>(cx));
    for (const std::string& name : directory(cx).names()) TRY(names->append(cx, TRY(make_str(cx, name))));
    return names;
}

// A worker that waits for work is no sign of a deadlock, so this is not noted as a `csp` call.
New<> next_job(Context& cx, ChannelObject& jobs) {
    channels::Message message;
    const Outcome outcome = TRY(block(cx, interp::never, Outcome::interrupted,
                                      [&](const interp::Wait& wait) { return jobs.channel->receive(message, wait); }));
    return outcome == Outcome::done ? decode_message(cx, message) : New<>(none);
}

const BuiltinModule pools_module{
    "_pools", [](ModuleBuilder& module) {
        module.guarded(true);
        module.function(
            "publish(name, channel, /, closes=False)\nGives an end that can be looked up until its last copy goes.",
            publish);
        module.function("look_up(name, /)", look_up);
        module.function("published()", published);
        module.function("next_number()", [](Context& cx) { return directory(cx).next_number(); });
        module.function("next_job(jobs, /)\nNone once the channel is closed.", next_job);
        module.function("current_id()", [](Context& cx) { return cx.interpreter.core->id; });
        module.function("id_of(handle, /)",
                        [](Context&, Handle& handle) { return handle.job->identity_of_interpreter(); });
        module.function("completion(handle, /)\nA channel that is closed once it has ended.",
                        [](Context& cx, Handle& handle) {
                            return wrap_channel(cx, {handle.job, &handle.job->completion});
                        });
        module.function("cores()", [](Context& cx) { return cx.interpreter.core->machine.cores(); });
        module.function("format_exception(error, /)",
                        [](Context& cx, BaseException& error) { return format_exception(cx, error); });
    }};

const BuiltinModule csp_module{
    "csp", [](ModuleBuilder& module) {
        module.function("pmap(fn, iterable, *, workers=None)\nA lazy, ordered map over a pool of interpreters.",
                        [](Context& cx, Value function, Value items, Value workers) -> New<> {
                            return call(cx, TRY(import_attribute(cx, "_skerry.parallel_map", "pmap")), function, items,
                                        workers);
                        });
    }};

}  // namespace
}  // namespace skerry::py
