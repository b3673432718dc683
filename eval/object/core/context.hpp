// The two roots of all mutable state. An ObjectSpace is one interpreter's world of Python objects. A Context is one
// task's view of it, and the first argument of nearly every function: holding one means holding that interpreter's GIL.
#pragma once

#include "eval/object/core/attachments.hpp"
#include "eval/object/core/collector.hpp"
#include "eval/object/core/name_table.hpp"
#include "eval/object/core/result.hpp"
#include "interp/memory/heap.hpp"
#include "interp/scheduling/eval_breaker.hpp"

namespace skerry::interp {
class GilDomain;
class Task;
}  // namespace skerry::interp

namespace skerry::py {

struct Frame;
struct LookupCache;
struct SharedCaches;
class ReprGuard;
class RunningProgram;

// Versions are this far apart, so that a shape or a place in an MRO can be added to one.
inline constexpr std::uint64_t version_step = std::uint64_t{1} << 16;

class ObjectSpace {
public:
    explicit ObjectSpace(interp::Heap& own_heap) : heap(own_heap) { heap.set_client(this, &heap_keeper); }
    ObjectSpace(const ObjectSpace&) = delete;
    ObjectSpace& operator=(const ObjectSpace&) = delete;

    template <class T>
    T& state() {
        return attachments.get<T>();
    }
    // A number that no type or dict of this interpreter has had. Its low 16 bits are zero, to leave room for a shape.
    std::uint64_t next_version() {
        last_version_ += version_step;
        return last_version_;
    }

    interp::Heap& heap;
    interp::GilDomain* core = nullptr;        // the GIL and the threads
    const RunningProgram* program = nullptr;  // null while built-ins are published, when no Python code runs
    // The task that is running. Finalizers run in it, so a task sets this as it starts, and by a SwitchScope after
    // that.
    Context* current = nullptr;
    Collector collector;
    NameTable names;
    SharedCaches* shared_caches = nullptr;  // see vm/dispatch/caches.hpp
    LookupCache* lookup_cache = nullptr;    // see Type::lookup
    Ref<Dict> builtins;
    Ref<Dict> modules;  // sys.modules
    Ref<> spare_error;  // a MemoryError for when not even that can be allocated
    int recursion_limit = 1000;
    bool sandboxed = false;       // see vm/tasks/sandbox.hpp
    bool python_stopped = false;  // once set, no finalizer, callback or other Python code runs
    Attachments attachments;

private:
    std::uint64_t last_version_ = std::uint64_t{1} << 32;  // built-in types have the ones below
};

// The head of a block of the heap, whose rest holds part of a task's stack of frames. See vm/frames/call_stack.cpp.
struct FrameChunk {
    FrameChunk* previous;
    char* previous_top;
    char* previous_end;
    Size size;
};

// The chunk may be null.
void free_chunk(FrameChunk* chunk);

// One link of the chain that sys.exc_info() searches: the task has one, and so has each running generator.
struct HandledException {
    Ref<> exception;
    HandledException* outer = nullptr;
};

class Context {
public:
    // Native code stops recursing once the stack pointer is below `lowest_stack`, which must leave a margin.
    Context(ObjectSpace& own_interpreter, interp::EvalBreaker& own_breaker, const void* lowest_stack)
        : interpreter(own_interpreter), heap(own_interpreter.heap), breaker(own_breaker), stack_limit(lowest_stack) {}
    Context(const Context&) = delete;
    Context& operator=(const Context&) = delete;
    // Needs the GIL, and to be the interpreter's current context.
    ~Context();

    template <class T>
    T& state() {
        return attachments.get<T>();
    }
    // Asking for the frame's address instead would cost the caller a register.
    [[nodiscard]] SKERRY_INLINE bool stack_is_low() const { return __builtin_dwarf_cfa() < stack_limit; }

    ObjectSpace& interpreter;
    interp::Heap& heap;
    interp::EvalBreaker& breaker;
    const void* stack_limit;
    interp::Task* task = nullptr;

    Frame* frame = nullptr;  // the innermost Python frame
    char* frames_top = nullptr;
    char* frames_end = nullptr;
    FrameChunk* frame_chunk = nullptr;
    FrameChunk* spare_chunk = nullptr;
    bool is_one_of_many = false;  // its stack of frames starts small
    int depth = 0;                // counted against the recursion limit
    bool tracing = false;         // a trace or profile function is set, and is not itself running
    bool killed = false;          // see raise_killed

    Ref<> raised;  // the exception on its way up, or empty
    HandledException* handled = &own_handled;
    HandledException own_handled;

    // While positive, a cancel is put off: the task is in `__del__`, an import or the decoding of a message.
    int cancel_shields = 0;
    int items_in_hand = 0;       // see ItemInHand
    ReprGuard* reprs = nullptr;  // the innermost
    int destroy_depth = 0;
    int host_frames = 0;                 // while positive, the task is not preempted
    int origin_depth = 0;                // how many frames a new coroutine notes as its `cr_origin`
    CollectorLink* postponed = nullptr;  // dead containers that wait for the stack to unwind: see destroy
    Attachments attachments;
};

// Goes round anything that may let another task or thread of the interpreter run: parking, yielding, or letting go of
// the GIL. Whoever ran has made itself the current context, so the end of the scope makes this task current again.
// Between the switch and that end, no object may be released: its finalizer would run in the other's context.
class SwitchScope {
public:
    SKERRY_INLINE explicit SwitchScope(Context& cx) : cx_(cx) {}
    SwitchScope(const SwitchScope&) = delete;
    SwitchScope& operator=(const SwitchScope&) = delete;
    SKERRY_INLINE ~SwitchScope() { cx_.interpreter.current = &cx_; }

private:
    Context& cx_;
};

// The interpreter that owns an object, which must not be immortal. For destructors, which have no Context.
ObjectSpace& interpreter_of(const Object& object);

}  // namespace skerry::py
