#include "eval/object/byte_array.hpp"
#include "eval/object/class.hpp"
#include "eval/object/codecs.hpp"
#include "eval/object/descriptors.hpp"
#include "eval/object/int/boxed_int.hpp"
#include "eval/object/set.hpp"
#include "eval/vm/frame.hpp"
#include "eval/vm/import.hpp"
#include "interp/clock.hpp"
#include "interp/shared_buffer.hpp"
#include "interp/worker.hpp"
#include "modules/csp/wire.hpp"

namespace skerry::py {
namespace {

using namespace wire;

// A level of Python data may take three of these.
constexpr int deepest = 3200;

// The module that can be imported under this name, or null.
Module* importable(Context& cx, Value name) {
    return is<Str>(name) && !name.as<Str>().equals("__main__") ? cast<Module>(loaded_module(cx, name.as<Str>()))
                                                               : nullptr;
}

Status gather_global_names(Context& cx, Code& code, Dict& globals, Dict& all_names) {
    TRY(code.load_tables(cx));
    for (Size index = 0; index < code.names->size; ++index)
        TRY((code.block->names[index].is_global ? globals : all_names).set(cx, (*code.names)[index], none));
    for (const Value constant : code.constants->values()) {
        if (is<Code>(constant)) TRY(gather_global_names(cx, constant.as<Code>(), globals, all_names));
    }
    return ok;
}

class Encoder {
public:
    // `dependencies` is given when a class's definition is being made.
    Encoder(Context& cx, channels::Parcel& parcel, Audience audience, List* dependencies = nullptr)
        : cx_(cx), parcel_(parcel), audience_(audience), dependencies_(dependencies) {}

    Status value(Value item) {
        if (!item.is_object()) {
            parcel_.bytes += static_cast<char>(immediate);
            number(item.bits());
            return ok;
        }
        if (const Str* text = cast<Str>(item); text != nullptr && text->interned && text->ascii && text->length < 256) {
            ((parcel_.bytes += static_cast<char>(short_name)) += static_cast<char>(text->length)) += text->latin1();
            return ok;
        }
        if (item.object().count > 1 && !numbers_.empty()) {
            if (const Size known = number_of(item); known >= 0) {
                parcel_.bytes += static_cast<char>(repeat);
                number(known);
                return ok;
            }
        }
        if (depth_ >= deepest || cx_.stack_is_low())
            return RecursionGuard::raise_too_deep(cx_, " while encoding a message");
        ++depth_;
        const bool shared = item.object().count > 1;
        const Status status = object(Ref<>(item), shared);
        --depth_;
        return status;
    }

    // Of the culprit, once encoding has failed.
    std::string path;
    std::string culprit;
    bool path_is_whole = false;

private:
    static constexpr Size few = 12;

    void number(std::uint64_t bits) { parcel_.bytes.append(reinterpret_cast<const char*>(&bits), sizeof bits); }
    void raw(const void* data, Size size) { parcel_.bytes.append(static_cast<const char*>(data), size); }
    void attach(std::shared_ptr<void> thing) {
        number(parcel_.attachments.size());
        parcel_.attachments.push_back(std::move(thing));
    }
    void attach_buffer(void* data) {
        interp::SharedBuffer::holding(data).retain();
        parcel_.shared_size += interp::SharedBuffer::holding(data).size();
        attach({&interp::SharedBuffer::holding(data), [](interp::SharedBuffer* buffer) { buffer->release(); }});
    }
    void identity(const Registry::Entry& entry) { raw(&entry.identity, sizeof entry.identity); }

    Size number_of(Value item) {
        for (Size index = 0; index < smaller(numbers_.size(), few); ++index) {
            if (numbers_[index] == item) return index;
        }
        const auto found = later_numbers_.find(item.bits());
        return found == later_numbers_.end() ? -1 : found->second;
    }

    // Only an object with several references can be met again.
    Status start(Tag tag, Value item, bool shared) {
        parcel_.bytes += static_cast<char>(tag | (shared ? remembered : 0));
        if (shared && numbers_.size() >= few) later_numbers_[item.bits()] = numbers_.size();
        return shared ? numbers_.push(cx_, item) : ok;
    }

