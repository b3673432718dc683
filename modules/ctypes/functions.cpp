// Function pointers: their prototypes, the ways to make one, and the named and output parameters of `paramflags`.
#include "eval/object/codecs/codecs.hpp"
#include "modules/ctypes/callbacks.hpp"
#include "modules/ctypes/calls.hpp"

namespace skerry::py::ctypes {
namespace {

Status set_argument_types(Context& cx, Prototype& prototype, Value declared) {
    if (!is_iterable(declared)) return raise<TypeError>(cx, "_argtypes_ must be a sequence of types");
    Ref<Tuple> types = TRY(to_tuple(cx, declared));
    if (types->size > most_arguments) {
        return raise<ArgumentError>(cx, "_argtypes_ has too many arguments ({}), maximum is {}", types->size,
                                    most_arguments);
    }
    const Ref<List> converters = TRY(make<List>(cx));
    for (const Value type : types->values()) {
        const Ref<> converter = TRY(find_attribute(cx, type, "from_param"_name));
        if (converter.empty()) {
            return raise<TypeError>(cx, "item {} in _argtypes_ has no from_param method", converters->size() + 1);
        }
        TRY(converters->append(cx, converter));
    }
    prototype.converters = TRY(to_tuple(cx, converters));
    prototype.argument_types = std::move(types);
    return ok;
}

Status set_result_type(Context& cx, Prototype& prototype, Value declared, const char* name) {
    if (!declared.is_none() && !is_callable(declared)) {
        return raise<TypeError>(cx, "{} must be a type, a callable, or None", name);
    }
    prototype.result_check = TRY(find_attribute(cx, declared, "_check_retval_"_name));
    prototype.result_type = declared;
    return ok;
}

Status lay_out(Context& cx, CType& type) {
    const Ref<> flags = type.lookup(cx, "_flags_"_name);
    if (!is_int(flags)) return raise<TypeError>(cx, "class must define _flags_ which must be an integer");
    type.function_flags = static_cast<Size>(TRY(low_bits(cx, flags)));
    const Ref<> arguments = type.lookup(cx, "_argtypes_"_name);
    if (!arguments.empty()) TRY(set_argument_types(cx, type.prototype, arguments));
    const Ref<> result = type.lookup(cx, "_restype_"_name);
    if (!result.empty()) TRY(set_result_type(cx, type.prototype, result, "_restype_"));
    TRY(set_format(cx, type, "X{}"));
    lay_out_scalar(type, Kind::function, {'P', false});
    type.length = 1;
    return ok;
}

// A copy, since another thread may assign `restype` during a call.
Prototype prototype_of(const FunctionPointer& self) {
    const Prototype& of_class = self.layout().prototype;
    const Prototype& arguments = self.own.converters.empty() ? of_class : self.own;
    const Prototype& result = self.own.result_type.empty() ? of_class : self.own;
    return {arguments.argument_types, arguments.converters, result.result_type, result.result_check};
}

// One item of `paramflags`.
struct ParameterFlags {
    enum Direction : std::uint8_t { input = 1, output = 2, defaults_to_zero = 4 };

    // The item has been checked.
    explicit ParameterFlags(Value item) {
        const Tuple& parts = item.as<Tuple>();
        direction = parts[0].as_small() & (input | output | defaults_to_zero);
        if (parts.size > 1) name = cast<Str>(parts[1]);
        if (parts.size > 2) fallback = parts[2];
    }
    [[nodiscard]] bool is_output() const { return (direction & output) != 0; }

