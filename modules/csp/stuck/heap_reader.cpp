// The part of a survey that lies within one interpreter. It runs with that GIL but with no Context, so it changes no
// object and no count.
//
// It starts from the suspects' frames, and stops at modules, classes and globals, which any task of the interpreter can
// reach. So its time depends on what the suspects hold, and not on the size of the heap. Only if every task is a
// suspect does the rest of the heap matter, since the interpreter as a whole may then be stuck.
#include <algorithm>
#include <mutex>
#include <unordered_set>

#include "channels/channel.hpp"
#include "eval/object/classes/closure.hpp"
#include "eval/object/classes/weak_reference.hpp"
#include "eval/object/core/attributes.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/call_stack.hpp"
#include "eval/vm/frames/generator.hpp"
#include "modules/csp/stuck/survey.hpp"
#include "modules/csp/transfer.hpp"

namespace skerry::py {
namespace {

using Node = Liveness::Node;

// Whether code may run in it although all its tasks wait: the host's, a foreign thread's, or a handler for a record
// that a child logs.
bool may_be_entered(const PythonInterpreter& interpreter) {
    if (interpreter.main_task.expired() || !interpreter.callbacks.expired()) return true;
    const Ref<Dict>& modules = interpreter.python.modules;
    return !interpreter.children.empty() && !modules.empty() && !modules->get_name("logging"_name).empty();
}

// The threading.Thread that the task runs, if it runs one.
Object* thread_object_of(const PythonTask& task) {
    if (task.kind != PythonTask::Kind::thread || task.own_call == nullptr) return nullptr;
    const auto* const method = cast<BoundMethod>((*task.own_call)[0]);
    if (method == nullptr || !method->self.is_object() || !is<Function>(method->function)) return nullptr;
    const Code& code = *method->function.as<Function>().code;
    return code.in_library && code.qualified_name->equals("Thread._bootstrap") ? &method->self.object() : nullptr;
}

class HeapReader {
public:
    HeapReader(Survey& survey, PythonInterpreter& interpreter)
        : survey_(survey), graph_(survey.graph), interpreter_(interpreter), shared_(graph_.add_node()) {}

    void read(std::span<const PythonTask* const> suspects, std::span<const PythonTask* const> tasks) {
        const bool is_all_waiting = std::ssize(suspects) == interpreter_.live_tasks && !may_be_entered(interpreter_);
        if (!is_all_waiting) graph_.add_edge(Liveness::outside, shared_);
        for (const PythonTask* task : tasks) by_identity_.emplace(task->identity, task);
        // Locks come first, since an object that refers to nothing is otherwise passed over.
        for (const PythonTask* suspect : suspects) add_wait(*suspect);
        for (const PythonTask* suspect : suspects) add_holdings(*suspect);
        expand_all();
        if (is_all_waiting) add_rest_of_heap();
        for (const auto& [object, entry] : objects_) {
            if (entry.accounted != object->count) graph_.add_edge(shared_, entry.node);
        }
    }

private:
    struct Entry {
        Node node = 0;
        std::int32_t accounted = 0;  // of its references
        bool is_queued = false;      // to be expanded, now or earlier
    };
    // A reference that is in an object, but that only a task will use.
    struct Loan {
        Object* referent;
        Node borrower;
    };

    // What can end the suspect's wait.
    struct Wakers {
        void operator()(const target::Send& send) const { add_case(*send.channel, send.message); }
        void operator()(const target::Receive& receive) const { add_case(*receive.channel, nullptr); }
        void operator()(const target::Select& select) const {
            for (const channels::Case& entry : std::span(select.cases, select.count)) {
                if (entry.channel != nullptr) add_case(*entry.channel, entry.sends ? &entry.message : nullptr);
            }
        }
        void operator()(const target::Join& join) const { add_job(*join.job); }
        void operator()(const target::Lock& lock) const {
            const auto owner = reader.by_identity_.find(lock.owner != nullptr ? *lock.owner : 0);
            const bool has_owner = owner != reader.by_identity_.end();
            add(has_owner ? reader.survey_.node_of(*owner->second) : reader.entry_of(*lock.object).node);
        }
        void operator()(const target::Queue& queue) const { add(reader.entry_of(*queue.object).node); }
        void operator()(const auto& /*anything_else*/) const { add(Liveness::outside); }

        void add(Node waker) const { reader.graph_.add_edge(waker, waiter); }
        void add_job(const PythonTask& job) const {
            add(job.expiry == interp::never ? reader.survey_.node_of(job) : Liveness::outside);
        }
        void add_case(const channels::Channel& channel, const channels::Message* message) const {
            if (channel.job != nullptr) {
                add_job(static_cast<const PythonTask&>(*channel.job));
                return;
            }
            add(reader.survey_.node_of(channel));
            // A message for a channel with a buffer is a carrier, and is counted with those. Any other is read under
            // the channel's lock, under which a receiver would claim the wait and take it.
            if (message == nullptr || channel.capacity() != 0) return;
            const std::lock_guard lock(const_cast<channels::Channel&>(channel));
            if (!task.is_waiting() || message->parcel == nullptr) return;
            for (const std::size_t place : message->parcel->channel_places) {
                reader.survey_.add_reference(waiter, message->parcel->attachments[place]);
            }
        }

        HeapReader& reader;
        const PythonTask& task;
        Node waiter;
    };

    void add_wait(const PythonTask& suspect) {
        const Node node = survey_.node_of(suspect);
        graph_.add_edge(node, shared_);
        std::visit(Wakers{*this, suspect, node}, Waiting::of(suspect)->target);
    }