    // Encodes a part, and if that fails says where it was.
    template <class Describe>
    Status part(Value item, Describe describe) {
        if (!value(item).failed()) return ok;
        if (!culprit.empty() && !path_is_whole) path.insert(0, describe());
        return Raised{};
    }
    Status attribute(const Str& name, Value item) {
        return part(item, [&] { return "." + lossless_utf8(name); });
    }
    std::string shown(Value key) {
        const ErrorAside aside(cx_);
        New<Str> text = to_repr(cx_, key);
        return text.failed() ? "?" : lossless_utf8(*text.take());
    }

    // Python code may change a container meanwhile, so the count is written last.
    template <class Next>
    Status counted(Next next) {
        const std::size_t place = parcel_.bytes.size();
        number(0);
        Size count = 0;
        while (TRY(next(count))) ++count;
        std::memcpy(parcel_.bytes.data() + place, &count, sizeof count);
        return ok;
    }

    template <class Sequence>
    Status items(const Sequence& sequence) {
        return counted([&](Size index) -> Result<bool> {
            if (index >= sequence.size()) return false;
            TRY(part(sequence[index], [&] { return "[" + std::to_string(index) + "]"; }));
            return true;
        });
    }

    Status entries(const Dict& source, bool as_attributes) {
        Size position = 0;
        return counted([&](Size) -> Result<bool> {
            const Dict::Entry* entry = source.next(position);
            if (entry == nullptr) return false;
            const Ref<> key = entry->key, kept = key.is_object() && !is_exactly<Str>(key) ? entry->value : Value();
            const Value item = entry->value;
            TRY(part(key, [] { return " (a key)"; }));
            TRY(as_attributes && is<Str>(key) ? attribute(key.as<Str>(), item)
                                              : part(item, [&] { return "[" + shown(key) + "]"; }));
            return true;
        });
    }

    Status object(Value item, bool shared) {
        const Type* const type = item.object().type;
        if (type == &type_for<Str>) {
            const auto& text = item.as<Str>();
            TRY(start(text.shared ? shared_str : str, item, shared));
            if (text.shared) attach_buffer(text.data);
            number(text.length << 8 | text.width << 1 | (text.ascii ? 1 : 0));
            if (!text.shared) raw(text.data, text.length * text.width);
        } else if (item.object().immortal()) {
            TRY(start(builtin, item, false));
            attach({std::shared_ptr<void>(), &item.object()});
        } else if (type == &type_for<Tuple> || type == &type_for<List>) {
            TRY(start(type == &type_for<Tuple> ? tuple : list, item, shared));
            return type == &type_for<Tuple> ? items(item.as<Tuple>().values()) : items(item.as<List>().items);
        } else if (type == &type_for<Dict>) {
            TRY(start(dict, item, shared));
            return entries(item.as<Dict>(), false);
        } else if (type == &type_for<Bytes> || type == &type_for<ByteArray>) {
            const bool in_buffer = type == &type_for<Bytes> && item.as<Bytes>().shared;
            const std::string_view contents =
                type == &type_for<Bytes> ? item.as<Bytes>().view() : item.as<ByteArray>().view();
            TRY(start(in_buffer ? shared_bytes : type == &type_for<Bytes> ? bytes : byte_array, item, shared));
            if (in_buffer) attach_buffer(item.as<Bytes>().data);
            number(contents.size());
            if (!in_buffer) parcel_.bytes += contents;
        } else if (type == &type_for<Int>) {
            TRY(start(big_int, item, shared));
            number(item.as<BoxedInt>().signed_size);
            raw(item.as<BoxedInt>().limbs(), item.as<BoxedInt>().size() * 8);
        } else if (type == &type_for<Float>) {
            TRY(start(nan, item, shared));
            raw(&item.as<BoxedFloat>().value, sizeof(double));
        } else if (type == &type_for<Set> || type == &type_for<FrozenSet>) {
            TRY(start(type == &type_for<Set> ? set : frozen_set, item, shared));
            return items(TRY(to_list(cx_, item))->items);
        } else if (type == &type_for<ChannelObject>) {
            TRY(start(channel, item, shared));
            attach(item.as<ChannelObject>().channel);
        } else {
            return program_object(item);
        }
        return ok;
    }

