// Each target has its words, and a key that changes whenever they would, so that a trace makes the words only once.
#include "eval/vm/tasks/wait_target.hpp"

#include <poll.h>

#include "channels/channel.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "interp/recorder.hpp"

namespace skerry::py {
namespace {

using channels::Channel;
using interp::LabelKey;
using interp::Origin;

// Keeps the keys of different kinds of text apart. Those of waits start with the index of their target.
enum class Topic : std::uint8_t { place = std::variant_size_v<WaitTarget>, channel, unknown_wait };

// A program chooses its files' names, so they count against its memory limit.
struct ChargedSource : Origin::Source {
    interp::Charge charge;
};

struct Origins {
    std::uint32_t count = 0;
    std::int64_t file_hash = 0;
    std::shared_ptr<const Origin::Source> source;  // the last that was used
};

// Where the program's own code meets the library's.
struct Boundary {
    const Frame* own = nullptr;   // the innermost frame of the program's, or else the outermost of all
    const Code* entry = nullptr;  // the function of the library's that is running for it, if any
};

Boundary find_boundary(const Context* cx) {
    Boundary found;
    if (cx == nullptr || cx->frame == nullptr) return found;
    found.own = cx->frame;
    while (found.own->code->in_library && found.own->back != nullptr) {
        found.entry = found.own->code;
        found.own = found.own->back;
    }
    if (!found.own->code->in_library) return found;
    // The task was started on a function of the library's, unless that is only how a thread begins.
    const bool is_start_of_thread = found.own->code->qualified_name->equals("Thread._bootstrap");
    found.entry = is_start_of_thread ? cx->frame->code : found.own->code;
    return found;
}

std::string describe_line(const std::string& file, int line) { return file + ", line " + std::to_string(line); }

std::string describe_frame(const Frame& frame) {
    return describe_line(lossless_utf8(*frame.code->filename), frame.line());
}

interp::Label label_frame(interp::Lane& lane, const Frame* frame) {
    if (frame == nullptr) return 0;
    const LabelKey key(Topic::place, frame->code->filename->hash(), frame->line());
    return lane.label(key, [&] { return describe_frame(*frame); });
}

// "#2 (made at app.py, line 7)"
std::string describe_origin(const Origin& origin) {
    std::string text = "#" + std::to_string(origin.number);
    text += " (made at " + describe_line(origin.source->file, origin.line);
    if (origin.source->interpreter != 0) text += ", in interpreter " + std::to_string(origin.source->interpreter);
    return text + ")";
}

const PythonTask& job_of(const Channel& completion) { return static_cast<const PythonTask&>(*completion.job); }

void add_to_key(LabelKey& key, const std::string& text) { key.add(std::hash<std::string>()(text)); }

void add_to_key(LabelKey& key, const Origin& origin) {
    if (!origin.is_known()) return;
    key.add(origin.source->interpreter);
    key.add(origin.number);
}

void add_to_key(LabelKey& key, const PythonTask& job) {
    key.add(static_cast<std::uint64_t>(job.kind));
    add_to_key(key, job.name);
}

// Threads that race here store the same.
[[gnu::noinline]] std::uint64_t remember_hash(const Channel& channel) {
    LabelKey key;
    if (channel.job != nullptr) {
        add_to_key(key, job_of(channel));
    } else if (channel.name.empty()) {
        add_to_key(key, channel.origin);
    } else {
        add_to_key(key, channel.name);
    }
    channel.hash_in_traces.store(key.hash(), std::memory_order_relaxed);
    return key.hash();
}

void add_to_key(LabelKey& key, const Channel& channel) {
    const std::uint64_t known = channel.hash_in_traces.load(std::memory_order_relaxed);
    key.add(known != 0 ? known : remember_hash(channel));
}

struct Words {
    std::string operator()(const target::Send& send) const { return "to send on " + describe_channel(*send.channel); }
    std::string operator()(const target::Receive& receive) const {
        return "to receive from " + describe_channel(*receive.channel);
    }
    std::string operator()(const target::Select& select) const {
        std::string list;
        for (const channels::Case& entry : std::span(select.cases, select.count)) {
            if (entry.channel == nullptr) continue;
            if (!list.empty()) list += ", ";
            list += describe_channel(*entry.channel);
        }
        return "in a select on " + (list.empty() ? "nothing" : list);
    }
    std::string operator()(const target::Join& join) const {
        return (join.ends_group ? "at the end of a group for " : "to join ") + join.job->heading();
    }
    std::string operator()(const target::Lock& lock) const {
        return lock.origin->is_known() ? "for lock " + describe_origin(*lock.origin) : "for a lock";
    }
    std::string operator()(const target::Queue& /*queue*/) const { return "for an item of a SimpleQueue"; }
    std::string operator()(const target::Timer& /*timer*/) const { return "for a timer"; }
    std::string operator()(const target::Descriptors& descriptors) const {
        const std::span<const pollfd> entries(descriptors.wanted, descriptors.count);
        if (entries.empty()) return "for a timer";
        const short events = entries.front().events;
        const bool is_plain = entries.size() == 1 && (events == POLLIN || events == POLLOUT);
        std::string text = entries.size() == 1 ? "for descriptor" : "for descriptors";
        if (is_plain) text = events == POLLIN ? "to read from descriptor" : "to write to descriptor";
        for (const pollfd& entry : entries) {
            text += &entry == entries.data() ? " " : ", ";
            text += std::to_string(entry.fd);
        }
        return text;
    }
    std::string operator()(const target::Import& import) const {
        return "for another task to import " + *import.module;
    }
    std::string operator()(const target::Other& other) const { return other.words; }
};

struct AddToKey {
    void operator()(const target::Send& send) const { add_to_key(key, *send.channel); }
    void operator()(const target::Receive& receive) const { add_to_key(key, *receive.channel); }
    void operator()(const target::Select& select) const {
        for (const channels::Case& entry : std::span(select.cases, select.count)) {
            if (entry.channel != nullptr) add_to_key(key, *entry.channel);
        }
    }
    void operator()(const target::Join& join) const {
        key.add(join.ends_group ? 1 : 0);
        add_to_key(key, *join.job);
    }
    void operator()(const target::Lock& lock) const { add_to_key(key, *lock.origin); }
    void operator()(const target::Queue& /*queue*/) const {}
    void operator()(const target::Timer& /*timer*/) const {}
    void operator()(const target::Descriptors& descriptors) const {
        for (const pollfd& entry : std::span(descriptors.wanted, descriptors.count)) {
            key.add(entry.fd);
            key.add(entry.events);
        }
    }
    void operator()(const target::Import& import) const { add_to_key(key, *import.module); }
    void operator()(const target::Other& other) const { key.add(reinterpret_cast<std::uintptr_t>(other.words)); }