    // They have a node apart from the task's, since whoever has one of its frames can read them without waking it.
    void add_holdings(const PythonTask& suspect) {
        const Node holdings = graph_.add_node();
        graph_.add_edge(survey_.node_of(suspect), holdings);
        if (Object* const thread = thread_object_of(suspect)) borrow_call(*thread, holdings);
        holder_ = holdings;
        visitor_.trace(suspect.context->own_handled.exception);
        if (suspect.own_call != nullptr) visitor_.trace(suspect.own_call);
        for (Frame* frame = suspect.context->frame; frame != nullptr; frame = frame->back) {
            const bool has_object = (frame->marks & Frame::has_object) != 0;
            if (has_object) graph_.add_edge(entry_of(*frame->object).node, holdings);
            if ((frame->marks & Frame::in_generator) != 0) {
                // The generator owns the frame's references, and gives a way to the frames that called it.
                const Node generator = entry_of(Generator::around(*frame)).node;
                graph_.add_edge(holdings, generator);
                graph_.add_edge(generator, holdings);
                continue;
            }
            visit_frame(*frame, visitor_);
            if (has_object) visitor_.trace(frame->object);
        }
    }

    // Anyone can find a running Thread, which keeps its target and arguments in private attributes.
    void borrow_call(Object& thread, Node borrower) {
        if (thread.shape == dict_shape || thread.type->shapes == nullptr) return;
        for (const Str* name : {&"_target"_name, &"_args"_name, &"_kwargs"_name}) {
            const Size index = thread.type->shapes->index_of(thread.shape, *name);
            if (index < 0) continue;
            const Value value = shaped_values(thread)[index];
            if (value.is_object()) loans_[&thread].push_back({&value.object(), borrower});
        }
    }

    Entry& entry_of(Object& object) {
        const auto [found, is_new] = objects_.try_emplace(&object);
        Entry& entry = found->second;
        if (!is_new) return entry;
        entry.node = graph_.add_node();
        const bool is_common = is<Type>(Value(object)) || is<Module>(Value(object)) || globals_.contains(&object);
        // A weak reference gives a way to its object, and calls its callback whoever holds it.
        const bool is_watched = (object.marks & Object::weakly_referenced) != 0;
        const bool is_watcher = is<WeakReference>(Value(object)) || object.type == &type_for<WeakProxy> ||
                                object.type == &type_for<CallableWeakProxy>;
        if (is_common || is_watched || is_watcher) graph_.add_edge(shared_, entry.node);
        if (!is_common) queue(object, entry);
        return entry;
    }

    void queue(Object& object, Entry& entry) {
        const bool was_queued = std::exchange(entry.is_queued, true);
        if (!was_queued) work_.push_back(&object);
    }

    static void on_reference(Object& referent, void* self) { static_cast<HeapReader*>(self)->add_reference(referent); }

    void add_reference(Object& referent) {
        if (referent.immortal()) return;
        const bool is_leaf = referent.type->prefix_size == 0 && !is<ChannelObject>(Value(referent));
        if (is_leaf && !objects_.contains(&referent)) return;
        Entry& entry = entry_of(referent);
        ++entry.accounted;
        graph_.add_edge(holder_of(referent), entry.node);
    }

    Node holder_of(const Object& referent) {
        const auto loan = std::ranges::find(open_loans_, &referent, &Loan::referent);
        if (loan == open_loans_.end()) return holder_;
        const Node borrower = loan->borrower;
        open_loans_.erase(loan);
        return borrower;
    }

    void expand(Object& object) {
        holder_ = objects_.at(&object).node;
        if (const auto* const end = cast<ChannelObject>(Value(object))) survey_.add_reference(holder_, end->channel);
        if (const auto* const function = cast<Function>(Value(object))) globals_.insert(function->globals.get());
        if (object.type->prefix_size == 0) return;
        if (const auto lent = loans_.find(&object); lent != loans_.end()) open_loans_ = lent->second;
        visit_object(object, visitor_);
        open_loans_.clear();
    }

    void expand_all() {
        while (!work_.empty()) {
            Object* const object = work_.back();
            work_.pop_back();
            expand(*object);
        }
    }

    // What the suspects do not hold is the interpreter's. That goes for garbage too, which may have a finalizer.
    void add_rest_of_heap() {
        Collector& collector = interpreter_.python.collector;
        for (Collector::Generation& generation : collector.generations) add_unread(generation.objects);
        add_unread(collector.frozen);
        expand_all();
    }

    void add_unread(CollectorLink& objects) {
        for (CollectorLink* link = objects.next; link != &objects; link = link->next) {
            Object& object = link->object();
            const bool is_new = !objects_.contains(&object);
            Entry& entry = entry_of(object);
            if (is_new) graph_.add_edge(shared_, entry.node);
            queue(object, entry);
        }
    }

    Survey& survey_;
    Liveness& graph_;
    PythonInterpreter& interpreter_;
    const Node shared_;  // stands for all that any task of the interpreter can reach
    std::unordered_map<std::uint64_t, const PythonTask*> by_identity_;
    std::unordered_map<Object*, Entry> objects_;
    std::unordered_set<const Object*> globals_;
    std::unordered_map<const Object*, std::vector<Loan>> loans_;
    std::vector<Object*> work_;

    Visitor visitor_{on_reference, this};
    Node holder_ = Liveness::outside;  // of the references that are being visited
    std::vector<Loan> open_loans_;     // among those
};

}  // namespace

void read_heap(Survey& survey, PythonInterpreter& interpreter, std::span<const PythonTask* const> suspects,
               std::span<const PythonTask* const> tasks) {
    HeapReader(survey, interpreter).read(suspects, tasks);
}

}  // namespace skerry::py
