// How built-in types and modules are defined. Each function is ordinary typed C++ (see binding/convert.hpp for the
// types), registered in one line with its Python parameter list, from which all its argument checks come:
//
//     struct Tally : Object { Size total = 0; };
//     New<Tally> create(Context& cx, Type& type) { return make_as<Tally>(cx, type); }
//     Size add(Context&, Tally& self, Size step) { return self.total += step; }
//     Size length(Context&, Tally& self) { return self.total; }
//
//     const BuiltinType<Tally> tally_type{"counting.Tally", [](TypeBuilder& type) {
//         type.flags(Type::subclassable);
//         type.constructor("()", create);
//         type.method("add(step=1, /)", add);
//         type.field("total", &Tally::total);
//         type.slots.length = slot<length>;
//     }};
//     const BuiltinModule counting_module{"counting", [](ModuleBuilder& module) { module.add_type<Tally>(); }};
//
// A parameter list leaves out self. A default is None, True, False, (), a number, sys.maxsize, a quoted ASCII str or
// bytes, or <absent>. A docstring may follow the list after a newline. A lambda with no captures serves as a function.
//
// Definitions register themselves as the library loads, and are published together before the first interpreter
// starts. From then on they are shared and never written. Mutable state belongs in `cx.interpreter.state<T>()`.
#pragma once

#include "eval/object/binding/entry.hpp"
#include "eval/object/core/disposal.hpp"

namespace skerry::py {

// What types and modules have in common. A mistake in a definition makes publication fail, with its name.
class NamespaceBuilder {
public:
    // A number, string or Value. It is frozen, with all that it holds.
    template <class T>
    void constant(std::string_view name, const T& value) {
        add(name, to_python(cx, value));
    }
    void add(std::string_view name, New<> value);
    void add(Str& published_name, New<> value);
    // The names are separated by ", ". See SKERRY_CONSTANTS.
    void constants(std::string_view names, std::initializer_list<Size> values);
    // A second name for what was added before.
    void alias(std::string_view name, std::string_view original);
    void doc(std::string_view text) { constant("__doc__", text); }
    // Tells the VM what the function that was added last does.
    void shortcut(NativeSpec::Shortcut which) { last_->shortcut = which; }
    // A copy that lasts, for a declaration that was put together at run time.
    std::string_view keep(std::string_view text);
    // Null after a mistake, which has been noted.
    NativeSpec* make_spec(std::string_view declaration, const Bound& bound);

    Context& cx;  // for making constants

protected:
    NamespaceBuilder(Context& context, Dict& dict, Type* owner, Str* module, std::string_view& mistake)
        : cx(context), dict_(dict), owner_(owner), module_(module), mistake_(mistake) {}

    void add_function(std::string_view declaration, const Bound& bound);

    Dict& dict_;
    Type* owner_;
    Str* module_;
    std::string_view& mistake_;
    NativeSpec* last_ = nullptr;
};

class TypeBuilder : public NamespaceBuilder {
public:
    TypeBuilder(Context& context, Type& built, std::string_view& mistake)
        : NamespaceBuilder(context, *built.dict, &built, nullptr, mistake), type(built), slots(built.slots) {}

    // Type::Flag bits. Subtypes inherit all but `subclassable`.
    void flags(std::uint32_t bits) { type.flags |= bits; }

    // `__new__`: function(cx, Type& type, ...). A type that has none inherits its base's, unless that is `object`.
    void constructor(std::string_view parameters, auto function) {
        add_constructor(parameters, bind_method(+function));
    }
    // For a type whose `__init__` does the work.
    template <class T>
    void blank_constructor() {
        constructor("(*args, **kwargs)",
                    [](Context& context, Type& made, const Args&) { return make_as<T>(context, made); });
    }
    // function(cx, T& self, ...), or `Value self`. `__init__` is an ordinary method.
    void method(std::string_view declaration, auto function) {
        // `types` takes the type of all slot wrappers from `object.__init__`.
        Type& kind = declaration.starts_with("__init__(") ? type_for<SlotWrapper> : type_for<NativeMethod>;
        add_method(kind, declaration, bind_method(+function));
    }
    // function(cx, Type& type, ...)
    void class_method(std::string_view declaration, auto function) {
        add_method(type_for<NativeClassMethod>, declaration, bind_method(+function));
    }
    void static_method(std::string_view declaration, auto function) {
        add_function(declaration, bind_function(+function));
    }

    // getter(cx, T& self), and `Status setter(cx, T& self, Value value)`, where an empty value asks to delete.
    void property(std::string_view name, auto getter) { add_property(name, describe(+getter)); }
    void property(std::string_view name, auto getter, auto setter) { add_property(name, describe(+getter, +setter)); }
    // A data member, read as a return value would be.
    template <class Owner, class Field>
    void field(std::string_view name, Field Owner::*member) {
        add_field(name, entries::get_field<Owner, Field>, nullptr, __builtin_bit_cast(std::ptrdiff_t, member));
    }
    // A bool, a Size, or a Ref<>, which takes any value. Deleting a Ref leaves it empty, which reads as None.
    template <class Owner, class Field>
    void writable_field(std::string_view name, Field Owner::*member) {
        add_field(name, entries::get_field<Owner, Field>, entries::set_field<Owner, Field>,
                  __builtin_bit_cast(std::ptrdiff_t, member));
    }
    // Lets instances take any attribute, and adds `__dict__`.
    void instance_dict();
    // The slots of an iterator.
    void iterator(UnarySlot next) {
        slots.iterate = iterate_self;
        slots.next = next;
    }
    // Adds `__class_getitem__`, so that `T[int]` works.
    void generic();

