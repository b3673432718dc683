// `_lsprof`, the profiler beneath `cProfile`. It is the profile function of each task that enables it.
#include "eval/object/prelude.hpp"
#include "eval/object/sequences/struct_sequence.hpp"
#include "eval/vm/frames/code.hpp"
#include "eval/vm/frames/tracing.hpp"
#include "interp/clock.hpp"

namespace skerry::py {
namespace {

struct ShownEntry;
struct ShownEdge;

// Times are in the timer's units, which are nanoseconds unless it has a `timeunit`.
struct Tally {
    void finish_call(Size elapsed, Size in_callees) {
        --depth;
        ++calls;
        own_time += elapsed - in_callees;
        // The outermost call's time already holds that of a recursive one.
        if (depth == 0) {
            total_time += elapsed;
        } else {
            ++recursive_calls;
        }
    }

    Size calls = 0;
    Size recursive_calls = 0;
    Size total_time = 0;
    Size own_time = 0;
    Size depth = 0;
};

// A function that has been called.
struct Entry {
    Ref<> label;  // its code, or the description of a built-in one
    Tally tally;
};

// The calls of one entry by another.
struct Edge {
    Size caller;
    Size callee;
    Tally tally;
};

constexpr Size no_edge = -1;

struct Activation {
    Size entry;
    Size edge;
    Size start;
    Size in_callees;
};

struct Profiler : Object {
    void visit(Visitor& visit) { visit(timer); }