    Status program_object(Value item) {
        if (is_exactly<Object>(item)) {
            if (TRY(as_global_of_module(item))) return ok;
            TRY(start(marker, item, true));
            identity(registry().entry_for(cx_, item));
            return ok;
        }
        if (is<Module>(item)) {
            const Value name = item.as<Module>().dict().get_name("__name__"_name);
            if (!is<Str>(name) || loaded_module(cx_, name.as<Str>()) != item || name.as<Str>().equals("__main__"))
                return refuse(item);
            TRY(start(module, item, true));
            return value(name);
        }
        if (is<Code>(item)) return code_object(item.as<Code>());
        if (is<Cell>(item)) {
            TRY(start(cell, item, true));
            return value(Ref<>(item.as<Cell>().value));
        }
        if (is<Function>(item))
            return TRY(as_importable(item, item.as<Function>().module, *item.as<Function>().qualified_name))
                       ? ok
                       : function_by_value(item.as<Function>());
        if (is<Type>(item))
            return TRY(as_importable(item, TRY(module_name_of(cx_, item.as<Type>())),
                                     qualified_name_of(item.as<Type>())))
                       ? ok
                       : class_by_value(item.as<Type>());
        return TRY(as_global_of_module(item)) ? ok : instance_of_class(item);
    }

    Raised refuse(Value item) {
        culprit = "a '" + lossless_utf8(type_name(item)) + "' object";
        return raise_with(cx_, type_for<NotShareableError>);
    }
    Registry& registry() { return cx_.interpreter.state<Registry>(); }

    Result<bool> named(Value item, Value module_name, Value name) {
        TRY(start(by_name, item, true));
        TRY(value(module_name));
        TRY(value(name));
        return true;
    }

    Result<bool> as_importable(Value item, Value module_name, Str& qualified_name) {
        Ref<> found = importable(cx_, module_name);
        if (found.empty()) return false;
        for (const Ref<> parts = TRY(call_method(cx_, qualified_name, "split"_name, "."_name));
             const Value name : parts.as<List>().items) {
            if (!found.empty()) found = TRY(find_attribute(cx_, found, name.as<Str>()));
        }
        return found == item && TRY(named(item, module_name, qualified_name));
    }

    // A marker such as dataclasses.MISSING. Each type's module is searched once for a message.
    Result<bool> as_global_of_module(Value item) {
        const Type& type = type_of(item);
        const Value module_name = type.has(Type::is_class) ? type.dict->get_name("__module__"_name) : Value();
        Module* home = without_globals_ == &type ? nullptr : importable(cx_, module_name);
        if (home == nullptr) return false;
        without_globals_ = &type;
        for (Size position = 0; const Dict::Entry* entry = home->dict().next(position);) {
            if (&type_of(entry->value) == &type) without_globals_ = nullptr;
            if (entry->value == item) return named(item, module_name, entry->key);
        }
        return false;
    }

    Status code_object(Code& source) {
        TRY(start(code, source, true));
        attach(std::const_pointer_cast<compile::CodeBlock>(source.block));
        number(std::uint64_t{source.flags} << 1 | (source.in_library ? 1 : 0));
        return value(source.filename);
    }

    // So that `xml.etree.ElementTree` works where only `xml` is a global.
    Status list_submodules(Value package, const Dict& names, List& found, int depth) {
        const Value own_name =
            is<Module>(package) && depth < 8 ? package.as<Module>().dict().get_name("__name__"_name) : Value();
        for (Size position = 0; const Dict::Entry* entry = is<Str>(own_name) ? names.next(position) : nullptr;) {
            const Value inner = package.as<Module>().dict().get_name(entry->key.as<Str>());
            if (!is<Module>(inner) ||
                loaded_module(cx_, *TRY(format_str(cx_, "{}.{}", own_name.as<Str>(), entry->key.as<Str>()))) != inner)
                continue;
            TRY(found.append(cx_, inner));
            TRY(list_submodules(inner, names, found, depth + 1));
        }
        return ok;
    }

