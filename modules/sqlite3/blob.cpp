// Blob: reading and writing one value of a table in place.
#include <climits>
#include <cstdio>

#include "modules/sqlite3/objects.hpp"
#include "modules/sqlite3/statements.hpp"

namespace skerry::py::sqlite {
namespace {

// A transfer of this size may well go to the disk.
constexpr Size long_transfer = Size{16} << 10;

Status check_blob(Context& cx, const Blob& self) {
    TRY(check_usable(cx, *self.connection));
    const bool is_open = !self.statement.empty() && self.statement->database == self.connection->database.get();
    if (!is_open) return raise<ProgrammingError>(cx, "Cannot operate on a closed blob.");
    return ok;
}

enum class Direction : std::uint8_t { read, write };

Status transfer(Context& cx, Blob& self, Direction direction, char* bytes, Size size, Size offset) {
    Session session(cx);
    TRY(begin(session, *self.connection));
    TRY(check_blob(cx, self));
    sqlite3_blob* const blob = self.statement->blob;
    const auto count = static_cast<int>(size);
    const auto start = static_cast<int>(offset);
    const auto move_bytes = [&] {
        if (direction == Direction::read) return SQLITE(blob_read)(blob, bytes, count, start);
        return SQLITE(blob_write)(blob, bytes, count, start);
    };
    const int code = TRY(run(session, size < long_transfer ? Pace::quick : Pace::slow, move_bytes));
    return session.check(code);
}

New<Bytes> read_at(Context& cx, Blob& self, Size offset, Size size) {
    Ref<Bytes> bytes = TRY(allocate_bytes(cx, size));
    TRY(transfer(cx, self, Direction::read, bytes->data, size, offset));
    return bytes;
}

New<Bytes> read(Context& cx, Blob& self, int length) {
    TRY(check_blob(cx, self));
    const Size start = self.offset;
    const Size size = length < 0 ? self.size - start : smaller(length, self.size - start);
    Ref<Bytes> bytes = TRY(read_at(cx, self, start, size));
    self.offset = start + size;
    return bytes;
}

Status write(Context& cx, Blob& self, const Buffer& data) {
    TRY(check_blob(cx, self));
    const Size start = self.offset;
    if (data.size() > self.size - start) return raise<ValueError>(cx, "data longer than blob length");
    TRY(transfer(cx, self, Direction::write, data.data(), data.size(), start));
    self.offset = start + data.size();
    return ok;
}

Status seek(Context& cx, Blob& self, int offset, int origin) {
    TRY(check_blob(cx, self));
    Size target = offset;
    switch (origin) {
        case SEEK_SET: break;
        case SEEK_CUR: target += self.offset; break;
        case SEEK_END: target += self.size; break;
        default: return raise<ValueError>(cx, "'origin' should be os.SEEK_SET, os.SEEK_CUR, or os.SEEK_END");
    }
    if (target > INT_MAX) return raise<OverflowError>(cx, "seek offset results in overflow");
    if (target < 0 || target > self.size) return raise<ValueError>(cx, "offset out of blob range");
    self.offset = target;
    return ok;
}

Result<Size> tell(Context& cx, Blob& self) {
    TRY(check_blob(cx, self));
    return self.offset;
}

Result<Size> length(Context& cx, Blob& self) {
    TRY(check_blob(cx, self));
    return self.size;
}

Result<Size> offset_of(Context& cx, const Blob& self, Value key) {
    if (!has_index(key)) return raise<TypeError>(cx, "Blob indices must be integers");
    const Size index = TRY(to_subscript(cx, key));
    return fit_index(cx, index, self.size, "Blob index");
}

// The part of the blob from the lowest byte of a slice to its highest.
struct Span {
    [[nodiscard]] Size place_of(Size nth) const { return bounds.at(nth) - start; }

