// Encoding a memoryview, which shares its memory with the receiver.
#include "eval/object/bytes/lease.hpp"
#include "eval/object/bytes/memory_loans.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/vm/tasks/tasks.hpp"
#include "interp/machine.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/csp/crossing/encoder.hpp"

namespace skerry::py::wire {
namespace {

// Keeps an interpreter's heap after its end, for the sake of memory that it has lent.
class HeapKeeper {
public:
    explicit HeapKeeper(PythonInterpreter& lender)
        : machine_(lender.machine.weak_from_this()), lender_(lender.shared_from_this()) {}
    HeapKeeper(const HeapKeeper&) = delete;
    HeapKeeper& operator=(const HeapKeeper&) = delete;

    // An interpreter cannot be destroyed without its machine. That outlasts its own threads, which must never be the
    // last to hold it. But a host may hold a message for longer, and then the heap is given up for lost.
    ~HeapKeeper() {
        if (interp::Worker::is_own_thread_of(lender_->machine)) return;
        if (const std::shared_ptr<interp::Machine> alive = machine_.lock()) {
            lender_.reset();
        } else {
            // Overwrites the pointer without releasing it.
            new (&lender_) std::shared_ptr<interp::GilDomain>();
        }
    }

private:
    std::weak_ptr<interp::Machine> machine_;
    std::shared_ptr<interp::GilDomain> lender_;
};

}  // namespace

Status Encoder::shared_view(Value view) {
    if (audience_ != Audience::borrower || is_leased(view)) return refuse(view);
    ViewLayout layout;
    const Value exporter = TRY(describe_view(cx_, view, layout));
    auto keeper = std::make_shared<HeapKeeper>(PythonInterpreter::of(cx_));
    std::shared_ptr<Loan> loan = TRY(lend_memory(cx_, exporter, std::move(keeper)));
    if (loan == nullptr) return refuse(view);
    pins_resource_ = true;
    TRY(start(lent_view, view, true));
    attach(std::move(loan));
    attach(std::make_shared<ViewLayout>(std::move(layout)));
    return ok;
}

}  // namespace skerry::py::wire
