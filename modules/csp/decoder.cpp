// Parcels come only from the encoder, so their structure is trusted. What Python code makes of them is not.
#include "eval/object/binding/publication.hpp"
#include "eval/object/bytes/memory_loans.hpp"
#include "eval/object/bytes/memory_view.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/numbers/int/boxed_int.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/call_stack.hpp"
#include "eval/vm/loading/import.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "interp/scheduling/worker.hpp"
#include "modules/csp/registry.hpp"

namespace skerry::py {
namespace {

using namespace wire;

class Decoder {
public:
    Decoder(Context& cx, const channels::Parcel& parcel) : cx_(cx), parcel_(parcel), next_(parcel.bytes.data()) {}

    New<> value() {
        const auto tag = static_cast<std::uint8_t>(*next_++);
        if (tag == immediate) return Value::from_bits(number());
        if (tag == short_name) return intern(cx_, take(*next_++ & 0xff));
        if (tag == repeat) {
            const Value earlier = numbered_[number()];
            return earlier.empty() ? raise<ValueError>(cx_, "an object is needed to build itself") : New<>(earlier);
        }
        if (cx_.stack_is_low()) return RecursionGuard::raise_too_deep(cx_, " while decoding a message");
        const Size slot = (tag & remembered) != 0 ? numbered_.size() : -1;
        if (slot >= 0) TRY(numbered_.push(cx_, {}));
        Ref<> result = TRY(object(static_cast<Tag>(tag & ~remembered), slot));
        remember(slot, result);
        return result;
    }

private:
    template <class T = Size>
    T number() {
        T result;
        std::memcpy(&result, take(sizeof result).data(), sizeof result);
        return result;
    }
    std::string_view take(Size size) { return {std::exchange(next_, next_ + size), static_cast<std::size_t>(size)}; }
    const std::shared_ptr<void>& attachment() { return parcel_.attachments[number()]; }
    interp::SharedBuffer& buffer() { return *static_cast<interp::SharedBuffer*>(attachment().get()); }
    Registry& registry() { return Registry::of(cx_); }
    std::shared_ptr<Claim> claim() { return std::static_pointer_cast<Claim>(attachment()); }
    // A container is known before its parts are read, since they may lead back to it.
    void remember(Size slot, Value item) {
        if (slot >= 0) numbered_[slot] = item;
    }
    template <class T>
    New<T> expect(bool may_be_empty = false) {
        Ref<> item = TRY(value());
        if (!is<T>(item) && !(may_be_empty && item.empty()))
            return raise<TypeError>(cx_, "expected a {}, but rebuilt a {}", type_for<T>, type_name(item.or_none()));
        return Ref<T>::from(std::move(item));
    }
    template <class Put>
    Status entries(Put put) {
        for (Size count = number(); count > 0; --count) {
            const Ref<> key = TRY(value());
            TRY(put(key, TRY(value())));
        }
        return ok;
    }
    Status entries_into(Dict& target) {
        return entries([&](Value key, Value item) { return target.set(cx_, key, item); });
    }

    New<> text(Tag tag) {
        interp::SharedBuffer* const contents = tag == shared_str ? &buffer() : nullptr;
        const Size form = number(), length = form >> 8;
        const int width = static_cast<int>(form >> 1 & 7);
        if (contents != nullptr) return share_str(cx_, *contents, length, width, (form & 1) != 0);
        Ref<Str> made = TRY(allocate_str(cx_, length, (form & 1) != 0 ? 0x7f : (Size{1} << 8 * width) - 1));
        if (length > 0) std::memcpy(made->data, take(length * width).data(), length * width);
        return made;
    }

