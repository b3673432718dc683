#include "modules/pickle/format.hpp"

#include "eval/object/bytes/lease.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/vm/loading/import.hpp"

namespace skerry::py::pickle {
namespace {

Result<Value> view_of(Context& cx, PickleBuffer& self) {
    if (self.released) return raise<ValueError>(cx, "operation forbidden on released PickleBuffer object");
    return Value(self.view);
}

New<> new_buffer(Context& cx, Type& kind, Value source) {
    Ref<PickleBuffer> made = TRY(make_as<PickleBuffer>(cx, kind));
    const Ref<> lasting = TRY(outlast_lease(cx, source));
    made->view = TRY(call(cx, type_for<MemoryView>, lasting));
    return made;
}

New<> raw_view(Context& cx, PickleBuffer& self) {
    const Value view = TRY(view_of(cx, self));
    TRY(Buffer::of(cx, view));  // refuses one that is not contiguous
    return call_method(cx, self.view, "cast"_name, "B"_name);
}

New<> exporter_of(Context& cx, PickleBuffer& self) {
    if (self.view.empty()) return none;
    const RecursionGuard guard(cx);
    TRY(guard.check());
    return get_attribute(cx, self.view, "obj"_name);
}

void release(Context& /*cx*/, PickleBuffer& self) {
    if (self.exports == 0) self.view.reset();
    self.released = true;
}

Status begin_export(Context& cx, Value value, BufferInfo& info) {
    auto& self = value.as<PickleBuffer>();
    const Value view = TRY(view_of(cx, self));
    TRY(type_for<MemoryView>.slots.get_buffer(cx, view, info));
    ++self.exports;
    return ok;
}

void end_export(Value value) {
    auto& self = value.as<PickleBuffer>();
    if (!self.view.empty()) type_for<MemoryView>.slots.release_buffer(self.view);
    --self.exports;
    if (self.exports == 0 && self.released) self.view.reset();
}

void define_buffer(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable);
    type.constructor("(buffer, /)", new_buffer);
    type.method("raw()", raw_view);
    type.method("release()", release);
    type.property("_exporter", exporter_of);
    type.slots.get_buffer = begin_export;
    type.slots.release_buffer = end_export;
}

void define_module(ModuleBuilder& module) {
    module.add_types<PickleError, PicklingError, UnpicklingError, PickleBuffer>();
}

const BuiltinError<PickleError> error_type{"_pickle.PickleError"};
const BuiltinError<PicklingError> pickling_type{"_pickle.PicklingError", type_for<PickleError>};
const BuiltinError<UnpicklingError> unpickling_type{"_pickle.UnpicklingError", type_for<PickleError>};
const BuiltinType<PickleBuffer> buffer_type{"pickle.PickleBuffer", define_buffer};
const BuiltinModule pickle_module{"_pickle", define_module};

}  // namespace

New<> look_up_in(Context& cx, std::string_view module, std::string_view table, Value key) {
    const Ref<> mapping = TRY(import_attribute(cx, module, table));
    return call_method(cx, mapping, "get"_name, key);
}

Status translate_name(Context& cx, std::string_view names_table, std::string_view modules_table, Ref<>& module,
                      Ref<>& name) {
    const Ref<> key = TRY(tuple_of(cx, module, name));
    const Ref<> pair = TRY(look_up_in(cx, "_compat_pickle", names_table, key));
    if (!pair.is_none()) {
        module = TRY(get_item(cx, pair, Value::small(0)));
        name = TRY(get_item(cx, pair, Value::small(1)));
    } else {
        const Ref<> renamed = TRY(look_up_in(cx, "_compat_pickle", modules_table, module));
        if (!renamed.is_none()) module = renamed;
    }
    if (!is<Str>(module) || !is<Str>(name)) return raise<RuntimeError>(cx, "_compat_pickle must map to strings");
    return ok;
}

New<> import_named(Context& cx, Str& name) {
    if (is_exactly<Str>(name)) return import_module(cx, name);
    return import_module(cx, lossless_utf8(name));
}

bool has_dot(const Str& name) {
    for (Size index = 0; index < name.length; ++index) {
        if (name[index] == '.') return true;
    }
    return false;
}

New<> find_dotted(Context& cx, Value start, Str& name, Ref<>* parent) {
    Ref<> found = start;
    Size begin = 0;
    for (Size end = 0; end <= name.length; ++end) {
        if (end < name.length && name[end] != '.') continue;
        const Ref<Str> part = TRY(substring(cx, name, begin, end));
        begin = end + 1;
        if (part->equals("<locals>"))
            return raise<AttributeError>(cx, "Can't get local attribute {} on {}", Repr{name}, Repr{start});
        if (parent != nullptr) *parent = found;
        found = TRY(find_attribute(cx, found, *part));
        if (found.empty()) return raise<AttributeError>(cx, "Can't get attribute {} on {}", Repr{name}, Repr{start});
    }
    return found;
}

}  // namespace skerry::py::pickle
