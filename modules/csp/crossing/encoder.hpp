// Writes a value into a parcel, in the form that wire.hpp describes. Its methods lie in encoder.cpp for data, and in a
// file encode_*.cpp for each other family of objects.
//
// Encoding may run Python code, such as a `__reduce__`, which may change the very thing that is being encoded. So a
// part is held in a Ref while it is written, and a container is read afresh for each of its items.
//
// When something cannot cross, `refuse` names the culprit, and each level that the failure passes through adds its own
// step to the path. A message that succeeds therefore spends nothing on paths.
#pragma once

#include "eval/object/codecs/codecs.hpp"
#include "eval/vm/frames/frame.hpp"
#include "modules/csp/crossing/customs.hpp"
#include "modules/csp/crossing/descent.hpp"
#include "modules/csp/crossing/numbering.hpp"
#include "modules/csp/crossing/registry.hpp"

namespace skerry::py::dates {
struct ZonedClock;
}

namespace skerry::py::wire {

// Why encoding failed, if it was for something that cannot cross.
struct Refusal {
    // From `root`, unless it starts at a function or class. The middle of a very long one is left out.
    [[nodiscard]] std::string path(std::string_view root) const;

    std::string culprit;
    std::vector<std::string> steps;  // the innermost first
    bool is_whole = false;           // the last step names a function or class
};

class Encoder {
public:
    // `dependencies` is given when a class's definition is being made.
    Encoder(Context& cx, channels::Parcel& parcel, Audience audience, std::vector<Dependency>* dependencies = nullptr)
        : cx_(cx), parcel_(parcel), audience_(audience), dependencies_(dependencies), descent_(cx) {}

    // For the value that is the whole of the parcel.
    Status root(Value item);
    Status value(Value item);

    Refusal refusal;

private:
    enum class CodeUse : std::uint8_t { running, traceback };
    // What becomes of a part that cannot cross: it fails the message, or its repr goes in its place.
    enum class Parts : std::uint8_t { needed, expendable };
    enum class Labels : std::uint8_t { keys, attributes };

    // All that must be put back to undo what has been written since.
    struct Checkpoint {
        std::size_t bytes;
        std::size_t attachments;
        std::size_t channel_places;
        std::size_t shared_size;
        Size numbers;
        Size late_functions;
    };

    // The class whose contents are being written, and those that it lies within.
    struct OpenClass {
        Type& type;
        const OpenClass* outer;
        bool has_its_methods = false;
    };

    void byte(int bits) { parcel_.bytes += static_cast<char>(bits); }
    void number(std::uint64_t bits) { parcel_.bytes.append(reinterpret_cast<const char*>(&bits), sizeof bits); }
    void flag(bool is_set) { number(is_set ? 1 : 0); }
    void raw(const void* data, Size size) { parcel_.bytes.append(static_cast<const char*>(data), size); }
    template <class Plain>
    void fields(const Plain& plain) {
        raw(&plain, sizeof plain);
    }
    void attach(std::shared_ptr<void> thing) {
        number(parcel_.attachments.size());
        parcel_.attachments.push_back(std::move(thing));
    }
    void attach_buffer(void* data);
    void identity(const Registry::Entry& entry) { attach(entry.claim); }

    // Only an object with several references can be met again.
    Status start(Tag tag, Value item, bool shared) {
        byte(tag | (shared ? remembered : 0));
        if (!shared) return ok;
        return numbers_.add(cx_, item);
    }
    // These go round what the receiver needs before it can create the object: see "built?" in wire.hpp.
    Result<Size> start_unbuilt(Tag tag, Value item);
    bool must_be_built(Value item, Size own_number);

    // Encodes a part, and if that fails says where it was.
    template <class Describe>
    Status part(Value item, Describe describe) {
        if (!value(item).failed()) return ok;
        return note_step(describe);
    }
    // Out of line, since each level of nesting would otherwise keep stack for the text.
    template <class Describe>
    [[gnu::noinline, gnu::cold]] Status note_step(Describe describe) {
        if (!refusal.culprit.empty() && !refusal.is_whole) refusal.steps.push_back(describe());
        return Raised{};
    }
    Status attribute(const Str& name, Value item, Parts parts = Parts::needed) {
        if (parts == Parts::expendable) return value_or_repr(item);
        return part(item, [&] { return "." + lossless_utf8(name); });
    }
    std::string shown(Value key);
    // Starts the path at a function or class, unless one that lies further in has done so.
    void root_path_at(const Str& name);
    Raised refuse(Value item, const char* detail = "");
    Registry& registry() { return Registry::of(cx_); }

    [[nodiscard]] Checkpoint checkpoint() const;
    // After a failure. Fails in its turn unless that was the fault of the value, which a lack of memory is not.
    Status recover(const Checkpoint& before);
    Status value_or_empty(Value item);
    Status value_or_repr(Value item);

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