    New<> collection(Tag tag, Size slot) {
        const Size count = number();
        Ref<> made = TRY(tag == tuple  ? New<>(allocate_tuple(cx_, count))
                         : tag == list ? New<>(make<List>(cx_))
                                       : New<>(make_as<AnySet>(cx_, tag == set ? type_for<Set> : type_for<FrozenSet>)));
        if (tag == list) TRY(made.as<List>().items.reserve(cx_, count));
        for (Size index = 0; tag == tuple && slot >= 0 && index < count; ++index) made.as<Tuple>()[index] = none;
        remember(slot, made);
        for (Size index = 0; index < count; ++index) {
            Ref<> item = TRY(value());
            if (tag == tuple) {
                made.as<Tuple>()[index] = std::move(item);
            } else {
                TRY(tag == list ? made.as<List>().append(cx_, std::move(item)) : made.as<AnySet>().add(cx_, item));
            }
        }
        return made;
    }

    New<> object(Tag tag, Size slot) {
        switch (tag) {
            case builtin: return builtin_object();
            case marker: return marker_object();
            case code: return code_object();
            case lent_view: return borrowed_view();
            case nan: return make_float(cx_, number<double>());
            case str:
            case shared_str: return text(tag);
            case utf8: return make_str(cx_, take(number()));
            case bytes: return make_bytes(cx_, take(number()));
            case byte_array: return make_byte_array(cx_, take(number()));
            case channel: return wrap_channel(cx_, std::static_pointer_cast<channels::Channel>(attachment()));
            case module: return import_module(cx_, *TRY(expect<Str>()));
            case function: return function_object(slot);
            case whole_class: return class_object(slot);
            case instance: return instance_object(slot);
            case exception: return exception_object(slot);
            case reduced: return by_recipe(slot);
            case shared_bytes: {
                interp::SharedBuffer& contents = buffer();
                return share_bytes(cx_, contents, number());
            }
            case big_int: {
                const Size signed_size = number(), size = larger(signed_size, -signed_size);
                Ref<BoxedInt> made = TRY(allocate_int(cx_, size));
                std::memcpy(made->limbs(), take(size * 8).data(), size * 8);
                return finish_int(cx_, std::move(made), size, signed_size < 0);
            }
            case dict: {
                Ref<Dict> made = TRY(make<Dict>(cx_));
                TRY(made->reserve(cx_, number()));
                next_ -= sizeof(Size);
                remember(slot, made);
                TRY(entries_into(*made));
                return made;
            }
            case by_name: {
                Ref<> found = TRY(import_module(cx_, *TRY(expect<Str>())));
                for (const Ref<> parts = TRY(call_method(cx_, TRY(expect<Str>()), "split"_name, "."_name));
                     const Value name : parts.as<List>().items) {
                    found = TRY(get_attribute(cx_, found, name.as<Str>()));
                }
                return found;
            }
            case cell: {
                Ref<Cell> made = TRY(make_cell(cx_));
                remember(slot, made);
                made->value = TRY(value());
                return made;
            }
            case after_others:
                while (!TRY(value()).empty()) {
                }
                return value();
            case definition: return defined_class();
            default: return collection(tag, slot);
        }
    }

    // A native function or type may rely on what its module sets up, as it could in the sender.
    New<> builtin_object() {
        const Value item = static_cast<Object*>(attachment().get());
        Str* home = nullptr;
        if (is<NativeFunction>(item)) home = item.as<NativeFunction>().spec->module;
        if (is<Type>(item)) home = cast<Str>(item.as<Type>().dict->get_name("__module__"_name));
        if (home == nullptr || is_sandboxed(cx_) || !loaded_module(cx_, *home).empty()) return item;
        if (has_initializer(*home)) TRY(import_module(cx_, *home));
        return item;
    }

    New<> marker_object() {
        const std::shared_ptr<Claim> identity = claim();
        if (const Registry::Entry* known = registry().find(identity)) return known->object;
        return registry().add(TRY(make<Object>(cx_)), identity).object;
    }