    Status depend_on(Value holder, Value name, Value state) {
        for (const Value each : {holder, name, state.or_none()})
            TRY(dependencies_ != nullptr ? dependencies_->append(cx_, each) : ok);
        return ok;
    }

    // When the name came to have this value, as far as anyone has seen.
    New<> binding_time(Registry::Entry& names, Value name, Value current) {
        if (names.bindings.empty()) names.bindings = TRY(make<Dict>(cx_));
        const Value known = names.bindings->get_name(name.as<Str>());
        if (!known.empty() && known.as<Tuple>()[0] == current) return known.as<Tuple>()[1];
        Ref<> time = TRY(make_int(cx_, interp::now()));
        TRY(names.bindings->set(cx_, name, TRY(tuple_of(cx_, current, time, true_value))));
        return time;
    }

    Status function_by_value(Function& source) {
        const Ref<Dict> globals = source.globals, wanted = TRY(make<Dict>(cx_)), other_names = TRY(make<Dict>(cx_));
        const Value globals_name = globals->get_name("__name__"_name);
        Module* home = importable(cx_, globals_name);
        if (home != nullptr && &home->dict() != globals.get()) home = nullptr;
        TRY(start(function, source, true));
        TRY(value(source.code));
        TRY(value(home));
        if (home == nullptr) {
            identity(registry().entry_for(cx_, globals));
            TRY(value(is<Str>(globals_name) ? globals_name : none));
            TRY(gather_global_names(cx_, *source.code, *wanted, *other_names));
        }
        const auto encode_parts = [&]() -> Status {
            const Ref<List> submodules = TRY(make<List>(cx_));
            for (Size index = 0; index < source.code->block->free_count; ++index) {
                TRY(list_submodules((*source.closure)[index].as<Cell>().value, *other_names, *submodules, 0));
                TRY(part((*source.closure)[index], [&] {
                    return " -> variable '" +
                           source.code->block->variables[source.code->variable_count - source.closure->size + index]
                               .name +
                           "'";
                }));
            }
            for (const Ref<>& field : {Ref<>(source.name), Ref<>(source.qualified_name), source.module, source.doc})
                TRY(value(field));
            TRY(attribute("__defaults__"_name, Ref<>(source.defaults)));
            TRY(attribute("__kwdefaults__"_name, Ref<>(source.keyword_defaults)));
            TRY(attribute("__annotations__"_name, Ref<>(source.annotations)));
            TRY(entries(*TRY(copy_own_attributes(cx_, source)), true));
            for (Size position = 0; const Dict::Entry* entry = wanted->next(position);) {
                const Ref<> current = globals->get_name(entry->key.as<Str>());
                TRY(depend_on(globals, entry->key, current));
                if (current.empty() || entry->key == "__builtins__"_name) continue;
                TRY(value(entry->key));
                TRY(value(TRY(binding_time(registry().entry_for(cx_, globals), entry->key, current))));
                TRY(part(current, [&] { return " -> global " + shown(entry->key); }));
                TRY(list_submodules(current, *other_names, *submodules, 0));
            }
            TRY(value({}));
            return value(submodules);
        };
        if (!encode_parts().failed()) return ok;
        if (!std::exchange(path_is_whole, true)) path.insert(0, lossless_utf8(*source.qualified_name));
        return Raised{};
    }

    static bool is_current(const Registry::Entry& entry) {
        if (entry.definition == nullptr) return false;
        const Values all = entry.dependencies->items.values();
        for (Size index = 0; index < all.size(); index += 3) {
            const Value now = is<Type>(all[index])
                                  ? Value::small(static_cast<Size>(all[index].as<Type>().version >> 16))
                                  : all[index].as<Dict>().get_name(all[index + 1].as<Str>()).or_none();
            if (now != all[index + 2]) return false;
        }
        return true;
    }