    LabelKey& key;
};

// A lock or a descriptor of the library's means little by itself, so the words go on to say "in Queue.get".
const Code* explaining_call(const WaitTarget& target, const Boundary& boundary) {
    const bool needs_it = std::holds_alternative<target::Lock>(target) ||
                          std::holds_alternative<target::Descriptors>(target) ||
                          std::holds_alternative<target::Timer>(target);
    return needs_it ? boundary.entry : nullptr;
}

LabelKey key_of_wait(const Waiting* waiting, const Boundary& boundary) {
    if (waiting == nullptr) return LabelKey(Topic::unknown_wait);
    LabelKey key(waiting->target.index());
    std::visit(AddToKey{key}, waiting->target);
    if (const Code* call = explaining_call(waiting->target, boundary)) key.add(call->qualified_name->hash());
    return key;
}

}  // namespace

Origin origin_here(Context& cx) {
    const Frame* const frame = find_boundary(&cx).own;
    if (frame == nullptr) return {};
    auto& origins = cx.interpreter.state<Origins>();
    const Str& file = *frame->code->filename;
    if (origins.source == nullptr || origins.file_hash != file.hash()) {
        auto source = std::make_shared<ChargedSource>();
        source->file = lossless_utf8(file);
        source->interpreter = cx.interpreter.core->id;
        if (!source->charge.add(cx.heap, sizeof(ChargedSource) + source->file.size())) return {};
        origins.source = std::move(source);
        origins.file_hash = file.hash();
    }
    ++origins.count;
    return {origins.source, frame->line(), origins.count};
}

std::string describe_channel(const Channel& channel) {
    if (channel.job != nullptr) return job_of(channel).heading();
    if (!channel.name.empty()) return "channel '" + channel.name + "'";
    return channel.origin.is_known() ? "channel " + describe_origin(channel.origin) : "an unnamed channel";
}

std::string describe_wait(const PythonTask& task) {
    const Waiting* const waiting = Waiting::of(task);
    if (waiting == nullptr) return "in native code";
    std::string text = std::visit(Words(), waiting->target);
    if (const Code* call = explaining_call(waiting->target, find_boundary(task.context)))
        text += ", in " + lossless_utf8(*call->qualified_name);
    return text;
}

std::string describe_place(const PythonTask& task) {
    const Frame* const frame = find_boundary(task.context).own;
    return frame != nullptr ? describe_frame(*frame) : std::string();
}

interp::Label label_channel(interp::Lane& lane, const Channel& channel) {
    LabelKey key(Topic::channel);
    add_to_key(key, channel);
    return lane.label(key, [&] { return describe_channel(channel); });
}

interp::Label label_place(interp::Lane& lane, const PythonTask& task) {
    return label_frame(lane, find_boundary(task.context).own);
}

interp::Task::Pause PythonTask::label_pause(interp::Lane& lane, bool waits) const {
    const Boundary boundary = find_boundary(context);
    Pause pause{.place = label_frame(lane, boundary.own)};
    if (!waits) return pause;
    const Waiting* const declared = Waiting::of(*this);
    if (declared != nullptr) declared->is_paused_in_trace = true;
    const LabelKey key = key_of_wait(declared, boundary);
    pause.target = lane.label(key, [&] { return describe_wait(*this); });
    return pause;
}

}  // namespace skerry::py