    Size direction;
    Str* name = nullptr;
    Value fallback;
};

Status check_parameter(Context& cx, Value item, Value declared, Size position) {
    const Tuple* const parts = cast<Tuple>(item);
    const bool has_flags = parts != nullptr && parts->size >= 1 && parts->size <= 3 && (*parts)[0].is_small();
    if (!has_flags || (parts->size > 1 && !(*parts)[1].is_none() && !is<Str>((*parts)[1]))) {
        return raise<TypeError>(cx, "paramflags must be a sequence of (int [,string [,value]]) tuples");
    }
    const ParameterFlags flags(item);
    const bool has_zero = (flags.direction & ParameterFlags::defaults_to_zero) != 0;
    if (has_zero && flags.direction != (ParameterFlags::input | ParameterFlags::defaults_to_zero)) {
        return raise<TypeError>(cx, "paramflag value {} not supported", (*parts)[0].as_small());
    }
    if (flags.direction != ParameterFlags::output) return ok;
    const CType* const type = ctype_of(declared);
    if (type != nullptr && (!type->element.empty() || (type->kind == Kind::simple && type->scalar.is_among("PzZ")))) {
        return ok;
    }
    const Type& shown = is<Type>(declared) ? declared.as<Type>() : type_of(declared);
    return raise<TypeError>(cx, "'out' parameter {} must be a pointer type, not {}", position, shown);
}

Status check_parameters(Context& cx, Value parameters, const Tuple& types) {
    if (!is<Tuple>(parameters)) return raise<TypeError>(cx, "paramflags must be a tuple or None");
    const Tuple& items = parameters.as<Tuple>();
    if (items.size != types.size) return raise<ValueError>(cx, "paramflags must have the same length as argtypes");
    for (Size index = 0; index < items.size; ++index) TRY(check_parameter(cx, items[index], types[index], index + 1));
    return ok;
}

// They mean nothing to a class that declares no arguments.
Status assign_parameters(Context& cx, FunctionPointer& self, Value parameters) {
    const Ref<Tuple> types = self.layout().prototype.argument_types;
    if (parameters.or_none().is_none() || types.empty()) return ok;
    TRY(check_parameters(cx, parameters, *types));
    self.parameters = parameters.as<Tuple>();
    return ok;
}

Status point_at_symbol(Context& cx, FunctionPointer& self, const Args& args) {
    const Tuple& place = args.values[0].as<Tuple>();
    if (args.count > 2) return raise<TypeError>(cx, "function takes at most 2 arguments ({} given)", args.count);
    if (place.size != 2) return raise<TypeError>(cx, "illegal func_spec argument");
    const Value library = place[1];
    Ref<> name = place[0];
    if (is<Str>(name)) name = TRY(encode_file_name(cx, name.as<Str>()));
    if (!is<Bytes>(name)) return raise<TypeError>(cx, "function name must be string, bytes object or integer");
    store_address(self.data, TRY(find_symbol(cx, library, name.as<Bytes>().data, type_for<AttributeError>)));
    if (args.count == 2) TRY(assign_parameters(cx, self, args.values[1]));
    return keep_alive(cx, self, 0, library);
}

New<> create(Context& cx, Type& type, const Args& args) {
    const Ref<CData> made = TRY(make_data(cx, *TRY(require_ctype(cx, type))));
    auto& self = static_cast<FunctionPointer&>(*made);
    if (args.count == 0) return made;
    const Value source = args.values[0];
    if (is<Tuple>(source)) {
        TRY(point_at_symbol(cx, self, args));
    } else if (args.count > 1) {
        return raise<TypeError>(cx, "function takes exactly 1 argument ({} given)", args.count);
    } else if (is_int(source)) {
        store_address(self.data, TRY(address_from(cx, source)));
    } else if (is_callable(source)) {
        TRY(point_at_callable(cx, self, source));
    } else {
        return raise<TypeError>(cx, "argument must be callable or integer function address");
    }
    return made;
}

// Hands out a call's arguments to the input parameters, in turn.
class Inputs {
public:
    Inputs(Values positional, const Dict& keywords) : positional_(positional), keywords_(keywords) {}