    Status class_by_value(Type& type) {
        Registry::Entry& entry = registry().entry_for(cx_, type);
        if (dependencies_ != nullptr || audience_ == Audience::new_interpreter) return whole(type, entry);
        if (!is_current(entry)) {
            const auto made = std::make_shared<Definition>();
            const Ref<List> dependencies = TRY(make<List>(cx_));
            Encoder inner(cx_, made->parcel, audience_, dependencies.get());
            const Status status = inner.value(type);
            path = inner.path;
            culprit = inner.culprit;
            path_is_whole = inner.path_is_whole;
            TRY(status);
            made->made_at = interp::now();
            entry.definition = made;
            entry.dependencies = dependencies;
        }
        TRY(start(definition, type, true));
        identity(entry);
        attach(entry.definition);
        return ok;
    }

    Status whole(Type& type, const Registry::Entry& entry) {
        // The bases come first, and may lead back here through the globals of their methods.
        TRY(start(after_others, {}, false));
        TRY(value(Ref<>(type.type)));
        for (const Value base : type.bases->values()) TRY(value(Ref<>(base)));
        TRY(value({}));
        if (number_of(type) >= 0) return value(Ref<>(type));
        const Ref<Dict> skeleton = TRY(make<Dict>(cx_)), contents = TRY(make<Dict>(cx_));
        TRY(skeleton->set(cx_, "__qualname__"_name, qualified_name_of(type)));
        for (Size position = 0; const Dict::Entry* each = type.dict->next(position);) {
            const Value item = each->value;
            if ((is<Member>(item) && item.as<Member>().owner == type) || is<NativeProperty>(item) ||
                !is<Str>(each->key))
                continue;

            const bool shapes_it = each->key == "__slots__"_name || each->key == "__module__"_name;
            TRY((shapes_it ? skeleton : contents)->set(cx_, Ref<>(each->key), item));
        }
        TRY(depend_on(type, none, Value::small(static_cast<Size>(type.version >> 16))));
        TRY(start(whole_class, type, true));
        identity(entry);
        for (const Value each : {Value(type.type), Value(type.name), Value(type.bases), Value(skeleton)})
            TRY(value(each));
        const Type* const outer = std::exchange(unfinished_, &type);
        const Status status = entries(*contents, true);
        unfinished_ = outer;
        if (status.failed() && !std::exchange(path_is_whole, true)) path.insert(0, lossless_utf8(*type.name));
        return status;
    }

    Status members_and_attributes(Object& source) {
        for (Size index = 0; index < source.type->member_count; ++index) {
            TRY(part(Ref<>(member_of(source, index)), [&] {
                for (const Value owner : source.type->mro->values()) {
                    for (Size position = 0; const Dict::Entry* entry = owner.as<Type>().dict->next(position);) {
                        if (is<Member>(entry->value) && entry->value.as<Member>().index == index)
                            return "." + lossless_utf8(*entry->value.as<Member>().name);
                    }
                }
                return std::string();
            }));
        }
        return source.type->has(Type::has_dict) ? entries(*TRY(copy_own_attributes(cx_, source)), true) : ok;
    }

    Status exception_object(BaseException& error) {
        TRY(start(exception, error, true));
        TRY(value(error.type));
        number(layout_of(*error.type));
        const Size count = exception_field_count(*error.type);
        for (Size index = 0; index < count; ++index) {
            const bool is_bystander = is<AttributeError>(error) &&
                                      &exception_field(error, index) == &Value(error).as<AttributeError>().object;
            TRY(attribute(index == 1   ? "__context__"_name
                          : index == 2 ? "__cause__"_name
                                       : "args"_name,
                          is_bystander ? Ref<>() : exception_field(error, index)));
        }
        const std::size_t plain = sizeof(BaseException) + (count - 3) * sizeof(Value);
        raw(reinterpret_cast<char*>(&error) + plain, static_cast<Size>(error.type->instance_size - plain));
        number(error.suppress_context ? 1 : 0);
        TRY(traceback(error));
        return members_and_attributes(error);
    }

    Status traceback(const BaseException& error) {
        for (const Traceback* entry = cast<Traceback>(error.traceback); entry != nullptr; entry = entry->next.get()) {
            Code& where = *entry->frame->frame->code;
            TRY(value(Ref<>(where)));
            number(larger(smaller(entry->last_instruction / 2, static_cast<Size>(where.block->sites.size()) - 1), 0));
            number(entry->line);
        }
        return value({});
    }

