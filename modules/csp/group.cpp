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

// The lists of members are swept of those that have ended only when they are full. Leaving this much room afterwards
// keeps the cost of sweeping constant for each member.
constexpr Size room_after_sweep(Size survivors) {
    constexpr Size least_room = 8;
    return 2 * survivors + least_room;
}

// The part of a group that other threads reach. It holds no Python object.
class Supervisor final : public JobWatcher {
public:
    explicit Supervisor(PythonTask& body) : body_(&body) {}

    void add(const std::shared_ptr<Job>& job) {
        const std::lock_guard lock(mutex_);
        if (jobs_.size() == jobs_.capacity()) {
            std::erase_if(jobs_, [](const std::weak_ptr<Job>& each) { return each.expired(); });
            jobs_.reserve(room_after_sweep(std::ssize(jobs_)));
        }
        jobs_.push_back(job);
        if (cancelling_) job->cancel();
    }
    void cancel_members() {
        const std::lock_guard lock(mutex_);
        if (cancelling_) return;
        cancelling_ = true;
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

// Checks that the group is open, and makes room for one more member.
Status prepare_member(Context& cx, Group& self) {
    if (self.supervisor == nullptr)
        return raise<RuntimeError>(cx, self.entered ? "the group has ended" : "a group must be entered with `with`");
    if (self.members.size() < self.members.capacity()) return ok;
    Vector<Ref<Handle>> kept;
    for (const Ref<Handle>& member : self.members) {
        if (!member->job->completion.closed() || member->job->has_failed()) TRY(kept.push(cx, member));
    }
    TRY(kept.reserve(cx, room_after_sweep(kept.size())));
    self.members.swap(kept);
    self.awaited = 0;
    return ok;
}

// Encoding the call may run Python code, so the group is looked at again afterwards. So may sweeping.
Status list_member(Context& cx, Group& self, const Ref<Handle>& handle) {
    TRY(prepare_member(cx, self));
    if (self.supervisor == nullptr) return raise<RuntimeError>(cx, "the group has ended");
    return self.members.push(cx, handle);
}

// A job that has started, and that the group cannot take, must not run on unwatched.
New<> adopt(Context& cx, Group& self, Ref<Handle> handle) {
    if (list_member(cx, self, handle).failed()) {
        handle->job->cancel();
        return Raised{};
    }
    self.supervisor->add(handle->job);
    return handle;
}

New<> go(Context& cx, Group& self, Values call, Str* name) {
    TRY(prepare_member(cx, self));
    Ref<Handle> handle = TRY(start_task_job(cx, call, name, self.supervisor));
    return adopt(cx, self, std::move(handle));
}

New<> spawn(Context& cx, Group& self, Values call, Str* name, Optional<Size> memory_limit, Value time_limit,
            Str* policy) {
    TRY(prepare_member(cx, self));
    const SpawnOptions options{name, memory_limit, time_limit, policy};
    Ref<Handle> handle = TRY(start_interpreter_job(cx, call, options, self.supervisor));
    return adopt(cx, self, std::move(handle));
}

New<> enter(Context& cx, Group& self) {
    if (self.entered) return raise<RuntimeError>(cx, "a group can be entered only once");
    self.entered = true;
    self.body = PythonTask::of(cx).shared_from_this();
    self.cancels_at_entry = cx.task->cancel_mark();
    self.supervisor = std::make_shared<Supervisor>(PythonTask::of(cx));
    return self;
}

// `__exit__` puts cancels off, but this one may wait for ever, so what counts is where the `with` itself stands.
bool lets_cancels_in(const Context& cx) {
    if (cx.cancel_shields > 0) return false;
    for (const Frame* frame = cx.frame; frame != nullptr; frame = frame->back) {
        // The innermost frame is at the call of `__exit__`, so it is the instruction before that which tells.
        const bool steps_back = frame == cx.frame && frame->instruction() > 0;
        const Size place = frame->instruction() - (steps_back ? 1 : 0);
        if (frame->code->block->sites[place].shielded) return false;
    }
    return true;
}

bool is_a(Value error, const Type& type) { return !error.empty() && type_of(error).is_subtype_of(type); }

bool ends_the_program(Value error) { return is_a(error, type_for<KeyboardInterrupt>) || is<SystemExit>(error); }

Outcome wait_for_member(Context& cx, Job& job, interp::Instant deadline, bool accepts_cancel) {
    std::uint32_t accepted = interp::interrupt::any;
    if (!accepts_cancel) accepted &= ~interp::interrupt::cancel;
    channels::Message nothing;
    const SwitchScope switching(cx);
    return job.completion.receive(nothing, {*cx.task, deadline, accepted});
}

// Makes what interrupted the wait into the body's `error`. It fails, and so ends the wait, for a kill, for anything
// that follows Ctrl-C, and for a deadlock of members that have been cancelled already.
Status absorb_interrupt(Context& cx, Ref<>& error, bool accepts_cancel, bool follows_ctrl_c) {
    if (accepts_cancel && cx.task->take_interrupt(interp::interrupt::cancel)) {
        error = TRY(call(cx, type_for<Cancelled>));
        return ok;
    }
    if (!answer_interrupts_at_wait(cx).failed()) return ok;
    if (cx.killed || follows_ctrl_c) return Raised{};
    if (!error.empty() && error_matches(cx, type_for<Deadlock>)) return Raised{};
    error = take_error(cx);
    return ok;
}

// What interrupts the wait cancels the members, and replaces `error`. A cancel that comes when there already is an
// error could not be raised, so it stays pending.
Status wait_for_members(Context& cx, Group& self, Ref<>& error) {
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
        const InCspCall waiting(cx, target::Join{.job = member->job.get(), .ends_group = true}, deadline);
        const Outcome outcome = wait_for_member(cx, *member->job, deadline, accepts_cancel);
        if (outcome == Outcome::timed_out) break;
        const bool follows_ctrl_c = deadline != interp::never;
        if (outcome == Outcome::interrupted) TRY(absorb_interrupt(cx, error, accepts_cancel, follows_ctrl_c));
    }
    return ok;
}

New<List> gather_failures(Context& cx, const Vector<Ref<Handle>>& members, Value own_failure) {
    Ref<List> failures = TRY(make<List>(cx));
    for (const Ref<Handle>& member : members) {
        if (!member->job->has_failed()) continue;
        const bool has_raised = join_handle(cx, *member, none).failed();
        if (!has_raised) continue;
        if (cx.killed) return Raised{};
        const Ref<BaseException> failure = take_error(cx);
        if (is_a(failure->context, type_for<Cancelled>)) failure->context.reset();
        if (failure != own_failure) TRY(failures->append(cx, failure));
    }
    if (!own_failure.empty()) TRY(failures->append(cx, own_failure));
    return failures;
}

// Raises the failures as one group, if there are any. The body's `error` is among them if it is an ordinary one, and
// gives way to them if it is a cancel. Anything else, such as Ctrl-C, goes before them.
Status raise_any_failures(Context& cx, Group& self, const Vector<Ref<Handle>>& members, Value error) {
    const bool is_cancel = is_a(error, type_for<Cancelled>);
    const bool is_own_failure = is_a(error, type_for<Exception>) && !is_a(error, type_for<Deadlock>);
    if (!error.empty() && !is_own_failure && !is_cancel) return ok;
    const Ref<List> failures = TRY(gather_failures(cx, members, is_own_failure ? error : Value()));
    if (failures->size() == 0) return ok;
    // The failures take the place of the Cancelled, so a cancel from outside has yet to do its work.
    if (is_cancel) self.body->renew_cancels(self.cancels_at_entry);
    const Ref<> group = TRY(call(cx, type_for<BaseExceptionGroup>, "a group failed"_name, failures));
    group.as<BaseException>().suppress_context = true;
    return restore_error(cx, group);
}

Status leave(Context& cx, Group& self, Value /*kind*/, Value raised, Value /*traceback*/) {
    if (self.supervisor == nullptr || self.leaving) return raise<RuntimeError>(cx, "the group is not open");
    self.leaving = true;
    Ref<> error = is<BaseException>(raised) ? raised : Value();
    self.supervisor->release_body();
    const Status waited = wait_for_members(cx, self, error);
    self.supervisor.reset();
    const Vector<Ref<Handle>> members = std::move(self.members);
    TRY(waited);
    TRY(raise_any_failures(cx, self, members, error));
    if (error.empty() || error == raised) return ok;
    if (ends_the_program(error)) return raise_object(cx, error);
    return restore_error(cx, error);
}

void define_group(TypeBuilder& type) {
    type.doc("Tasks and interpreters that end together. The first failure cancels the others, and the body.");
    type.constructor("()", [](Context& cx, Type&) { return make<Group>(cx); });
    type.method("__enter__()", enter);
    type.method("__exit__(kind, error, traceback, /)", leave);
    type.method("go(*args, name=None)", go);
    type.method("spawn(*args, name=None, memory_limit=None, time_limit=None, gil=None)", spawn);
}

const BuiltinType<Group> group_type{"csp.Group", define_group};
const BuiltinModule csp_module{"csp", [](ModuleBuilder& module) { module.add_type<Group>(); }};

}  // namespace
}  // namespace skerry::py