    SliceBounds bounds;
    Size count;  // of the bytes that are in the slice
    Size start;
    Size size;
};

Result<Span> span_of(Context& cx, const Blob& self, const Slice& slice) {
    SliceBounds bounds = TRY(slice.bounds(cx));
    const Size count = bounds.fit(self.size);
    if (count == 0) return Span{bounds, 0, 0, 0};
    const Size lowest = smaller(bounds.start, bounds.at(count - 1));
    const Size highest = larger(bounds.start, bounds.at(count - 1));
    return Span{bounds, count, lowest, highest - lowest + 1};
}

New<Bytes> get_slice(Context& cx, Blob& self, const Slice& slice) {
    const Span span = TRY(span_of(cx, self, slice));
    Ref<Bytes> whole = TRY(read_at(cx, self, span.start, span.size));
    if (span.bounds.step == 1) return whole;
    Ref<Bytes> picked = TRY(allocate_bytes(cx, span.count));
    for (Size nth = 0; nth < span.count; ++nth) picked->data[nth] = whole->data[span.place_of(nth)];
    return picked;
}

Status set_slice(Context& cx, Blob& self, const Slice& slice, Value value) {
    if (value.empty()) return raise<TypeError>(cx, "Blob doesn't support slice deletion");
    const Span span = TRY(span_of(cx, self, slice));
    if (span.count == 0) return ok;
    const Buffer data = TRY(Buffer::of(cx, value));
    if (data.size() != span.count) return raise<IndexError>(cx, "Blob slice assignment is wrong size");
    if (span.bounds.step == 1) return transfer(cx, self, Direction::write, data.data(), span.size, span.start);
    Vector<char> whole;
    TRY(whole.resize(cx, span.size));
    TRY(transfer(cx, self, Direction::read, whole.data(), span.size, span.start));
    for (Size nth = 0; nth < span.count; ++nth) whole[span.place_of(nth)] = data.data()[nth];
    return transfer(cx, self, Direction::write, whole.data(), span.size, span.start);
}

New<> get(Context& cx, Blob& self, Value key) {
    TRY(check_blob(cx, self));
    if (is<Slice>(key)) return get_slice(cx, self, key.as<Slice>());
    const Size offset = TRY(offset_of(cx, self, key));
    char byte = 0;
    TRY(transfer(cx, self, Direction::read, &byte, 1, offset));
    return Value::small(static_cast<unsigned char>(byte));
}

Status set(Context& cx, Blob& self, Value key, Value value) {
    TRY(check_blob(cx, self));
    if (is<Slice>(key)) return set_slice(cx, self, key.as<Slice>(), value);
    const Size offset = TRY(offset_of(cx, self, key));
    if (value.empty()) return raise<TypeError>(cx, "Blob doesn't support item deletion");
    if (!is_int(value))
        return raise<TypeError>(cx, "'{}' object cannot be interpreted as an integer", type_name(value));
    const Size number = TRY(to_clamped_size(cx, value));
    if (number < 0 || number > UCHAR_MAX) return raise<ValueError>(cx, "byte must be in range(0, 256)");
    auto byte = static_cast<char>(number);
    return transfer(cx, self, Direction::write, &byte, 1, offset);
}

// Outside a transaction, this commits what was written.
Status close_statement(Session& session, Blob& self) {
    const Ref<Statement> statement = std::move(self.statement);
    if (statement.empty()) return ok;
    if (statement->database != &session.database()) {
        abandon(*statement);
        return ok;
    }
    sqlite3_blob* const blob = std::exchange(statement->blob, nullptr);
    put_away(*statement);
    const int code = TRY(run(session, Pace::quick, [blob] { return SQLITE(blob_close)(blob); }));
    return session.check(code);
}

Status close(Context& cx, Blob& self) {
    Session session(cx);
    TRY(begin(session, *self.connection));
    return close_statement(session, self);
}

New<> enter(Context& cx, Blob& self) {
    TRY(check_blob(cx, self));
    return self;
}

Result<bool> leave(Context& cx, Blob& self, Value /*type*/, Value /*error*/, Value /*traceback*/) {
    TRY(check_blob(cx, self));
    TRY(close(cx, self));
    return false;
}

New<Blob> open_blob(Context& cx, Connection& connection, const char* table, const char* column, std::int64_t row,
                    int is_read_only, const char* name) {
    Session session(cx);
    TRY(begin(session, connection));
    TRY(check_stack(cx));
    Ref<Blob> blob = TRY(make<Blob>(cx));
    blob->connection = connection;
    blob->statement = TRY(add_statement(session));
    sqlite3* const handle = session.handle();
    sqlite3_blob** const opened = &blob->statement->blob;
    const int writes = is_read_only == 0 ? 1 : 0;
    const auto open = [&] { return SQLITE(blob_open)(handle, name, table, column, row, writes, opened); };
    const int code = TRY(run(session, Pace::slow, open));
    TRY(session.check(code));
    blob->size = SQLITE(blob_bytes)(*opened);
    return blob;
}

void define_blob(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable | Type::keyed_only);
    type.doc("One value of a table, read and written like a file of fixed size.");
    type.method("read(length=-1, /)", read);
    type.method("write(data, /)", write);
    type.method("seek(offset, origin=0, /)", seek);
    type.method("tell()", tell);
    type.method("close()", close);
    type.method("__enter__()", enter);
    type.method("__exit__(type, val, tb, /)", leave);
    type.slots.length = slot<length>;
    type.slots.get_item = slot<get>;
    type.slots.set_item = slot<set>;
}

const BuiltinType<Blob> blob_type{"sqlite3.Blob", define_blob};
const BuiltinMethods<Connection> blob_methods{[](TypeBuilder& type) {
    type.method("blobopen(table, column, row, /, *, readonly=False, name='main')", open_blob);
}};

}  // namespace
}  // namespace skerry::py::sqlite
