// What the pickler and the unpickler share: the opcodes, the errors, and the names of Python 2.
#pragma once

#include "eval/object/prelude.hpp"

namespace skerry::py::pickle {

struct PickleError;
struct PicklingError;
struct UnpicklingError;

inline constexpr int highest_protocol = 5;
inline constexpr int default_protocol = 4;

// The numbers in a pickle are little-endian and are copied as they lie in memory. Only a float is big-endian.
// clang-format off
enum Opcode : std::uint8_t {
    mark = '(', stop = '.', pop = '0', pop_mark = '1', dup = '2', text_float = 'F', text_int = 'I', int4 = 'J',
    int1 = 'K', text_long = 'L', int2 = 'M', none_value = 'N', text_persistent = 'P', persistent = 'Q', reduce = 'R',
    text_string = 'S', string4 = 'T', string1 = 'U', text_unicode = 'V', unicode4 = 'X', append = 'a', build = 'b',
    global = 'c', dict = 'd', empty_dict = '}', appends = 'e', text_get = 'g', get1 = 'h', instance = 'i', get4 = 'j',
    list = 'l', empty_list = ']', object = 'o', text_put = 'p', put1 = 'q', put4 = 'r', set_item = 's', tuple = 't',
    tuple0 = ')', set_items = 'u', float8 = 'G', bytes4 = 'B', bytes1 = 'C',
    protocol = 0x80, new_object, extension1, extension2, extension4, tuple1, tuple2, tuple3, new_true, new_false, long1,
    long4, unicode1, unicode8, bytes8, empty_set, add_items, frozen_set, new_object_ex, stack_global, memoize, frame,
    byte_array8, next_buffer, read_only_buffer,
};
// clang-format on

// Holds another object's buffer, to be pickled out of band.
struct PickleBuffer : Object {
    void visit(Visitor& visit) { visit(view); }

    Ref<> view;  // a memoryview; empty once it is released and nothing is exported
    Size exports = 0;
    bool released = false;
};

// What `table.get(key)` gives, for a table that a module of the library keeps.
New<> look_up_in(Context& cx, std::string_view module, std::string_view table, Value key);
// Changes a module and a name by two tables of `_compat_pickle`.
Status translate_name(Context& cx, std::string_view names_table, std::string_view modules_table, Ref<>& module,
                      Ref<>& name);
// Imports by absolute name, and gives the module itself.
New<> import_named(Context& cx, Str& name);
bool has_dot(const Str& name);
// Follows a name that may have dots. `parent` receives what held the last part.
New<> find_dotted(Context& cx, Value start, Str& name, Ref<>* parent = nullptr);

}  // namespace skerry::py::pickle
