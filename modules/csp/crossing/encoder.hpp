// Writes a value into a parcel, in the form that wire.hpp describes. Its methods lie in four files: encoder.cpp for
// data, encode_program.cpp for modules, functions and classes, encode_instances.cpp for their instances, and
// encode_views.cpp for shared memory.
//
// Encoding may run Python code, such as a `__reduce__`, which may change the very thing that is being encoded. So a
// part is held in a Ref while it is written, and a container is read afresh for each of its items.
//
// When something cannot cross, `refuse` names the culprit, and each level that the failure passes through puts its own
// step in front of the path. A message that succeeds therefore spends nothing on paths.
#pragma once

#include "eval/object/codecs/codecs.hpp"
#include "eval/vm/frames/frame.hpp"
#include "modules/csp/crossing/registry.hpp"

namespace skerry::py::wire {

class Encoder {
public:
    // `dependencies` is given when a class's definition is being made.
    Encoder(Context& cx, channels::Parcel& parcel, Audience audience, std::vector<Dependency>* dependencies = nullptr)
        : cx_(cx), parcel_(parcel), audience_(audience), dependencies_(dependencies) {}

    Status value(Value item);

    // Of the culprit, once encoding has failed.
    std::string path;
    std::string culprit;
    bool path_is_whole = false;

private:
    // This many remembered objects are searched in order, so that a small message builds no hash table.
    static constexpr Size few = 12;

    enum class CodeUse : std::uint8_t { running, traceback };

    void byte(int bits) { parcel_.bytes += static_cast<char>(bits); }
    void number(std::uint64_t bits) { parcel_.bytes.append(reinterpret_cast<const char*>(&bits), sizeof bits); }
    void flag(bool is_set) { number(is_set ? 1 : 0); }
    void raw(const void* data, Size size) { parcel_.bytes.append(static_cast<const char*>(data), size); }
    void attach(std::shared_ptr<void> thing) {
        number(parcel_.attachments.size());
        parcel_.attachments.push_back(std::move(thing));
    }
    void attach_buffer(void* data);
    void identity(const Registry::Entry& entry) { attach(entry.claim); }

    // Negative if the object has not been remembered.
    Size number_of(Value item);

    // Only an object with several references can be met again.
    Status start(Tag tag, Value item, bool shared) {
        byte(tag | (shared ? remembered : 0));
        if (!shared) return ok;
        if (numbers_.size() >= few) later_numbers_[item.bits()] = numbers_.size();
        return numbers_.push(cx_, item);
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
    std::string shown(Value key);
    // Starts the path at a function or class, unless one that lies further in has done so.
    void root_path_at(const Str& name);
    Raised refuse(Value item);
    Registry& registry() { return Registry::of(cx_); }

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

    // Data.
    Status entries(const Dict& source, bool as_attributes);
    Status object(Value item, bool shared);
    Status text_object(Str& text, bool shared);
    Status bytes_object(Bytes& source, bool shared);
    Status plain_bytes(Tag tag, Value item, std::string_view contents, bool shared);
    Status big_int_object(Value item, bool shared);
    Status set_object(Tag tag, Value item, bool shared);
    Status shared_view(Value view);

    // The parts of a program. Those that give a bool give false, and write nothing, if the item cannot cross that way.
    Status program_object(Value item);
    Status marker_object(Value item);
    Status module_object(Module& source);
    Status function_object(Function& source);
    Status class_object(Type& type);
    Result<bool> named(Value item, Value module_name, Value name);
    Result<bool> as_importable(Value item, Value module_name, Str& qualified_name);
    Result<bool> as_global_of_module(Value item);
    Status code_object(Code& source, CodeUse use);
    Status list_submodules(Value package, const Dict& names, List& found, int depth);
    Result<interp::Instant> binding_time(Registry::Entry& names, Str& name, Value current);
    Status global(Registry::Entry& names, Str& name, const Dict& other_names, List& submodules);
    Status closure(Function& source, const Code& body, const Dict& other_names, List& submodules);
    Status function_fields(Function& source);
    Status function_parts(Function& source, Registry::Entry* names);
    Status function_by_value(Function& source);
    Result<std::shared_ptr<Definition>> define(Type& type, Registry::Entry& entry);
    Status class_by_value(Type& type);
    Status whole(Type& type, const Registry::Entry& entry);

    // Instances.
    Status instance_of_class(Value item);
    Status plain_instance(Value item, Type& type);
    Status after_its_class(Value item, Type& type);
    Status members_and_attributes(Object& source);
    Status own_attributes(Object& source);
    Status exception_object(BaseException& error);
    Status traceback(const BaseException& error);
    New<> recipe_for(Value item, const Type& type, Value reducer);
    Status by_global_name(Value item, Str& name);
    Status by_recipe(Value item, Value recipe);
    Status drained(Value iterator);
    Status recipe_state(Value saved);

    Context& cx_;
    channels::Parcel& parcel_;
    Audience audience_;
    std::vector<Dependency>* dependencies_;
    Vector<Ref<>> numbers_;  // held, so that no address is used twice
    std::unordered_map<std::uint64_t, Size> later_numbers_;
    int depth_ = 0;
    bool has_lent_ = false;
    const Type* unfinished_ = nullptr;       // the class whose contents are being written
    const Type* without_globals_ = nullptr;  // the last class whose module was found to hold no instance of it
};

}  // namespace skerry::py::wire
