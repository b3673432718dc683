// Copying a whole database: to another connection, to bytes, and from bytes.
#include <memory>

#include "modules/sqlite3/objects.hpp"
#include "modules/sqlite3/statements.hpp"

namespace skerry::py::sqlite {
namespace {

// SQLite allows no other use of the target meanwhile, so that is held and sealed throughout. The source is held only
// for each step, and other tasks may use it in between.
class Backup {
public:
    Backup(Context& cx, Database& source, Database& target) : cx_(cx), source_(source), target_(target), into_(cx) {
        ++source_->backups_from;
        ++target_->backups_into;
    }
    Backup(const Backup&) = delete;
    Backup& operator=(const Backup&) = delete;
    ~Backup() {
        Session from(cx_);
        if (handle_ != nullptr) {
            from.begin_regardless(*source_);
            SQLITE(backup_finish)(handle_);
            target_->is_sealed = false;
        }
        --source_->backups_from;
        --target_->backups_into;
        if (!source_->is_open) abandon(*source_);
    }

    Status start(const char* name) {
        // The gate comes before any turn, and the source's session will want it.
        if (source_->shares_cache) target_->shares_cache = true;
        TRY(into_.begin(*target_));
        Session from(cx_);
        TRY(from.begin(*source_));
        handle_ = SQLITE(backup_init)(target_->handle, "main", source_->handle, name);
        if (handle_ == nullptr) return raise_failure(cx_, target_->handle, SQLITE(errcode)(target_->handle));
        target_->is_sealed = true;
        return ok;
    }

    // Gives SQLite's code.
    Result<int> step(int pages) {
        Session from(cx_);
        TRY(from.begin(*source_));
        // Either one's busy handler may be called.
        source_->is_sealed = true;
        Call call(into_, Pace::quick);
        source_->call = &call;
        call.drop_gil();
        const int code = SQLITE(backup_step)(handle_, pages);
        Result<int> outcome = call.finish(code);
        source_->call = nullptr;
        source_->is_sealed = false;
        remaining = SQLITE(backup_remaining)(handle_);
        total = SQLITE(backup_pagecount)(handle_);
        return outcome;
    }

    int remaining = 0;
    int total = 0;

private:
    Context& cx_;
    Ref<Database> source_;
    Ref<Database> target_;
    Session into_;
    sqlite3_backup* handle_ = nullptr;
};

// Copies so many pages, or all if that is not positive. SQLite calls no progress handler here, so a large copy is made
// in pieces. Another writer can restart it between them, and so each is twice the size of the last.
Result<int> copy_pages(Context& cx, Backup& backup, int pages) {
    constexpr int first_piece = 4096;
    constexpr int largest_piece = 1 << 30;
    if (pages > 0) return backup.step(pages);
    for (int piece = first_piece; piece < largest_piece; piece *= 2) {
        const int code = TRY(backup.step(piece));
        if (code != SQLITE_OK) return code;
        TRY(give_way(cx));
    }
    return backup.step(-1);
}

Status copy_until_done(Context& cx, Backup& backup, int pages, Value progress, double pause) {
    const Value seconds = Value::real(pause > 0 ? pause : 0);
    while (true) {
        const int code = TRY(copy_pages(cx, backup, pages));
        if (!progress.is_none()) {
            TRY(call(cx, progress, Value::small(code), Value::small(backup.remaining), Value::small(backup.total)));
        }
        if (code == SQLITE_DONE) return ok;
        if (code == SQLITE_BUSY || code == SQLITE_LOCKED) {
            const interp::Instant deadline = TRY(deadline_after(cx, seconds));
            TRY(sleep_until(cx, deadline));
        } else if (code != SQLITE_OK) {
            return raise_code(cx, code);
        }
        TRY(give_way(cx));
    }
}

Status back_up(Context& cx, Connection& self, Connection& target, int pages, Value progress, const char* name,
               double pause) {
    TRY(check_usable(cx, self));
    TRY(check_usable(cx, target));
    if (&target == &self) return raise<ValueError>(cx, "target cannot be the same connection instance");
    if (!progress.is_none() && !is_callable(progress)) {
        return raise<TypeError>(cx, "progress argument must be a callable");
    }
    // Two copies in opposite directions would each wait for the other.
    if (self.database->backups_into > 0) return raise_code(cx, SQLITE_BUSY);
    Backup backup(cx, *self.database, *target.database);
    TRY(backup.start(name));
    return copy_until_done(cx, backup, pages, progress, pause);
}

New<Bytes> serialize(Context& cx, Connection& self, const char* name) {
    Session session(cx);
    TRY(begin(session, self));
    sqlite3* const handle = session.handle();
    sqlite3_int64 size = -1;
    std::unique_ptr<unsigned char, FreeBlock> image;
    const auto copy = [&] {
        image.reset(SQLITE(serialize)(handle, name, &size, 0));
        return SQLITE_OK;
    };
    TRY(run(session, Pace::slow, copy));
    if (image == nullptr && size > 0) return raise_no_memory(cx);
    if (image == nullptr) return raise<OperationalError>(cx, "unable to serialize '{}'", name);
    New<Bytes> bytes = make_bytes(cx, {reinterpret_cast<const char*>(image.get()), static_cast<std::size_t>(size)});
    const Counting counting(&session.database().gauge);
    image.reset();
    return bytes;
}

// SQLite would free the old pages under whatever is reading them.
bool is_being_read(const Database& database) {
    if (database.turn.depth() > 1 || database.backups_from > 0 || !database.abandoned.empty()) return true;
    for (const Statement* each = database.statements.first(); each != nullptr; each = each->links.next) {
        if (each->is_in_use) return true;
    }
    return false;
}

Status deserialize(Context& cx, Connection& self, const Buffer& data, const char* name) {
    Session session(cx);
    TRY(begin(session, self));
    if (is_being_read(session.database())) return raise_code(cx, SQLITE_BUSY);
    sqlite3* const handle = session.handle();
    const Size size = data.size();
    const auto replace = [&] {
        auto* const image = static_cast<unsigned char*>(SQLITE(malloc64)(size));
        if (image == nullptr) return SQLITE_NOMEM;
        std::memcpy(image, data.data(), size);
        constexpr unsigned flags = SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE;
        return SQLITE(deserialize)(handle, name, image, size, size, flags);
    };
    // This runs a statement of SQLite's own, whose callbacks must not start another.
    session.database().is_sealed = true;
    Result<int> code = run(session, Pace::slow, replace);
    session.database().is_sealed = false;
    return session.check(TRY(code));
}

void define_copies(TypeBuilder& type) {
    type.method("backup(target, *, pages=-1, progress=None, name='main', sleep=0.25)", back_up);
    type.method("serialize(*, name='main')", serialize);
    type.method("deserialize(data, /, *, name='main')", deserialize);
}

const BuiltinMethods<Connection> copy_methods{define_copies};

}  // namespace
}  // namespace skerry::py::sqlite
