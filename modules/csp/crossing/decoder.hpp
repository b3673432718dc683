// Rebuilds a value from a parcel, in the form that wire.hpp describes. Its methods lie in decoder.cpp for data,
// decode_program.cpp for modules, functions and classes, decode_instances.cpp for their instances, and
// decode_natives.cpp for dates, decimals and sockets.
//
// Parcels come only from the encoder, so their structure is trusted. What Python code makes of them is not: an import
// or a recipe may give anything, so its type is checked before use.
#pragma once

#include "eval/vm/frames/frame.hpp"
#include "interp/memory/shared_buffer.hpp"
#include "modules/csp/crossing/descent.hpp"
#include "modules/csp/crossing/registry.hpp"

namespace skerry::py::wire {

class Decoder {
public:
    Decoder(Context& cx, const channels::Parcel& parcel)
        : cx_(cx), parcel_(parcel), next_(parcel.bytes.data()), descent_(cx) {}

    New<> value();

private:
    // A `slot` is the number by which a `repeat` may refer to the object that is being read, or this.
    static constexpr Size no_slot = -1;

    std::string_view take(Size size) {
        const std::string_view taken(next_, size);
        next_ += size;
        return taken;
    }
    std::uint8_t byte() { return static_cast<std::uint8_t>(take(1).front()); }
    template <class T = Size>
    T number() {
        T result;
        std::memcpy(&result, take(sizeof result).data(), sizeof result);
        return result;
    }
    bool flag() { return number() != 0; }
    const std::shared_ptr<void>& attachment() { return parcel_.attachments[number()]; }
    interp::SharedBuffer& buffer() { return *static_cast<interp::SharedBuffer*>(attachment().get()); }
    std::shared_ptr<Claim> claim() { return std::static_pointer_cast<Claim>(attachment()); }
    Registry& registry() { return Registry::of(cx_); }

    // A container is known before its parts are read, since they may lead back to it.
    void remember(Size slot, Value item) {
        if (slot != no_slot) numbered_[slot] = item;
    }

    // Reads "built?". Gives the object, or empty if it is yet to be created.
    Value built_meanwhile() { return byte() != 0 ? Value(numbered_[number()]) : Value(); }

    template <class T>
    New<T> checked(Ref<> item) {
        if (is<T>(item)) return Ref<T>::from(std::move(item));
        return raise<TypeError>(cx_, "expected a {}, but rebuilt a {}", type_for<T>, type_name(item.or_none()));
    }
    template <class T>
    New<T> expect() {
        Ref<> item = TRY(value());
        return checked<T>(std::move(item));
    }
    template <class T>
    New<T> expect_or_empty() {
        Ref<> item = TRY(value());
        if (item.empty()) return Ref<T>();
        return checked<T>(std::move(item));
    }

    // Calls `put(key, item)` for each of that many entries.
    template <class Put>
    Status entries(Size count, Put put) {
        for (Size index = 0; index < count; ++index) {
            const Ref<> key = TRY(value());
            const Ref<> item = TRY(value());
            TRY(put(key, item));
        }
        return ok;
    }

    // Data.
    New<> object(Tag tag, Size slot);
    [[gnu::noinline]] New<> object_below(Tag tag, Size slot);
    New<> text_object();
    New<> shared_text_object();
    New<> shared_bytes_object();
    New<> big_int_object();
    New<> tuple_object(Size slot);
    Status list_items(List& target);
    Status dict_entries(Dict& target);
    New<> list_object(Size slot);
    New<> set_object(Type& type, Size slot);
    New<> dict_object(Size slot);
    New<> borrowed_view();
    New<> value_after_others();

    // The parts of a program.
    New<> builtin_object();
    New<> marker_object();
    New<> module_object();
    New<> module_copy_object(Size slot);
    New<> named_object();
    New<> code_object();
    New<> cell_object(Size slot);
    New<> function_object(Size slot);
    Status function_fields(Function& made);
    Result<Registry::Entry*> mirror();
    Status receive_global(Registry::Entry& names, Str& given_name);
    Status receive_globals(Registry::Entry& names);
    Status globals_and_companions(Registry::Entry& names);
    New<> class_object(Size slot);
    Status class_contents(Type* target);
    New<> defined_class();

    // Instances.
    New<> instance_object(Size slot);
    New<> exception_object(Size slot);
    New<> by_recipe(Tag tag, Size slot);
    Status recipe_items(Value made);
    Status recipe_state(Value made);
    New<Type> class_with_same_layout();
    Raised raise_other_layout(const Type& type);
    [[gnu::noinline]] Status descriptor_fields(Object& target);
    Status attributes(Object& target);
    Status members_and_attributes(Object& target);
    Status exception_links(BaseException& error);
    New<> traceback();

    // Dates, decimals and sockets.
    New<> decimal_object();
    New<> date_object();
    New<> zoned_object(Tag tag);
    New<> delta_object();
    New<> zone_object();
    New<> socket_object(Size slot);

    Context& cx_;
    const channels::Parcel& parcel_;
    const char* next_;
    Vector<Ref<>> numbered_;
    Descent descent_;
};

}  // namespace skerry::py::wire