    static bool may_hold(const Type& type, Value item) {
        if (!type.has(Type::is_class) || item.object().count <= 2) return false;
        for (Size position = 0; const Dict::Entry* entry = type.dict->next(position);) {
            if (entry->value == item) return true;
        }
        return !is_exactly<Type>(type);
    }

    bool inherits(const Type& type, Str& name) { return type.lookup(cx_, name) == type.native->lookup(cx_, name); }

    // For the descriptors that classes hold, which pickle refuses.
    New<> reduce_builtin(Value item) {
        const auto call_of = [&](Value callable, auto... arguments) {
            return pack(cx_, callable, tuple_of(cx_, Value(arguments).or_none()...));
        };
        if (is_exactly<BoundMethod>(item))
            return call_of(type_of(item), item.as<BoundMethod>().function, item.as<BoundMethod>().self);
        if (is_exactly<StaticMethod>(item) || is_exactly<ClassMethod>(item))
            return call_of(type_of(item), item.as<StaticMethod>().callable);
        if (const Tuple* members = union_members(item))
            return call_of(TRY(import_attribute(cx_, "_functools", "reduce")),
                           TRY(import_attribute(cx_, "_operator", "or_")), members);
        if (is_exactly<Property>(item))
            return call_of(type_of(item), item.as<Property>().getter, item.as<Property>().setter,
                           item.as<Property>().deleter, item.as<Property>().doc);
        if (type_of(item).name == &"mappingproxy"_name && type_of(item).immortal())
            return call_of(type_of(item), TRY(call(cx_, type_for<Dict>, item)));
        if (type_of(item).name == &"complex"_name && type_of(item).immortal())
            return pack(cx_, type_of(item), call_method(cx_, item, "__getnewargs__"_name));
        return Value();
    }

    Status instance_of_class(Value item) {
        Type& type = type_of(item);
        const Module* copyreg = cast<Module>(loaded_module(cx_, "copyreg"_name));
        Dict* table = copyreg != nullptr
                          ? cast<Dict>(const_cast<Module*>(copyreg)->dict().get_name("dispatch_table"_name))
                          : nullptr;
        const Ref<> reducer = table != nullptr ? TRY(table->get(cx_, type)) : Ref<>();
        const bool is_usual =
            reducer.empty() && inherits(type, "__reduce_ex__"_name) && inherits(type, "__reduce__"_name);
        if (is_usual && is<BaseException>(item)) return exception_object(item.as<BaseException>());

        bool is_plain = is_usual;
        for (Str* hook :
             {&"__getstate__"_name, &"__setstate__"_name, &"__getnewargs__"_name, &"__getnewargs_ex__"_name})
            is_plain = is_plain && inherits(type, *hook);
        const bool has_value = type.family == Family::integer || type.family == Family::real ||
                               type.family == Family::str || type.family == Family::bytes ||
                               type.native == &type_for<Tuple>;
        // A class that is still being encoded cannot yet rebuild its own instances, as an enum would its members.
        if (type.has(Type::is_class) && (is_plain || &type == unfinished_) &&
            (type.native == &type_for<Object> || has_value)) {
            TRY(start(instance, item, true));
            TRY(value(type));
            number(layout_of(type));
            TRY(value(has_value ? TRY(call(cx_, type.native->lookup(cx_, "__getnewargs__"_name), item)) : Ref<>()));
            return members_and_attributes(item.object());
        }
        // The class may hold this very instance, as an enum does, and then brings it along.
        if (may_hold(type, item) && number_of(type) < 0) {
            TRY(start(after_others, {}, false));
            TRY(value(Ref<>(type)));
            TRY(value({}));
            return value(item);
        }
        Ref<> recipe = TRY(reduce_builtin(item));
        if (recipe.empty()) {
            New<> reduced_now = reducer.empty() ? call_method(cx_, item, "__reduce_ex__"_name, Value::small(4))
                                                : call(cx_, reducer, item);
            if (reduced_now.failed() && catch_error<TypeError>(cx_)) return refuse(item);
            recipe = TRY(reduced_now);
        }
        if (is<Str>(recipe))
            return TRY(as_importable(item, TRY(find_attribute(cx_, item, "__module__"_name)), recipe.as<Str>()))
                       ? ok
                       : refuse(item);
        return by_recipe(item, recipe);
    }

