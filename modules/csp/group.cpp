// csp.Group: jobs that end together. A failure is noticed on the thread of the job that failed, so the others are
// cancelled whatever the body is doing.
#include <mutex>
#include <optional>

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "modules/csp/job.hpp"

namespace skerry::py {
namespace {

using channels::Outcome;

// How long Ctrl-C waits for the members that it has cancelled.
constexpr interp::Duration patience_after_interrupt = interp::second / 4;

class Supervisor final : public JobWatcher {
public:
    explicit Supervisor(PythonTask& body) : body_(&body) {}

    void add(const std::shared_ptr<Job>& job) {
        const std::lock_guard lock(mutex_);
        if (jobs_.size() == jobs_.capacity()) {
            std::erase_if(jobs_, [](const std::weak_ptr<Job>& each) { return each.expired(); });
            jobs_.reserve(2 * jobs_.size() + 8);
        }
        jobs_.push_back(job);
        if (cancelling_) job->cancel();
    }
    void cancel_members() {
        const std::lock_guard lock(mutex_);
        if (std::exchange(cancelling_, true)) return;
        for (const std::weak_ptr<Job>& each : jobs_) {
            if (const std::shared_ptr<Job> job = each.lock()) job->cancel();
        }
    }
    // For the body, as it leaves. Takes back the group's own request to cancel it, whether or not that has landed.
    void release_body() {
        const std::lock_guard lock(mutex_);
        if (body_cancel_) body_->withdraw_cancel(*body_cancel_);
        body_ = nullptr;
    }

private:
    void note_end(const Job& job) override {
        if (!job.has_failed()) return;
        cancel_members();
        const std::lock_guard lock(mutex_);
        if (body_ != nullptr && !body_cancel_) body_cancel_ = body_->request_cancel();
    }

    std::mutex mutex_;  // guards the rest
    std::vector<std::weak_ptr<Job>> jobs_;
    PythonTask* body_;
    bool cancelling_ = false;
    std::optional<std::uint64_t> body_cancel_;
};

struct Group : Object {
    void visit(Visitor& visit) { members.visit(visit); }

