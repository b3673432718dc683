#include "modules/pickle/format.hpp"

#include "eval/object/bytes/memory_view.hpp"

namespace skerry::py::pickle {
namespace {

Result<Value> view_of(Context& cx, PickleBuffer& self) {
    if (self.released) return raise<ValueError>(cx, "operation forbidden on released PickleBuffer object");
    return Value(self.view);
}

void define_buffer(TypeBuilder& type) {
    type.flags(Type::weakly_referenceable);
    type.constructor("(buffer, /)", [](Context& cx, Type& kind, Value source) -> New<> {
        Ref<PickleBuffer> made = TRY(make_as<PickleBuffer>(cx, kind));
        made->view = TRY(call(cx, type_for<MemoryView>, source));
        return made;
    });
    type.method("raw()", [](Context& cx, PickleBuffer& self) -> New<> {
        TRY(Buffer::of(cx, TRY(view_of(cx, self))));
        return call_method(cx, self.view, "cast"_name, "B"_name);
    });
    type.method("release()", [](Context&, PickleBuffer& self) {
        if (self.exports == 0) self.view.reset();
        self.released = true;
    });
    type.slots.get_buffer = [](Context& cx, Value value, BufferInfo& info) -> Status {
        auto& self = value.as<PickleBuffer>();
        TRY(type_for<MemoryView>.slots.get_buffer(cx, TRY(view_of(cx, self)), info));
        return ++self.exports, ok;
    };
    type.slots.release_buffer = [](Value value) {
        auto& self = value.as<PickleBuffer>();
        if (!self.view.empty()) type_for<MemoryView>.slots.release_buffer(self.view);
        if (--self.exports == 0 && self.released) self.view.reset();
    };
}

const BuiltinError<PickleError> error_type{"_pickle.PickleError"};
const BuiltinError<PicklingError> pickling_type{"_pickle.PicklingError", type_for<PickleError>};
const BuiltinError<UnpicklingError> unpickling_type{"_pickle.UnpicklingError", type_for<PickleError>};
const BuiltinType<PickleBuffer> buffer_type{"pickle.PickleBuffer", define_buffer};
const BuiltinModule pickle_module{"_pickle", [](ModuleBuilder& module) {
                                      module.add_types<PickleError, PicklingError, UnpicklingError, PickleBuffer>();
                                  }};

}  // namespace

Status translate_name(Context& cx, std::string_view names_table, std::string_view modules_table, Ref<>& module,
                      Ref<>& name) {
    const auto look_up = [&](std::string_view table, Value key) -> New<> {
        return call_method(cx, TRY(import_attribute(cx, "_compat_pickle", table)), "get"_name, key);
    };
    if (const Ref<> pair = TRY(look_up(names_table, TRY(tuple_of(cx, module, name)))); !pair.is_none()) {
        module = TRY(get_item(cx, pair, Value::small(0)));
        name = TRY(get_item(cx, pair, Value::small(1)));
    } else if (const Ref<> renamed = TRY(look_up(modules_table, module)); !renamed.is_none()) {
        module = renamed;
    }
    return is<Str>(module) && is<Str>(name) ? ok : raise<RuntimeError>(cx, "_compat_pickle must map to strings");
}

New<> find_dotted(Context& cx, Value start, Str& name, Ref<>* parent) {
    Ref<> found = start;
    for (Size begin = 0, end = 0; end <= name.length; ++end) {
        if (end < name.length && name[end] != '.') continue;
        const Ref<Str> part = TRY(substring(cx, name, std::exchange(begin, end + 1), end));
        if (part->equals("<locals>"))
            return raise<AttributeError>(cx, "Can't get local attribute {} on {}", Repr{name}, Repr{start});
        if (parent != nullptr) *parent = found;
        found = TRY(find_attribute(cx, found, *part));
        if (found.empty()) return raise<AttributeError>(cx, "Can't get attribute {} on {}", Repr{name}, Repr{start});
    }
    return found;
}

}  // namespace skerry::py::pickle
