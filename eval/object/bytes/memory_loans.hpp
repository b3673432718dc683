// Lending the memory of a bytes-like object to other interpreters.
//
// The lender keeps the exporter pinned, so that it can be neither freed nor resized, until it sees that the last copy
// of the Loan has gone. Only the lender may touch its objects, so it looks for itself: before it would refuse a resize,
// at a full collection, and whenever take_back_loans is called. If it ends first, the pinned object is left in its
// heap, which the Loan keeps.
#pragma once

#include <memory>

#include "eval/object/protocols/buffer.hpp"

namespace skerry::py {

// Never changed, and for any thread.
struct Loan {
    BufferInfo memory;             // its format lasts as long
    std::shared_ptr<void> keeper;  // what the memory lies in
};

// Null if the exporter only passes on another's memory. `heap_keeper` must keep this interpreter's heap in being.
Result<std::shared_ptr<Loan>> lend_memory(Context& cx, Value exporter, std::shared_ptr<void> heap_keeper);
// An object that exports the memory, and holds the loan.
New<> borrow_memory(Context& cx, std::shared_ptr<Loan> loan);

// Unpins every exporter whose borrowers have finished. This may free them, and so run Python code.
void take_back_loans(Context& cx);
// The same for one exporter, which the caller holds. Runs no Python code.
void take_back_loan(Context& cx, Value exporter);

}  // namespace skerry::py