    // encoder.cpp: data.
    Status entries(const Dict& source, Labels labels, Parts parts = Parts::needed);
    Status object(Value item, bool shared);
    [[gnu::noinline]] Status object_below(Value item, bool shared);
    [[gnu::noinline]] Status unbuilt_object(Value item);
    [[gnu::noinline]] Status rarer_object(Value item, bool shared);
    Status text_object(Str& text, bool shared);
    Status bytes_object(Bytes& source, bool shared);
    Status plain_bytes(Tag tag, Value item, std::string_view contents, bool shared);
    Status big_int_object(Value item, bool shared);
    Status set_object(Tag tag, Value item, bool shared);

    // encode_views.cpp and encode_natives.cpp. Here and below, a method that gives a bool gives false, and writes
    // nothing, if the item cannot cross that way.
    Status shared_view(Value view);
    Result<bool> as_native_value(Value item, bool shared);
    Status zoned_clock(Tag tag, Value item, const dates::ZonedClock& time, bool shared);
    Status decimal_object(Value item, bool shared);
    Status socket_object(Value item);

    // encode_names.cpp: what the receiver has of its own.
    Status module_object(Module& source);
    // The same as `value`, but that a package goes without its submodules.
    Status module_alone(Value item);
    Result<bool> named(Value item, Value module_name, Value name);
    Result<bool> as_importable(Value item, Value module_name, Str& qualified_name);
    Result<bool> as_made_by_import(Value item);
    Result<bool> as_singleton(Value item);
    Status by_name_or_refuse(Value item);

    // encode_functions.cpp.
    Status function_object(Function& source);
    Status code_object(Code& source, CodeUse use);
    Result<interp::Instant> binding_time(Registry::Entry& names, Str& name, Value current);
    Status namespace_identity(Dict& globals);
    Status global(Registry::Entry& names, Str& name);
    Status globals_and_companions(Function& source);
    Status closure(Function& source, const Code& body);
    Status function_fields(Function& source);
    Status function_by_value(Function& source);
    Status late_globals_from(Size first);
    Status loose_module(Module& source);

    // encode_classes.cpp.
    Status class_object(Type& type);
    Result<std::shared_ptr<Definition>> define(Type& type, Registry::Entry& entry);
    Status class_by_value(Type& type);
    Status whole(Type& type, const Registry::Entry& entry);
    Status class_contents(OpenClass& opened, const Dict& methods, const Dict& rest);
    Status registrations(Type& type);
    [[nodiscard]] bool is_open(Value type) const;

    // encode_instances.cpp.
    Status program_object(Value item);
    Status marker_object(Value item);
    Status instance_of_class(Value item);
    Status class_and_layout(Type& type);
    Status plain_instance(Value item, Type& type);
    Status builtin_arguments(Value arguments);
    [[gnu::noinline]] Status descriptor_fields(Object& source);
    Status members_and_attributes(Object& source, Parts parts);
    Status own_attributes(Object& source, Parts parts);
    [[gnu::noinline]] Status exception_object(BaseException& error);
    Status exception_links(const BaseException& error);
    Status traceback(const Traceback* first);

    // encode_recipes.cpp.
    Status by_custom(Value item, Custom custom, Value reducer);
    Status by_pickle(Value item, Value reducer);
    Status by_own_recipe(Value item, Value reducer);
    Result<bool> as_member_of_open_class(Value item);
    Status remade(Value item);
    Status after_its_class(Value item, Type& type);
    Status by_global_name(Value item, Str& name);
    Status by_recipe(Tag tag, Value item, Value recipe);
    Status recipe_steps(Tag tag, Value item, const Tuple& steps);
    Status check_recipe_depth();
    Status drained(Value iterator);
    Status recipe_state(Value saved);

    Context& cx_;
    channels::Parcel& parcel_;
    Audience audience_;
    std::vector<Dependency>* dependencies_;
    Numbering numbers_;
    Descent descent_;

    const OpenClass* open_class_ = nullptr;
    Vector<Ref<Function>> late_functions_;  // whose globals wait for a class: see class_contents
    bool puts_off_globals_ = false;

    bool pins_resource_ = false;  // lent memory or a descriptor
    bool has_met_unbuilt_ = false;
    int unbuilt_depth_ = 0;
    Size recipe_depth_ = 0;
    Size deepest_recipe_ = 0;  // zero until it is needed
};

// The module that can be imported under this name, or null.
Module* importable(Context& cx, Value name);
// The module that has been imported as `package.name`, if the package holds it under that name. Empty otherwise.
New<> submodule_of(Context& cx, Module& package, const Str& name);

}  // namespace skerry::py::wire