    New<> code_object() {
        compile::SharedCode block = std::static_pointer_cast<compile::CodeBlock>(attachment());
        const Size flags = number();
        Ref<Code> made = TRY(make_code(cx_, std::move(block), *TRY(expect<Str>())));
        made->flags = flags >> 1;
        made->in_library = (flags & 1) != 0;
        const Ref<Dict> changes = TRY(expect<Dict>(true));
        if (changes.empty()) return made;
        return call_unpacked(cx_, TRY(get_attribute(cx_, made, "replace"_name)), {}, changes.get());
    }

    New<> borrowed_view() {
        const Ref<> memory = TRY(borrow_memory(cx_, std::static_pointer_cast<Loan>(attachment())));
        return make_view_like(cx_, memory, *static_cast<ViewLayout*>(attachment().get()));
    }

    // A name that this interpreter has assigned itself is left alone, and so is one that is no older than the news.
    static bool accepts_global(const Registry::Entry& names, const Str& name, interp::Instant time) {
        if (names.is_original) return false;
        const Value current = names.object.as<Dict>().get_name(name);
        const auto found = names.bindings.find(&name);
        if (found == names.bindings.end()) return current.empty();
        const Binding& known = found->second;
        return !known.is_own && known.value.saw(current) && known.time < time;
    }

    Status receive_global(Registry::Entry& names, Str& given_name) {
        const Ref<Str> name = TRY(intern(cx_, given_name));
        const auto time = number<interp::Instant>();
        const Ref<> item = TRY(value());
        if (!accepts_global(names, *name, time)) return ok;
        Binding binding{name, TRY(Witness::of(cx_, item)), time, false};
        std::swap(names.bindings[name.get()], binding);
        auto& globals = names.object.as<Dict>();
        if (!item.empty()) return globals.set(cx_, name, item);
        TRY(globals.remove(cx_, name));
        return ok;
    }

    Result<Registry::Entry*> mirror() {
        const std::shared_ptr<Claim> identity = claim();
        const Ref<> name = TRY(value());
        if (Registry::Entry* known = registry().find(identity)) return known;
        const Ref<Dict> globals = TRY(make<Dict>(cx_));
        if (!name.is_none()) TRY(globals->set(cx_, "__name__"_name, name));
        TRY(globals->set(cx_, "__builtins__"_name, cx_.interpreter.builtins));
        return &registry().add(globals, identity);
    }

    New<> function_object(Size slot) {
        const Ref<Code> body = TRY(expect<Code>());
        const Ref<Module> home = TRY(expect<Module>(true));
        Registry::Entry* const names = home.empty() ? TRY(mirror()) : nullptr;
        Ref<Function> made = TRY(make_function(cx_, *body, home.empty() ? names->object.as<Dict>() : home->dict()));
        // Its own cells stand in until the real ones arrive, in case it is called before then.
        if (body->block->free_count > 0) made->closure = TRY(allocate_tuple(cx_, body->block->free_count));
        for (Size index = 0; index < body->block->free_count; ++index) (*made->closure)[index] = TRY(make_cell(cx_));
        remember(slot, made);
        for (Size index = 0; index < body->block->free_count; ++index) (*made->closure)[index] = TRY(expect<Cell>());
        made->name = TRY(expect<Str>());
        made->qualified_name = TRY(expect<Str>());
        made->module = TRY(value());
        made->doc = TRY(value());
        made->defaults = TRY(expect<Tuple>(true));
        made->keyword_defaults = TRY(expect<Dict>(true));
        made->annotations = TRY(expect<Dict>(true));
        TRY(attributes(*made));
        while (true) {
            const Ref<Str> name = TRY(expect<Str>(true));
            if (name.empty()) break;
            TRY(receive_global(*names, *name));
        }
        TRY(value());  // the submodules, which reading has imported
        return made;
    }

