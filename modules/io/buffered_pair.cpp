// io.BufferedRWPair: a BufferedReader and a BufferedWriter on separate streams, as one object.
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

struct Pair : Stream {
    void visit(Visitor& visit) {
        visit(reader);
        visit(writer);
    }

    Ref<> reader = none;
    Ref<> writer = none;
};

Status initialize(Context& cx, Pair& self, Value reader, Value writer, Value size) {
    self.reader = TRY(call(cx, type_for<BufferedReader>, reader, size));
    self.writer = TRY(call(cx, type_for<BufferedWriter>, writer, size));
    return ok;
}

template <Ref<> Pair::*side, NameLiteral name>
New<> ask_side(Context& cx, Pair& self, const Args& args) {
    const Ref<> method = TRY(get_attribute(cx, self.*side, operator""_name<name>()));
    return call_with(cx, method, args);
}

New<> is_terminal(Context& cx, Pair& self) {
    const Ref<> writer = self.writer;
    Ref<> answer = TRY(call_method(cx, writer, "isatty"_name));
    if (answer != false_value) return answer;
    const Ref<> reader = self.reader;
    return call_method(cx, reader, "isatty"_name);
}

New<> is_closed(Context& cx, Pair& self) { return get_attribute(cx, self.writer, "closed"_name); }

// The reader is closed even if closing the writer fails.
Status close_both(Context& cx, Pair& self) {
    const Ref<> writer = self.writer;
    const Ref<> reader = self.reader;
    const auto close_writer = [&] { return call_method(cx, writer, "close"_name); };
    const auto close_reader = [&] { return call_method(cx, reader, "close"_name); };
    return do_both(cx, close_writer, close_reader);
}

void define_pair(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<Pair>();
    type.method("__init__(reader, writer, buffer_size=8192, /)", initialize);
    type.method("read(*args)", ask_side<&Pair::reader, "read">);
    type.method("read1(*args)", ask_side<&Pair::reader, "read1">);
    type.method("readline(*args)", ask_side<&Pair::reader, "readline">);
    type.method("readinto(*args)", ask_side<&Pair::reader, "readinto">);
    type.method("readinto1(*args)", ask_side<&Pair::reader, "readinto1">);
    type.method("peek(*args)", ask_side<&Pair::reader, "peek">);
    type.method("readable(*args)", ask_side<&Pair::reader, "readable">);
    type.method("write(*args)", ask_side<&Pair::writer, "write">);
    type.method("flush(*args)", ask_side<&Pair::writer, "flush">);
    type.method("writable(*args)", ask_side<&Pair::writer, "writable">);
    type.method("isatty()", is_terminal);
    type.property("closed", is_closed);
    type.method("close()", close_both);
}

const BuiltinType<Pair> pair_type{"_io.BufferedRWPair", type_for<BufferedStream>, define_pair};
const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_type<Pair>(); }};

}  // namespace
}  // namespace skerry::py
