// `_pickle.Pickler`, `dump` and `dumps`.
#include "modules/pickle/writer.hpp"

namespace skerry::py::pickle {
namespace {

// An empty file is for `dumps`.
Status initialize(Context& cx, Pickler& self, Value file, Optional<int> wanted, bool fixes_imports,
                  Value buffer_callback) {
    const int version = wanted.value_or(default_protocol);
    if (version > highest_protocol) return raise<ValueError>(cx, "pickle protocol must be <= {}", highest_protocol);
    self.protocol = version < 0 ? highest_protocol : version;
    self.fixes_imports = fixes_imports;
    self.buffer_callback = buffer_callback.unless_none();
    if (!buffer_callback.is_none() && self.protocol < 5)
        return raise<ValueError>(cx, "buffer_callback needs protocol >= 5");
    if (!file.empty()) {
        self.write = TRY(find_attribute(cx, file, "write"_name));
        if (self.write.empty()) return raise<TypeError>(cx, "file must have a 'write' attribute");
    }
    self.memo.clear();
    return ok;
}

Status dump(Context& cx, Pickler& self, Value value) {
    if (self.write.empty())
        return raise<PicklingError>(cx, "Pickler.__init__() was not called by {}.__init__()", *self.type);
    WriterHooks hooks;
    hooks.persistent_id = TRY(find_attribute(cx, self, "persistent_id"_name));
    hooks.reducer_override = TRY(find_attribute(cx, self, "reducer_override"_name));
    hooks.dispatch_table = TRY(find_attribute(cx, self, "dispatch_table"_name));
    return Writer(cx, self, std::move(hooks)).dump(value);
}

New<> dump_once(Context& cx, Value value, Value file, Optional<int> version, bool fixes_imports,
                Value buffer_callback) {
    const Ref<Pickler> pickler = TRY(make<Pickler>(cx));
    TRY(initialize(cx, *pickler, file, version, fixes_imports, buffer_callback));
    Writer writer(cx, *pickler, {});
    TRY(writer.dump(value));
    if (file.empty()) return writer.take_output();
    return none;
}

New<> dump_to_bytes(Context& cx, Value value, Optional<int> version, bool fixes_imports, Value buffer_callback) {
    return dump_once(cx, value, {}, version, fixes_imports, buffer_callback);
}

Status set_fast(Context& cx, Pickler& self, Value on) {
    self.fast = TRY(is_true(cx, on.or_none()));
    return ok;
}

// `persistent_id` and `dispatch_table` are ordinary attributes, of the instance or of a subclass.
void define_pickler(TypeBuilder& type) {
    type.flags(Type::subclassable | Type::has_dict);
    type.blank_constructor<Pickler>();
    type.method("__init__(file, protocol=None, fix_imports=True, buffer_callback=None)", initialize);
    type.method("dump(obj, /)", dump);
    type.method("clear_memo()", [](Context&, Pickler& self) { self.memo.clear(); });
    type.property("memo", MemoProxy<Pickler>::get, MemoProxy<Pickler>::set);
    type.property(
        "fast", [](Context&, Pickler& self) { return self.fast; }, set_fast);
    type.property("bin", [](Context&, Pickler& self) { return self.protocol > 0; });
}

void define_module(ModuleBuilder& module) {
    module.add_type<Pickler>();
    module.function("dump(obj, file, protocol=None, *, fix_imports=True, buffer_callback=None)", dump_once);
    module.function("dumps(obj, protocol=None, *, fix_imports=True, buffer_callback=None)", dump_to_bytes);
}

const BuiltinType<Pickler> pickler_type{"_pickle.Pickler", define_pickler};
const BuiltinType<MemoProxy<Pickler>> memo_type{"_pickle.PicklerMemoProxy", MemoProxy<Pickler>::define};
const BuiltinModule pickle_module{"_pickle", define_module};

}  // namespace
}  // namespace skerry::py::pickle