    New<> class_object(Size slot) {
        const std::shared_ptr<Claim> identity = claim();
        const Ref<Type> metaclass = TRY(expect<Type>());
        const Ref<Str> name = TRY(expect<Str>());
        const Ref<Tuple> bases = TRY(expect<Tuple>());
        const Ref<Dict> skeleton = TRY(expect<Dict>());
        const Registry::Entry* known = registry().find(identity);
        Ref<> made =
            known != nullptr ? known->object : TRY(create_class_quietly(cx_, *metaclass, *name, *bases, *skeleton));
        if (known == nullptr) registry().add(made, identity);
        remember(slot, made);
        // A class that is known stays as it is, but its methods still bring their globals.
        TRY(entries([&](Value key, Value item) -> Status {
            if (known != nullptr) return ok;
            if (key == "__abstractmethods__"_name)
                return type_for<Type>.slots.set_attribute(cx_, made, key.as<Str>(), item);
            TRY(made.as<Type>().dict->set(cx_, key, item));
            class_changed(cx_, made.as<Type>(), &key.as<Str>());
            return ok;
        }));
        return made;
    }

    New<> defined_class() {
        const std::shared_ptr<Claim> identity = claim();
        const auto& source = *static_cast<Definition*>(attachment().get());
        Registry::Entry* known = registry().find(identity);
        if (known != nullptr && (known->is_original || known->newest_read >= source.made_at)) return known->object;
        Ref<> made = TRY(Decoder(cx_, source.parcel).value());
        registry().find(identity)->newest_read = source.made_at;
        return made;
    }

    Status attributes(Object& target) {
        return entries([&](Value key, Value item) -> Status {
            return is<Str>(key) ? set_own_attribute(cx_, target, key.as<Str>(), item)
                                : TRY(instance_dict(cx_, target))->set(cx_, key, item);
        });
    }

    // The layout is the sender's, so a class that was found by name must have the same.
    Status check_layout(const Type& type) {
        const Size layout = number();
        return layout == layout_of(type) ? ok : raise_other_layout(type);
    }
    Raised raise_other_layout(const Type& type) {
        return raise<TypeError>(cx_, "the class {} is laid out differently here", type);
    }

    Status members_and_attributes(Object& target) {
        const Ref<Type> type = target.type;
        for (Size index = 0; index < type->member_count; ++index) member_of(target, index) = TRY(value());
        return type->has(Type::has_dict) ? attributes(target) : ok;
    }

    New<> instance_object(Size slot) {
        const Ref<Type> type = TRY(expect<Type>());
        TRY(check_layout(*type));
        const Ref<Tuple> arguments = TRY(expect<Tuple>(true));
        Ref<> made = TRY(arguments.empty() ? make_instance(cx_, *type)
                                           : call_with_first(cx_, type->native->new_function, type,
                                                             {arguments->begin(), arguments->size}));
        remember(slot, made);
        TRY(members_and_attributes(made.object()));
        return made;
    }

    Status traceback(BaseException& error) {
        error.suppress_context = number() != 0;
        Ref<>* link = &error.traceback;
        for (Ref<Code> where; !(where = TRY(expect<Code>(true))).empty();) {
            Ref<Traceback> entry = TRY(make<Traceback>(cx_));
            entry->last_instruction = static_cast<std::int32_t>(2 * number());
            entry->line = static_cast<std::int32_t>(number());
            entry->frame = TRY(make_ended_frame(cx_, *where, entry->last_instruction / 2));
            *std::exchange(link, &entry->next) = entry;
        }
        return ok;
    }

    Status exception_links(BaseException& error) {
        error.follow(TRY(expect<BaseException>(true)));
        error.cause = TRY(expect<BaseException>(true));
        return ok;
    }

    New<> exception_object(Size slot) {
        const Ref<Type> type = TRY(expect<Type>());
        TRY(check_layout(*type));
        Ref<BaseException> made = TRY(allocate_exception(cx_, *type, empty_tuple()));
        if (auto* group = cast<BaseExceptionGroup>(made)) {
            group->message = ""_name;
            group->exceptions = empty_tuple();
        }
        remember(slot, made);
        made->arguments = TRY(expect<Tuple>());
        TRY(exception_links(*made));
        const ExceptionFields fields = own_fields_of(*made);
        if (number<std::size_t>() != fields.count) return raise_other_layout(*type);
        for (Ref<>* field : fields.all()) *field = TRY(value());
        if (CodecError* codec = as_codec_error(*made)) {
            codec->start = number();
            codec->end = number();
        }
        TRY(traceback(*made));
        TRY(members_and_attributes(*made));
        return made;
    }