    // `descriptor_type` is that of NativeMethod, NativeClassMethod or SlotWrapper.
    NativeSpec* add_method(Type& descriptor_type, std::string_view declaration, const Bound& bound);

    // `member` reaches the getter and the setter as NativeProperty::field.
    void add_field(std::string_view name, NativeProperty::Getter get, NativeProperty::Setter set,
                   std::ptrdiff_t member);

    Type& type;
    Slots& slots;

private:
    template <class Returned, class Self>
    static NativeProperty describe(Returned (*getter)(Context&, Self)) {
        NativeProperty described{};
        described.get = entries::get_property<Self, Returned>;
        described.getter_function = reinterpret_cast<ErasedFunction>(getter);
        return described;
    }
    template <class Self>
    static NativeProperty describe(auto getter, Status (*setter)(Context&, Self, Value)) {
        NativeProperty described = describe(getter);
        described.set = entries::set_property<Self>;
        described.setter_function = reinterpret_cast<ErasedFunction>(setter);
        return described;
    }
    void add_constructor(std::string_view parameters, const Bound& bound);
    void add_property(std::string_view name, const NativeProperty& described);
};

class ModuleBuilder : public NamespaceBuilder {
public:
    using Initializer = Status (*)(Context&, Module&);

    ModuleBuilder(Context& context, Dict& dict, Str& name, Initializer& initializer, std::string_view& mistake)
        : NamespaceBuilder(context, dict, nullptr, &name, mistake), initializer_(initializer) {}

    // function(cx, ...)
    void function(std::string_view declaration, auto function) { add_function(declaration, bind_function(+function)); }
    template <class T>
    void add_type() {
        add(type_for<T>.name->latin1(), type_for<T>);
    }
    template <class... Types>
    void add_types() {
        for (Type* type : {&type_for<Types>...}) add(type->name->latin1(), *type);
    }
    // Runs in each interpreter that imports the module, to add what is mutable or its own.
    void on_import(Initializer initializer) { initializer_ = initializer; }

private:
    Initializer& initializer_;
};

// What publication needs to know of a type's C++ struct.
struct Layout {
    template <class T>
    static constexpr Layout of() {
        static_assert(std::is_base_of_v<Object, T> && !std::is_polymorphic_v<T> && alignof(T) <= 8);
        Layout layout{sizeof(T), family_of<T>, dispose_as<T>, nullptr, nullptr};
        if constexpr (!std::is_trivially_destructible_v<T>) layout.destruct = destruct_as<T>;
        if constexpr (requires { &T::visit; }) layout.visit = visit_as<T>;
        return layout;
    }

    std::uint32_t size;
    Family family;
    void (*dispose)(Object&);
    void (*destruct)(Object&);
    void (*visit)(Object&, Visitor&);

private:
    template <class T>
    static void destruct_as(Object& object) {
        static_cast<T&>(object).~T();
    }
    template <class T>
    static void visit_as(Object& object, Visitor& visit) {
        static_cast<T&>(object).visit(visit);
    }
};

struct TypeDefinition {
    using Define = void (*)(TypeBuilder&);

    // With an empty name it only adds to a type that is defined elsewhere.
    TypeDefinition(Type& defined, std::string_view dotted_name, Layout struct_layout, Type* first_base,
                   Type* other_base, Define definer);

    Type& type;
    std::string_view name;
    Layout layout;
    Type* base;
    Type* second_base;
    Define define;
    const TypeDefinition* next;
};

// Defines type_for<Tag>, whose instances are laid out as Struct. The name is "module.Name", or bare for `builtins`.
template <class Tag, class Struct = Tag>
struct BuiltinType : TypeDefinition {
    BuiltinType(std::string_view dotted_name, Define definer) : BuiltinType(dotted_name, type_for<Object>, definer) {}
    BuiltinType(std::string_view dotted_name, Type& first_base, Define definer)
        : TypeDefinition(type_for<Tag>, dotted_name, Layout::of<Struct>(), &first_base, nullptr, definer) {}
    // The second base adds nothing to the layout.
    BuiltinType(std::string_view dotted_name, Type& first_base, Type& other_base, Define definer)
        : TypeDefinition(type_for<Tag>, dotted_name, Layout::of<Struct>(), &first_base, &other_base, definer) {}
};

// An exception class with no fields or methods of its own.
template <class Tag>
struct BuiltinError : BuiltinType<Tag, BaseException> {
    explicit BuiltinError(std::string_view dotted_name, Type& first_base = type_for<Exception>)
        : BuiltinType<Tag, BaseException>(dotted_name, first_base,
                                          [](TypeBuilder& built) { built.flags(Type::subclassable); }) {}
};

// More of a type's methods, from another file.
template <class Tag>
struct BuiltinMethods : TypeDefinition {
    BuiltinMethods(Define definer) : TypeDefinition(type_for<Tag>, {}, {}, nullptr, nullptr, definer) {}
};

// Definitions with the same name, in any number of files, make one module.
struct BuiltinModule {
    using Define = void (*)(ModuleBuilder&);

    BuiltinModule(std::string_view module_name, Define definer);

    std::string_view name;
    Define define;
    const BuiltinModule* next;
};

}  // namespace skerry::py

// Adds integer constants of C's under their own names.
#define SKERRY_CONSTANTS(builder, ...) (builder).constants(#__VA_ARGS__, {__VA_ARGS__})