    std::shared_ptr<Supervisor> supervisor;  // null outside the `with`
    std::shared_ptr<interp::Task> body;
    Vector<Ref<Handle>> members;  // those that are running or have failed, and some that have not been swept out yet
    Size awaited = 0;             // the members before this one have been waited for
    interp::CancelMark cancels_at_entry;
    bool entered = false;
    bool leaving = false;
};

Status prepare_member(Context& cx, Group& self) {
    if (self.supervisor == nullptr)
        return raise<RuntimeError>(cx, self.entered ? "the group has ended" : "a group must be entered with `with`");
    if (self.members.size() < self.members.capacity()) return ok;
    Vector<Ref<Handle>> kept;
    for (const Ref<Handle>& member : self.members) {
        if (!member->job->completion.closed() || member->job->has_failed()) TRY(kept.push(cx, member));
    }
    TRY(kept.reserve(cx, 2 * kept.size() + 8));
    self.members.swap(kept);
    self.awaited = 0;
    return ok;
}

// Encoding the call may run Python code, so the group is looked at again afterwards.
New<> adopt(Context& cx, Group& self, Ref<Handle> handle) {
    if (prepare_member(cx, self).failed() || self.supervisor == nullptr || self.members.push(cx, handle).failed()) {
        handle->job->cancel();
        return cx.raised.empty() ? raise<RuntimeError>(cx, "the group has ended") : Raised{};
    }
    self.supervisor->add(handle->job);
    return handle;
}

New<> enter(Context& cx, Group& self) {
    if (std::exchange(self.entered, true)) return raise<RuntimeError>(cx, "a group can be entered only once");
    self.body = PythonTask::of(cx).shared_from_this();
    self.cancels_at_entry = cx.task->cancel_mark();
    self.supervisor = std::make_shared<Supervisor>(PythonTask::of(cx));
    return self;
}

// `__exit__` puts cancels off, but this one may wait for ever, so what counts is where the `with` itself stands.
bool lets_cancels_in(const Context& cx) {
    if (cx.cancel_shields > 0) return false;
    for (const Frame* frame = cx.frame; frame != nullptr; frame = frame->back) {
        const Size place = frame->instruction() - (frame == cx.frame && frame->instruction() > 0 ? 1 : 0);
        if (frame->code->block->sites[place].shielded) return false;
    }
    return true;
}

bool ends_the_program(Value error) {
    return type_of(error).is_subtype_of(type_for<KeyboardInterrupt>) || is<SystemExit>(error);
}

bool is_a(Value error, const Type& type) { return !error.empty() && type_of(error).is_subtype_of(type); }

// What interrupts the wait cancels the members, and replaces `error`. A cancel that comes when there already is an
// error could not be raised, so it stays pending.
Status wait_for_members(Context& cx, Group& self, Ref<>& error) {
    namespace interrupt = interp::interrupt;
    const bool is_cancellable = lets_cancels_in(cx);
    interp::Instant deadline = interp::never;
    // Members may start others meanwhile, which sweeps the list and sets `awaited` back.
    while (self.awaited < self.members.size()) {
        if (!error.empty()) self.supervisor->cancel_members();
        if (is_a(error, type_for<KeyboardInterrupt>) && deadline == interp::never)
            deadline = interp::now() + patience_after_interrupt;
        const Ref<Handle> member = self.members[self.awaited];
        if (member->job->completion.closed()) {
            ++self.awaited;
            continue;
        }
        const bool accepts_cancel = is_cancellable && error.empty();
        const std::uint32_t accepted = accepts_cancel ? interrupt::any : interrupt::any & ~interrupt::cancel;
        const InCspCall waiting(cx, [&] { return "at the end of a group for " + describe_handle(member); });
        channels::Message nothing;
        Outcome outcome{};
        {
            const SwitchScope switching(cx);
            outcome = member->job->completion.receive(nothing, {*cx.task, deadline, accepted});
        }
        if (outcome == Outcome::timed_out) break;
        if (outcome != Outcome::interrupted) continue;
        if (accepts_cancel && cx.task->take_interrupt(interrupt::cancel)) {
            error = TRY(call(cx, type_for<Cancelled>));
        } else if (answer_interrupts_at_wait(cx).failed()) {
            if (cx.killed || deadline != interp::never || (!error.empty() && error_matches(cx, type_for<Deadlock>)))
                return Raised{};
            error = take_error(cx);
        }
    }
    return ok;
}

New<List> gather_failures(Context& cx, const Vector<Ref<Handle>>& members, Value own_failure) {
    Ref<List> failures = TRY(make<List>(cx));
    for (const Ref<Handle>& member : members) {
        if (!member->job->has_failed() || !join_handle(cx, *member, none).failed()) continue;
        if (cx.killed) return Raised{};
        const Ref<BaseException> failure = take_error(cx);
        if (!failure->context.empty() && type_of(failure->context).is_subtype_of(type_for<Cancelled>))
            failure->context.reset();
        if (failure != own_failure) TRY(failures->append(cx, failure));
    }
    if (!own_failure.empty()) TRY(failures->append(cx, own_failure));
    return failures;
}

Status leave(Context& cx, Group& self, Value /*kind*/, Value raised, Value /*traceback*/) {
    if (self.supervisor == nullptr || std::exchange(self.leaving, true))
        return raise<RuntimeError>(cx, "the group is not open");
    Ref<> error = is<BaseException>(raised) ? raised : Value();
    self.supervisor->release_body();
    const Status waited = wait_for_members(cx, self, error);
    self.supervisor.reset();
    const Vector<Ref<Handle>> members = std::move(self.members);
    TRY(waited);
    const bool is_cancel = is_a(error, type_for<Cancelled>);
    const bool is_own_failure = is_a(error, type_for<Exception>) && !is_a(error, type_for<Deadlock>);
    if (error.empty() || is_own_failure || is_cancel) {
        const Ref<List> failures = TRY(gather_failures(cx, members, is_own_failure ? error : Ref<>()));
        if (failures->size() > 0) {
            // The failures take the place of the Cancelled, so a cancel from outside has yet to do its work.
            if (is_cancel) self.body->renew_cancels(self.cancels_at_entry);
            const Ref<> group = TRY(call(cx, type_for<BaseExceptionGroup>, "a group failed"_name, failures));
            group.as<BaseException>().suppress_context = true;
            return restore_error(cx, group);
        }
    }
    if (error.empty() || error == raised) return ok;
    return ends_the_program(error) ? raise_object(cx, error) : restore_error(cx, error);
}

const BuiltinType<Group> group_type{
    "csp.Group", [](TypeBuilder& type) {
        type.doc("Tasks and interpreters that end together. The first failure cancels the others, and the body.");
        type.constructor("()", [](Context& cx, Type&) { return make<Group>(cx); });
        type.method("__enter__()", enter);
        type.method("__exit__(kind, error, traceback, /)", leave);
        type.method("go(*args, name=None)", [](Context& cx, Group& self, Values call, Str* name) -> New<> {
            TRY(prepare_member(cx, self));
            return adopt(cx, self, TRY(start_task_job(cx, call, name, self.supervisor)));
        });
        type.method("spawn(*args, name=None, memory_limit=None, time_limit=None, gil=None)",
                    [](Context& cx, Group& self, Values call, Str* name, Optional<Size> memory, Value time,
                       Str* policy) -> New<> {
                        TRY(prepare_member(cx, self));
                        return adopt(
                            cx, self,
                            TRY(start_interpreter_job(cx, call, {name, memory, time, policy}, self.supervisor)));
                    });
    }};

const BuiltinModule csp_module{"csp", [](ModuleBuilder& module) { module.add_type<Group>(); }};

}  // namespace
}  // namespace skerry::py
