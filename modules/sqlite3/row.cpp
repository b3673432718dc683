// Row: a tuple whose items can also be found by the names of their columns.
#include <strings.h>

#include "modules/sqlite3/objects.hpp"

namespace skerry::py::sqlite {
namespace {

Str& column_name(const Row& self, Size column) { return (*self.description)[column].as<Tuple>()[0].as<Str>(); }

// As in SQL, case is ignored only in ASCII.
bool names_match(const Str& left, const Str& right) {
    if (left.equals(right)) return true;
    if (!left.ascii || !right.ascii || left.length != right.length) return false;
    return strncasecmp(left.latin1().data(), right.latin1().data(), left.length) == 0;
}

New<> get(Context& cx, Row& self, Value key) {
    if (is<Str>(key)) {
        const Size count = smaller(self.description->size, self.values->size);
        for (Size column = 0; column < count; ++column) {
            if (names_match(key.as<Str>(), column_name(self, column))) return (*self.values)[column];
        }
        return raise<IndexError>(cx, "No item with that key");
    }
    if (has_index(key) || is<Slice>(key)) return get_item(cx, self.values, key);
    return raise<IndexError>(cx, "Index must be int or string");
}

New<List> keys(Context& cx, Row& self) {
    Ref<List> names = TRY(make<List>(cx));
    for (Size column = 0; column < self.description->size; ++column) TRY(names->append(cx, column_name(self, column)));
    return names;
}

Result<std::int64_t> hash(Context& cx, Row& self) {
    const std::int64_t of_names = TRY(hash_of(cx, self.description));
    const std::int64_t of_values = TRY(hash_of(cx, self.values));
    return valid_hash(of_names ^ of_values);
}

New<> compare_rows(Context& cx, Row& self, Value other, CompareOp op) {
    const Row* const row = cast<Row>(other);
    if (row == nullptr || !is_equality(op)) return not_implemented;
    const bool have_same_names = TRY(same_or_equal(cx, self.description, row->description));
    if (!have_same_names) return equality_answer(op, false);
    return compare(cx, self.values, row->values, op);
}

Size length(Context& /*cx*/, Row& self) { return self.values->size; }
New<> iterate_row(Context& cx, Row& self) { return iterate(cx, self.values); }

void define_row(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.doc("A row whose values can be found by position or by the name of their column.");
    type.constructor("(cursor, data, /)", make_row);
    type.method("keys()", keys);
    type.slots.length = slot<length>;
    type.slots.get_item = slot<get>;
    type.slots.iterate = slot<iterate_row>;
    type.slots.hash = slot<hash>;
    type.slots.compare = slot<compare_rows>;
}

const BuiltinType<Row> row_type{"sqlite3.Row", define_row};

}  // namespace

New<Row> make_row(Context& cx, Type& type, Cursor& cursor, Tuple& values) {
    Ref<Row> row = TRY(make_as<Row>(cx, type));
    row->values = values;
    row->description = cursor.description.empty() ? empty_tuple() : *cursor.description;
    return row;
}

}  // namespace skerry::py::sqlite