    New<> take(Context& cx, const ParameterFlags& flags) {
        Value found = flags.name != nullptr ? keywords_.get_name(*flags.name) : Value();
        if (taken_ < positional_.size()) found = positional_[taken_];
        if (!found.empty()) {
            ++taken_;
            return found;
        }
        if (!flags.fallback.empty()) return flags.fallback;
        if (flags.name != nullptr) return raise<TypeError>(cx, "required argument '{}' missing", *flags.name);
        return raise<TypeError>(cx, "not enough arguments");
    }
    Status check_all_taken(Context& cx) const {
        const Size given = positional_.size() + keywords_.size;
        if (taken_ == given) return ok;
        return raise<TypeError>(cx, "call takes exactly {} arguments ({} given)", taken_, given);
    }

private:
    Values positional_;
    const Dict& keywords_;
    Size taken_ = 0;
};

New<> fill_parameter(Context& cx, const ParameterFlags& flags, Value declared, Inputs& inputs) {
    const bool has_zero = (flags.direction & ParameterFlags::defaults_to_zero) != 0;
    if (!has_zero && flags.direction != ParameterFlags::output) return inputs.take(cx, flags);
    if (!flags.fallback.empty()) return flags.fallback;
    if (has_zero) return Value::small(0);
    const CType* const type = ctype_of(declared);
    if (type == nullptr || type->element.empty()) {
        const Type& shown = is<Type>(declared) ? declared.as<Type>() : type_of(declared);
        return raise<TypeError>(cx, "{} 'out' parameter must be passed as default value", shown);
    }
    return call(cx, type->kind == Kind::array ? declared : Value(type->element));
}

New<Tuple> fill_parameters(Context& cx, const Tuple& parameters, const Tuple& types, const Args& args) {
    if (parameters.size != types.size) return raise<ValueError>(cx, "paramflags must have the same length as argtypes");
    Ref<Dict> keywords = TRY(keywords_to_dict(cx, args));
    if (keywords.empty()) keywords = TRY(make<Dict>(cx));
    Inputs inputs(args.positional(), *keywords);
    const Ref<List> filled = TRY(make<List>(cx));
    for (Size index = 0; index < parameters.size; ++index) {
        Ref<> value = TRY(fill_parameter(cx, ParameterFlags(parameters[index]), types[index], inputs));
        TRY(filled->append(cx, std::move(value)));
    }
    TRY(inputs.check_all_taken(cx));
    return to_tuple(cx, filled);
}

// The outputs take the place of the result, if there are any.
New<> gather_outputs(Context& cx, const Tuple& parameters, const Tuple& arguments, Value result) {
    const Ref<List> outputs = TRY(make<List>(cx));
    for (Size index = 0; index < parameters.size; ++index) {
        const ParameterFlags flags(parameters[index]);
        if (!flags.is_output()) continue;
        Ref<> output = arguments[index];
        if (flags.direction == ParameterFlags::output)
            output = TRY(call_method(cx, output, "__ctypes_from_outparam__"_name));
        TRY(outputs->append(cx, std::move(output)));
    }
    if (outputs->size() == 0) return result;
    if (outputs->size() == 1) return outputs->items[0];
    return to_tuple(cx, outputs);
}

New<> call_function(Context& cx, FunctionPointer& self, const Args& args) {
    const Prototype prototype = prototype_of(self);
    const Size flags = self.layout().function_flags;
    const Ref<> error_check = self.error_check;
    const Ref<Tuple> parameters = self.parameters;
    if (parameters.empty() && error_check.empty())
        return call_foreign(cx, self.target(), prototype, flags, args.positional());

    Ref<Tuple> arguments = TRY(tuple_from(cx, args.positional()));
    if (!parameters.empty()) arguments = TRY(fill_parameters(cx, *parameters, *prototype.argument_types, args));
    Ref<> result = TRY(call_foreign(cx, self.target(), prototype, flags, arguments->values()));
    if (!error_check.empty()) {
        // By giving back the arguments, it asks for the usual result.
        Ref<> checked = TRY(call(cx, error_check, result, self, arguments));
        if (checked != arguments) return checked;
    }
    if (parameters.empty()) return result;
    return gather_outputs(cx, *parameters, *arguments, result);
}

Status assign_result_type(Context& cx, FunctionPointer& self, Value declared) {
    if (!declared.empty()) return set_result_type(cx, self.own, declared, "restype");
    self.own.result_type.reset();
    self.own.result_check.reset();
    return ok;
}

Status assign_argument_types(Context& cx, FunctionPointer& self, Value declared) {
    if (declared.or_none().is_none()) {
        self.own.converters.reset();
        self.own.argument_types.reset();
        self.given_argument_types.reset();
        return ok;
    }
    TRY(set_argument_types(cx, self.own, declared));
    self.given_argument_types = declared;
    return ok;
}

Value get_argument_types(Context& /*cx*/, FunctionPointer& self) {
    if (!self.given_argument_types.empty()) return self.given_argument_types;
    return self.layout().prototype.argument_types;
}

Status assign_error_check(Context& cx, FunctionPointer& self, Value check) {
    if (!check.empty() && !is_callable(check)) return raise<TypeError>(cx, "the errcheck attribute must be callable");
    self.error_check = check;
    return ok;
}

New<Str> represent(Context& cx, Value self) {
    return format_str(cx, "<{} object at 0x{:x}>", type_name(self), identity_of(self));
}

void define_function(TypeBuilder& type) {
    define_base(type, type_for<FunctionMeta>);
    type.constructor("(*args, **kwargs)", create);
    type.slots.call = slot<call_function>;
    type.slots.repr = represent;
    type.slots.truth = [](Context&, Value self) -> Result<bool> { return self.as<CData>().target() != nullptr; };
    type.property(
        "restype", [](Context&, FunctionPointer& self) { return prototype_of(self).result_type; }, assign_result_type);
    type.method("_reduce_for_crossing()",
                [](Context& cx, Value self) { return crossing_recipe(cx, "reduce_function", self); });
    type.property(
        "_paramflags", [](Context&, FunctionPointer& self) { return self.parameters; }, assign_parameters);
    type.property("argtypes", get_argument_types, assign_argument_types);
    type.property(
        "errcheck", [](Context&, FunctionPointer& self) { return self.error_check; }, assign_error_check);
}

const BuiltinType<FunctionMeta, CType> metaclass{"_ctypes.PyCFuncPtrType", type_for<CType>, define_metaclass<lay_out>};
const BuiltinType<FunctionPointer> function_type{"_ctypes.CFuncPtr", type_for<CData>, define_function};

}  // namespace
}  // namespace skerry::py::ctypes