    Ref<> timer;  // empty for the clock
    double time_unit = 0;
    bool counts_edges = true;
    bool counts_builtins = true;
    Vector<Entry> entries;
    Vector<Edge> edges;
    Vector<Activation> stack;
    // Indices into those: by the address of the code or the spec, and by the two ends.
    Ref<Dict> entry_indices;
    Ref<Dict> edge_indices;
};

// Far enough from the ends of a Size for differences and their sums.
constexpr double latest_time = 4e18;

Result<Size> call_timer(Context& cx, const Profiler& self) {
    const Ref<> timer = self.timer;
    const Ref<> reading = TRY(call(cx, timer));
    const double scale = self.time_unit > 0 ? 1 : interp::second;
    const double time = TRY(to_double(cx, reading)) * scale;
    if (!(__builtin_fabs(time) < latest_time)) return raise<OverflowError>(cx, "the timer's value is out of range");
    if (self.time_unit > 0) return to_int64(cx, reading);
    return static_cast<Size>(time);
}

// It may run any Python code, even the profiler's own methods, so it comes before any look at the tables.
Size read_time(Context& cx, const Profiler& self) {
    if (self.timer.empty()) return interp::now();
    const Ref<> timer = self.timer;
    Result<Size> time = call_timer(cx, self);
    if (!time.failed()) return time.take();
    report_unraisable(cx, timer);
    return 0;
}

// In the words that `pstats` and its users know.
New<> describe_builtin(Context& cx, const NativeFunction& function) {
    const NativeSpec& spec = *function.spec;
    if (spec.module != nullptr) return format_str(cx, "<built-in method {}.{}>", *spec.module, *spec.name);
    const bool is_method = !function.self.empty() && type_of(function.self).is_subtype_of(*spec.owner);
    if (is_method) return format_str(cx, "<method '{}' of '{}' objects>", *spec.name, *spec.owner);
    return format_str(cx, "<built-in method {}>", *spec.name);
}

// The index under which `known` lists the key. One that is new gets `next`.
Result<Size> index_for(Context& cx, Ref<Dict>& known, std::uint64_t number, Size next) {
    if (known.empty()) known = TRY(make<Dict>(cx));
    const Ref<> key = TRY(make_int(cx, number));
    const Ref<> found = TRY(known->get(cx, key));
    if (!found.empty()) return found.as_small();
    TRY(known->set(cx, key, Value::small(next)));
    return next;
}

// `callee` is code or a built-in function.
Result<Size> entry_for(Context& cx, Profiler& self, Value callee) {
    const NativeFunction* const builtin = cast<NativeFunction>(callee);
    const std::uint64_t address = builtin != nullptr ? reinterpret_cast<std::uintptr_t>(builtin->spec) : callee.bits();
    TRY(self.entries.make_room(cx, 1));
    const Size index = TRY(index_for(cx, self.entry_indices, address, self.entries.size()));
    if (index < self.entries.size()) return index;
    self.entries.push_reserved({callee, {}});
    if (builtin == nullptr) return index;
    self.entries.back().label = none;
    self.entries.back().label = TRY(describe_builtin(cx, *builtin));
    return index;
}

Result<Size> edge_to(Context& cx, Profiler& self, Size callee) {
    if (!self.counts_edges || self.stack.empty()) return no_edge;
    const Size caller = self.stack.back().entry;
    TRY(self.edges.make_room(cx, 1));
    const Size index = TRY(index_for(cx, self.edge_indices, (caller << 32) + callee, self.edges.size()));
    if (index == self.edges.size()) self.edges.push_reserved({caller, callee, {}});
    return index;
}

Status enter(Context& cx, Profiler& self, Value callee) {
    const Size time = read_time(cx, self);
    const Size entry = TRY(entry_for(cx, self, callee));
    const Size edge = TRY(edge_to(cx, self, entry));
    TRY(self.stack.push(cx, {entry, edge, time, 0}));
    ++self.entries[entry].tally.depth;
    if (edge != no_edge) ++self.edges[edge].tally.depth;
    return ok;
}

// A call that began before the profiler was enabled is not on its stack.
void leave(Context& cx, Profiler& self) {
    if (self.stack.empty()) return;
    const Size time = read_time(cx, self);
    if (self.stack.empty()) return;
    const Activation ended = self.stack.pop();
    const Size elapsed = time - ended.start;
    if (!self.stack.empty()) self.stack.back().in_callees += elapsed;
    self.entries[ended.entry].tally.finish_call(elapsed, ended.in_callees);
    if (ended.edge != no_edge) self.edges[ended.edge].tally.finish_call(elapsed, ended.in_callees);
}

New<> hear_event(Context& cx, Profiler& self, const Args& args) {
    if (args.count != 3 || !is<FrameObject>(args.values[0]) || !is<Str>(args.values[1])) {
        return raise<TypeError>(cx, "a profiler takes a frame, an event and an argument");
    }
    const Str& event = args.values[1].as<Str>();
    const Value argument = args.values[2];
    const bool is_of_builtin = self.counts_builtins && is<NativeFunction>(argument);
    if (event.equals("call"_name)) {
        TRY(enter(cx, self, args.values[0].as<FrameObject>().frame->code));
    } else if (event.equals("c_call"_name)) {
        if (is_of_builtin) TRY(enter(cx, self, argument));
    } else if (is_of_builtin || event.equals("return"_name)) {
        leave(cx, self);
    }
    return none;
}

Status initialize(Context& /*cx*/, Profiler& self, Value timer, double time_unit, bool subcalls, bool builtins) {
    self.time_unit = time_unit;
    self.counts_edges = subcalls;
    self.counts_builtins = builtins;
    self.timer = timer.unless_none();
    return ok;
}

void enable(Context& cx, Profiler& self, Optional<bool> subcalls, Optional<bool> builtins) {
    self.counts_edges = subcalls.value_or(self.counts_edges);
    self.counts_builtins = builtins.value_or(self.counts_builtins);
    cx.state<Tracers>().profile = self;
    update_tracing(cx);
}

void disable(Context& cx, Profiler& self) {
    cx.state<Tracers>().profile.reset();
    update_tracing(cx);
    for (Size unfinished = self.stack.size(); unfinished > 0; --unfinished) leave(cx, self);
}

void clear(Context& /*cx*/, Profiler& self) {
    self.stack.clear();
    self.edges.clear();
    self.entry_indices.reset();
    self.edge_indices.reset();
    self.entries.clear();  // last, since the end of a code object may call a weak reference's callback
}

// `more` are the fields after the five that both kinds have.
template <class Tag, class... More>
New<Tuple> show(Context& cx, const Profiler& self, Value label, const Tally& tally, More... more) {
    const bool has_unit = !self.timer.empty() && self.time_unit > 0;
    const double seconds = has_unit ? self.time_unit : 1.0 / interp::second;
    return pack_struct_sequence<Tag>(cx, label, tally.calls, tally.recursive_calls, tally.total_time * seconds,
                                     tally.own_time * seconds, more...);
}

New<List> statistics(Context& cx, Profiler& self) {
    Vector<Ref<List>> callees;
    TRY(callees.resize(cx, self.entries.size()));
    for (const Edge& edge : self.edges) {
        Ref<List>& of_caller = callees[edge.caller];
        if (of_caller.empty()) of_caller = TRY(make<List>(cx));
        TRY(of_caller->append(cx, TRY(show<ShownEdge>(cx, self, self.entries[edge.callee].label, edge.tally))));
    }
    Ref<List> shown = TRY(make<List>(cx));
    for (Size index = 0; index < self.entries.size(); ++index) {
        const Entry& entry = self.entries[index];
        if (entry.tally.calls == 0) continue;
        TRY(shown->append(cx, TRY(show<ShownEntry>(cx, self, entry.label, entry.tally, callees[index].or_none()))));
    }
    return shown;
}

void define_profiler(TypeBuilder& type) {
    type.doc("Counts and times the calls of the tasks that enable it.");
    type.flags(Type::subclassable);
    type.blank_constructor<Profiler>();
    type.method("__init__(timer=None, timeunit=0.0, subcalls=True, builtins=True)", initialize);
    type.method("enable(subcalls=<absent>, builtins=<absent>)\nStarts to profile the calling task.", enable);
    type.method("disable()\nStops profiling the calling task.", disable);
    type.method("clear()\nForgets all that was measured.", clear);
    type.method("getstats()\nA profiler_entry for each function that was called.", statistics);
    type.slots.call = slot<hear_event>;
}

const BuiltinType<Profiler> profiler_type{"_lsprof.Profiler", define_profiler};
const BuiltinType<ShownEntry, StructSequence> entry_type{
    "_lsprof.profiler_entry", type_for<Tuple>,
    [](TypeBuilder& type) { define_struct_sequence(type, "code callcount reccallcount totaltime inlinetime calls"); }};
const BuiltinType<ShownEdge, StructSequence> edge_type{
    "_lsprof.profiler_subentry", type_for<Tuple>,
    [](TypeBuilder& type) { define_struct_sequence(type, "code callcount reccallcount totaltime inlinetime"); }};
const BuiltinModule lsprof_module{"_lsprof",
                                  [](ModuleBuilder& module) { module.add_types<Profiler, ShownEntry, ShownEdge>(); }};

}  // namespace
}  // namespace skerry::py
