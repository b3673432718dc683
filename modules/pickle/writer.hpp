// Writing a pickle. Each object becomes the opcodes that rebuild it on the reader's stack.
#pragma once

#include <optional>

#include "modules/pickle/memos.hpp"
#include "modules/pickle/output.hpp"

namespace skerry::py::pickle {

struct Pickler : Object {
    void visit(Visitor& visit) {
        visit(write, buffer_callback);
        memo.visit(visit);
    }

    Ref<> write;  // empty for `dumps`, and until `__init__`
    Ref<> buffer_callback;
    WriterMemo memo;
    int protocol = default_protocol;
    bool fixes_imports = true;
    bool fast = false;
};

// The attributes by which a program steers a Pickler. Each may be empty.
struct WriterHooks {
    Ref<> persistent_id;
    Ref<> reducer_override;
    Ref<> dispatch_table;
};

// One call of `dump`. Any `save` may run Python code, so the caller holds the value that it passes.
class Writer {
public:
    Writer(Context& cx, Pickler& pickler, WriterHooks hooks)
        : cx_(cx), pickler_(pickler), protocol_(pickler.protocol), hooks_(std::move(hooks)), out_(cx, pickler.write) {}

    Status dump(Value value);
    New<Bytes> take_output() { return out_.take(); }

private:
    // The opcodes for contents whose length takes one, four and eight bytes.
    struct SizedOpcodes {
        std::optional<Opcode> one;
        std::optional<Opcode> four;
        Opcode eight;
    };

    // write_data.cpp: the built-in types that have opcodes of their own.
    Status save(Value value);
    Status save_item(Value value);
    Status save_itself(Value value);
    Status save_singleton(Value value);
    Status save_boxed(Value value);
    Status save_or_persist(Value value);
    Status put_index(Size index, Opcode text, Opcode one, Opcode four);
    Status remember(Value value);
    Result<bool> refer_if_written(Value value, Opcode drop, Size drops);
    Status save_bool(bool truth);
    Status save_small_int(Size number);
    Status save_long(Value value);
    Status save_float(double number);
    Status put_sized(std::string_view contents, SizedOpcodes opcodes);
    Status save_str(Str& text);
    Status save_escaped_str(Str& text);
    Status save_bytes(Value value, std::string_view contents);
    Status save_byte_array(Value value, std::string_view contents);
    Result<bool> goes_in_band(Value buffer);
    Status save_buffer(Value value);
    Status save_tuple(Tuple& items);
    Status put_empty(Opcode empty, Opcode from_mark);
    Status save_dict(Dict& table);
    Status save_list(List& items);
    Status save_batches(Value iterator, Opcode one, Opcode many);
    Status save_batch_item(Value item, Opcode opcode);
    Status save_set(Value value);

    // write_objects.cpp: everything else, which is rebuilt by a call or found by its name.
    Status save_object(Value value);
    New<> registered_reducer(Type& type);
    New<> reduction_of(Value value);
    Status save_state(Value value, Value state, Value setter);
    Status save_call(Value function, Value arguments, Value value);
    Status save_new(Tuple& arguments, Value value);
    Status save_new_with_keywords(Tuple& parts);
    Status save_global(Value value, Ref<> name);
    Status save_nested_global(Value holder, Value module, Value module_name, Str& dotted);
    Status save_text_global(Ref<> module_name, Ref<> name);
    Result<bool> save_extension(Value module_name, Value name);

    Context& cx_;
    Pickler& pickler_;
    const int protocol_;
    WriterHooks hooks_;  // with no dispatch table, that of `copyreg` is put here when it is first needed
    Output out_;
};

}  // namespace skerry::py::pickle