    Status restore_state(Value made, Value state) {
        if (const Ref<> hook = TRY(find_attribute(cx_, made, "__setstate__"_name)); !hook.empty())
            return call(cx_, hook, state).failed() ? Raised{} : ok;
        const bool has_members = is<Tuple>(state) && state.as<Tuple>().size == 2;
        const Value own = has_members ? Value(state.as<Tuple>()[0]) : state;
        if (!own.is_none()) TRY(call_method(cx_, TRY(get_attribute(cx_, made, "__dict__"_name)), "update"_name, own));
        if (!has_members || state.as<Tuple>()[1].is_none()) return ok;
        return for_each(cx_, state.as<Tuple>()[1], [&](const Ref<>& name) -> Status {
            return set_attribute(cx_, made, *TRY(attribute_name(cx_, name)),
                                 TRY(get_item(cx_, state.as<Tuple>()[1], name)));
        });
    }

    New<> by_recipe(Size slot) {
        const Ref<> maker = TRY(value());
        Ref<> made = TRY(call_unpacked(cx_, maker, TRY(expect<Tuple>())->values(), nullptr));
        remember(slot, made);
        if (const Ref<> items = TRY(value()); !items.empty())
            TRY(for_each(cx_, items, [&](const Ref<>& item) {
                return call_method(cx_, made, "append"_name, item).failed() ? Raised{} : ok;
            }));
        if (const Ref<> pairs = TRY(value()); !pairs.empty()) {
            TRY(for_each(cx_, pairs, [&](const Ref<>& pair) -> Status {
                return set_item(cx_, made, TRY(get_item(cx_, pair, Value::small(0))),
                                TRY(get_item(cx_, pair, Value::small(1))));
            }));
        }
        const bool is_dict = number() != 0;
        const Ref<> state = TRY(is_dict ? New<>(make<Dict>(cx_)) : value());
        if (is_dict) TRY(entries_into(state.as<Dict>()));
        const Ref<> setter = TRY(value());
        if (!state.empty())
            TRY(setter.empty() ? restore_state(made, state) : call(cx_, setter, made, state).failed() ? Raised{} : ok);
        if (number() == 0) return made;
        const Ref<BaseException> error = is<BaseException>(made)
                                             ? Ref<BaseException>(made.as<BaseException>())
                                             : TRY(allocate_exception(cx_, type_for<Exception>, empty_tuple()));
        TRY(exception_links(*error));
        TRY(traceback(*error));
        return made;
    }

    Context& cx_;
    const channels::Parcel& parcel_;
    const char* next_;
    Vector<Ref<>> numbered_;
};

const BuiltinError<ReceiveError> error_type{"csp.ReceiveError", type_for<RuntimeError>};

}  // namespace

New<> decode_message(Context& cx, const channels::Message& message) {
    if (message.parcel == nullptr) return Value::from_bits(message.scalar);
    if (interp::Lane* lane = cx.task->worker().lane)
        lane->record(interp::Event::Kind::receive, message.parcel->trace_number);
    const CancelShield shield(cx);
    tidy_after_crossings(cx);
    New<> value = Decoder(cx, *message.parcel).value();
    if (!value.failed() || !error_matches(cx, type_for<Exception>) || error_matches(cx, type_for<MemoryError>))
        return value;
    const Ref<> cause = take_error(cx);
    static_cast<void>(
        raise<ReceiveError>(cx, "the message could not be rebuilt: {}: {}", type_name(cause), StrOf{cause}));
    return caused_by(cx, cause);
}

}  // namespace skerry::py
