#include "modules/sqlite3/database.hpp"

#include <cstdlib>

#include "modules/sqlite3/statements.hpp"

namespace skerry::py::sqlite {
namespace {

// The charge follows the gauge in steps of this size, since changing it takes locked instructions.
constexpr Size charge_step = Size{32} << 10;

// One for each interpreter. It is taken before a database's turn.
struct Gate {
    Turn turn;
    interp::LinkedList<Database> with_chores;  // has a count on each
};

Gate& gate_of(Context& cx) { return cx.interpreter.state<Gate>(); }

bool has_chores(const Database& database) {
    return !database.abandoned.empty() || (!database.is_open && database.handle != nullptr);
}

void leave_chores_at_gate(Context& cx, Database& database) {
    if (database.links.listed) return;
    database.hold();
    gate_of(cx).with_chores.insert(database);
}

void put_away_abandoned(Database& database) {
    while (Statement* statement = database.abandoned.take_first()) {
        database.statements.insert(*statement);
        put_away(*statement);
    }
}

void free_statements(Database& database) {
    // Freeing one may release an aggregate, whose finalizer may abandon another.
    while (true) {
        put_away_abandoned(database);
        Statement* const statement = database.statements.first();
        if (statement == nullptr) break;
        destroy_handle(*statement);
    }
    database.cache.reset();
}

void forget_callbacks(Database& database) {
    std::list<Callback> callbacks;
    callbacks.swap(database.callbacks);
    database.authorizer.reset();
    database.tracer.reset();
    database.progress.callable.reset();
}

void settle_charge(Context& cx, Database& database) {
    // A block may be freed under the gauge that was allocated outside it.
    database.gauge.bytes = database.handle != nullptr ? larger(database.gauge.bytes, 0) : 0;
    const bool is_close_enough = std::abs(database.gauge.bytes - database.charged) < charge_step;
    if (is_close_enough && database.handle != nullptr) return;
    database.charged = database.gauge.bytes;
    database.charge.overdraw_to(cx.heap, database.charged);
}

void do_chores_if_free(Database& database) {
    Context& cx = *interpreter_of(database).current;
    Session session(cx);
    if (!session.try_begin(database) && database.shares_cache) leave_chores_at_gate(cx, database);
}

}  // namespace

void Database::visit(Visitor& visit) {
    // Closing releases the callbacks, once SQLite no longer points to them.
    if (visit.clearing()) {
        abandon(*this);
        return;
    }
    visit(authorizer, tracer, progress.callable);
    for (Callback& callback : callbacks) visit(callback.callable);
}

bool Turn::try_take(Context& cx) {
    if (is_held_by_other(cx)) return false;
    return !take(cx).failed();
}

Status Turn::take(Context& cx) {
    if (holder_ != &cx) TRY(lock_.acquire(cx));
    holder_ = &cx;
    ++depth_;
    return ok;
}

void Turn::insist(Context& cx) {
    while (!try_take(cx)) {
        const SwitchScope switching(cx);
        interp::sleep({*cx.task, interp::now() + interp::millisecond, interp::interrupt::none});
    }
}

void Turn::give_back() {
    --depth_;
    if (depth_ > 0) return;
    holder_ = nullptr;
    lock_.release();
}

Raised raise_closed(Context& cx) { return raise<ProgrammingError>(cx, "Cannot operate on a closed database."); }

Status Session::begin(Database& database) {
    const Ref<Database> kept = database;  // its connection may be given another during the wait
    if (database.shares_cache) {
        TRY(gate_of(cx).turn.take(cx));
        has_gate_ = true;
    }
    TRY(database.turn.take(cx));
    enter(database);
    if (!database.is_open) return raise_closed(cx);
    if (database.is_sealed) {
        return raise<ProgrammingError>(
            cx, "Cannot use a connection from its authorizer or a collation, or while it waits or is being copied.");
    }
    return ok;
}

void Session::begin_regardless(Database& database) {
    if (database.shares_cache) {
        gate_of(cx).turn.insist(cx);
        has_gate_ = true;
    }
    database.turn.insist(cx);
    enter(database);
}

bool Session::try_begin(Database& database) {
    if (database.turn.is_held_by_other(cx)) return false;
    if (database.shares_cache) {
        has_gate_ = gate_of(cx).turn.try_take(cx);
        if (!has_gate_) return false;
    }
    if (!database.turn.try_take(cx)) return false;
    enter(database);
    return true;
}

Status Session::start_sharing() {
    if (has_gate_) return ok;
    TRY(gate_of(cx).turn.take(cx));
    has_gate_ = true;
    database_->shares_cache = true;
    return ok;
}

void Session::enter(Database& database) {
    database_ = database;
    const Size room = smaller(static_cast<Size>(cx.heap.room()), PTRDIFF_MAX - database.charged);
    database.gauge.ceiling = database.charged + room;
    database.gauge.stack_floor = cx.stack_limit;
    if (has_chores(database)) do_chores();
}

void Session::do_chores() {
    Database& database = *database_;
    // Further out, this task may be holding the mutex of the shared cache.
    if (has_gate_ && gate_of(cx).turn.depth() > 1) {
        leave_chores_at_gate(cx, database);
        return;
    }
    if (database.is_sealed) return;
    database.is_sealed = true;
    put_away_abandoned(database);
    const bool is_needed = database.is_open || database.turn.depth() > 1 || database.backups_from > 0;
    if (!is_needed && database.handle != nullptr) {
        free_statements(database);
        sqlite3* const handle = std::exchange(database.handle, nullptr);
        std::optional<WithoutGil> released;
        if (closes_without_gil_) released.emplace(cx);
        SQLITE(close_v2)(handle);
        released.reset();
        forget_callbacks(database);
    }
    database.is_sealed = false;
}

void Session::leave_gate() {
    Gate& gate = gate_of(cx);
    while (gate.turn.depth() == 1 && !gate.with_chores.empty()) {
        const auto untidy = Ref<Database>::from(Ref<>::adopt(*gate.with_chores.take_first()));
        // This session has the gate on its behalf. If another task has the turn, that one will do the chores.
        Session tidying(cx);
        if (untidy->turn.try_take(cx)) tidying.enter(*untidy);
    }
    gate.turn.give_back();
}

Session::~Session() {
    if (!database_.empty()) {
        if (has_chores(*database_)) do_chores();
        settle_charge(cx, *database_);
        database_->turn.give_back();
    }
    if (has_gate_) leave_gate();
}

void abandon(Statement& statement) {
    Database* const database = statement.database;
    if (database == nullptr) return;
    database->statements.remove(statement);
    database->abandoned.insert(statement);
    do_chores_if_free(*database);
}

void abandon(Database& database) {
    database.is_open = false;
    if (database.handle != nullptr) do_chores_if_free(database);
}

namespace {

const BuiltinType<Database> database_type{"sqlite3._Database", [](TypeBuilder&) {}};

}  // namespace
}  // namespace skerry::py::sqlite
