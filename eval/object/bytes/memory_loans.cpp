#include "eval/object/bytes/memory_loans.hpp"

#include <mutex>
#include <unordered_map>

#include "eval/object/core/collection_hooks.hpp"
#include "eval/object/prelude.hpp"
#include "interp/memory/shared_buffer.hpp"

namespace skerry::py {
namespace {

struct BorrowedMemory : Object {
    std::shared_ptr<Loan> loan;
};

Status export_borrowed(Context& /*cx*/, BorrowedMemory& self, BufferInfo& info) {
    info = self.loan->memory;
    return ok;
}

void define_borrowed(TypeBuilder& type) {
    type.doc("Memory that another interpreter has lent.");
    type.slots.get_buffer = slot<export_borrowed>;
}

const BuiltinType<BorrowedMemory> borrowed_type{"_pools.BorrowedMemory", define_borrowed};

// One export. Borrowers hold it through their Loan, and only the lender touches the buffer.
struct Pin {
    Buffer buffer;
    std::uint64_t loans = 0;
};

// Where borrowers leave word that they have finished. The lock also puts their last writes before the lender's reuse.
struct Returns {
    std::mutex mutex;
    std::vector<std::uint64_t> exporters;  // has room for every loan that is out, so returning one cannot fail
    std::size_t loans_out = 0;
};

struct Lender {
    Lender() = default;
    Lender(const Lender&) = delete;
    Lender& operator=(const Lender&) = delete;
    ~Lender() {
        note_returns();
        for (auto& [exporter, pin] : pins) {
            // Ending the buffer's life without its destructor leaves the exporter to be freed with the heap.
            if (pin.loans > 0) new (&pin.buffer) Buffer();
        }
    }

    void note_returns() {
        const std::lock_guard lock(returns->mutex);
        for (const std::uint64_t exporter : returns->exporters) {
            Pin& pin = pins.at(exporter);
            --pin.loans;
            if (pin.loans == 0) idle.push_back(exporter);
        }
        returns->loans_out -= returns->exporters.size();
        returns->exporters.clear();
    }

    void unpin_if_idle(std::uint64_t exporter) {
        const auto found = pins.find(exporter);
        if (found == pins.end() || found->second.loans > 0) return;
        // Released once the table is in order, since a finalizer may lend again.
        const Buffer released = std::move(found->second.buffer);
        pins.erase(found);
    }

    // So that note_returns and a borrower never allocate.
    void make_room_for_loan() {
        const std::lock_guard lock(returns->mutex);
        const std::size_t most_returns = returns->loans_out + 1;
        if (returns->exporters.capacity() < most_returns) returns->exporters.reserve(2 * most_returns);
        const std::size_t most_idle = idle.size() + most_returns;
        if (idle.capacity() < most_idle) idle.reserve(2 * most_idle);
    }

    std::unordered_map<std::uint64_t, Pin> pins;  // by the bits of the exporter
    std::vector<std::uint64_t> idle;              // exporters whose last loan has come back
    const std::shared_ptr<Returns> returns = std::make_shared<Returns>();
};

struct PinnedLoan : Loan {
    PinnedLoan() = default;
    PinnedLoan(const PinnedLoan&) = delete;
    PinnedLoan& operator=(const PinnedLoan&) = delete;
    ~PinnedLoan() {
        if (returns == nullptr) return;
        const std::lock_guard lock(returns->mutex);
        returns->exporters.push_back(exporter);
    }

    std::shared_ptr<Returns> returns;
    std::uint64_t exporter = 0;
};

Lender& lender_of(Context& cx) {
    if (Lender* known = cx.interpreter.attachments.find<Lender>()) return *known;
    cx.interpreter.state<CollectionHooks>().before_full.push_back(take_back_loans);
    return cx.interpreter.state<Lender>();
}

// Long bytes belong to no heap, so their loan needs nothing of the lender.
std::shared_ptr<Loan> lend_shared_bytes(const Bytes& bytes) {
    interp::SharedBuffer& contents = interp::SharedBuffer::holding(bytes.data);
    contents.retain();
    std::shared_ptr<void> keeper(&contents, [](interp::SharedBuffer* held) { held->release(); });
    return std::make_shared<Loan>(Loan{{bytes.data, bytes.size}, std::move(keeper)});
}

}  // namespace

Result<std::shared_ptr<Loan>> lend_memory(Context& cx, Value exporter, std::shared_ptr<void> heap_keeper) {
    if (is<BorrowedMemory>(exporter)) return exporter.as<BorrowedMemory>().loan;
    if (is<Bytes>(exporter) && exporter.as<Bytes>().shared) return lend_shared_bytes(exporter.as<Bytes>());
    // The end of the lender breaks every reference that can be visited, which would free the memory beneath.
    if (type_of(exporter).native->visit_instance != nullptr) return std::shared_ptr<Loan>();

    Buffer buffer = TRY(Buffer::of(cx, exporter));
    Lender& lender = lender_of(cx);
    const auto loan = std::make_shared<PinnedLoan>();
    loan->memory = buffer.info();
    loan->keeper = std::move(heap_keeper);
    lender.make_room_for_loan();
    Pin& pin = lender.pins[exporter.bits()];
    pin.buffer = std::move(buffer);
    ++pin.loans;
    loan->exporter = exporter.bits();
    loan->returns = lender.returns;
    const std::lock_guard lock(lender.returns->mutex);
    ++lender.returns->loans_out;
    return std::shared_ptr<Loan>(loan);
}

New<> borrow_memory(Context& cx, std::shared_ptr<Loan> loan) {
    Ref<BorrowedMemory> made = TRY(make<BorrowedMemory>(cx));
    made->loan = std::move(loan);
    return made;
}

void take_back_loans(Context& cx) {
    Lender* const lender = cx.interpreter.attachments.find<Lender>();
    if (lender == nullptr || lender->pins.empty()) return;
    lender->note_returns();
    while (!lender->idle.empty()) {
        const std::uint64_t exporter = lender->idle.back();
        lender->idle.pop_back();
        lender->unpin_if_idle(exporter);
    }
}

void take_back_loan(Context& cx, Value exporter) {
    Lender* const lender = cx.interpreter.attachments.find<Lender>();
    if (lender == nullptr) return;
    lender->note_returns();
    lender->unpin_if_idle(exporter.bits());
}

}  // namespace skerry::py