    Status by_recipe(Value item, Value recipe) {
        const Tuple* steps = cast<Tuple>(recipe);
        if (steps == nullptr || steps->size < 2 || steps->size > 6 || !is<Tuple>((*steps)[1]))
            return raise<TypeError>(cx_, "{}.__reduce__ must return a string or a tuple of 2 to 6 items",
                                    type_name(item));
        const auto step = [&](Size index) { return index < steps->size ? (*steps)[index].unless_none() : Value(); };
        TRY(start(reduced, item, true));
        TRY(value(step(0)));
        TRY(part(step(1), [] { return ".__reduce__()[1]"; }));
        for (const Size index : {3, 4})
            TRY(value(step(index).empty() ? Ref<>() : Ref<>(TRY(to_list(cx_, step(index))))));
        number(is_exactly<Dict>(step(2)) ? 1 : 0);
        TRY(is_exactly<Dict>(step(2)) ? entries(step(2).as<Dict>(), true)
                                      : part(step(2), [] { return ".__getstate__()"; }));
        TRY(value(step(5)));
        number(is<BaseException>(item) ? 1 : 0);
        if (!is<BaseException>(item)) return ok;
        for (const Size index : {1, 2}) TRY(value(Ref<>(exception_field(item.as<BaseException>(), index))));
        number(item.as<BaseException>().suppress_context ? 1 : 0);
        return traceback(item.as<BaseException>());
    }

    Context& cx_;
    channels::Parcel& parcel_;
    Audience audience_;
    List* dependencies_;
    Vector<Ref<>> numbers_;  // held, so that no address is used twice
    std::unordered_map<std::uint64_t, Size> later_numbers_;
    int depth_ = 0;
    const Type* unfinished_ = nullptr;
    const Type* without_globals_ = nullptr;
};

// What this interpreter has sent and nobody has received.
struct InFlight {
    std::shared_ptr<channels::Parcel::Account> account = std::make_shared<channels::Parcel::Account>(0);
    std::size_t charged = 0;  // to the heap
};

Status charge(Context& cx, channels::Parcel& parcel) {
    auto& flight = cx.interpreter.state<InFlight>();
    parcel.account = flight.account;
    parcel.charged = sizeof(channels::Message) + sizeof parcel + parcel.bytes.capacity() + parcel.shared_size;
    const std::size_t total = flight.account->fetch_add(parcel.charged) + parcel.charged;
    cx.heap.refund(std::exchange(flight.charged, 0));
    if (cx.heap.charge(total)) {
        flight.charged = total;
        return ok;
    }
    return raise_no_memory(cx);
}

const BuiltinError<NotShareableError> error_type{"csp.NotShareableError", type_for<TypeError>};

}  // namespace

Result<channels::Message> encode_message(Context& cx, Value value, std::string_view root, Audience audience) {
    const bool is_limited = cx.heap.limit() != interp::Heap::no_limit;
    interp::Lane* const lane = cx.task->worker().lane;
    if (!value.is_object() && !is_limited && (lane == nullptr || lane->is_full()))
        return channels::Message{value.bits(), nullptr};
    try {
        channels::Message message{0, std::make_unique<channels::Parcel>()};
        message.parcel->bytes.reserve(value.is_object() && value.object().type->prefix_size != 0 ? 240 : 0);
        Encoder encoder(cx, *message.parcel, audience);
        if (encoder.value(value).failed()) {
            if (encoder.culprit.empty()) return Raised{};
            return raise<NotShareableError>(cx, "{}{} is {}, which cannot cross between interpreters",
                                            encoder.path_is_whole ? "" : root, std::string_view(encoder.path),
                                            std::string_view(encoder.culprit));
        }
        if (is_limited) TRY(charge(cx, *message.parcel));
        if (lane != nullptr)
            lane->record(interp::Event::Kind::send, message.parcel->trace_number = lane->next_message());
        return message;
    } catch (const std::bad_alloc&) {
        return raise_no_memory(cx);
    }
}

}  // namespace skerry::py
