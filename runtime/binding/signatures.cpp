#include "runtime/binding/signatures.hpp"

#include <charconv>
#include <cmath>

#include "eval/object/binding/word_list.hpp"
#include "runtime/values.hpp"

namespace skerry {
namespace detail {
namespace {

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
    std::string text;
    for (const std::string& part : parts) {
        if (&part != &parts.front()) text += separator;
        text += part;
    }
    return text;
}

std::string escaped(std::string_view text, bool keeps_lines) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string result;
    for (const char character : text) {
        const auto code = static_cast<unsigned char>(character);
        if (character == '\n') {
            result += keeps_lines ? "\n" : "\\n";
        } else if (code < ' ') {
            result += {'\\', 'x', digits[code / digits.size()], digits[code % digits.size()]};
        } else if (character == '\\' || character == '"') {
            result += {'\\', character};
        } else {
            result += character;
        }
    }
    return result;
}

std::string real_literal(double number) {
    if (!std::isfinite(number)) return "...";
    char room[32];
    std::string text(room, std::to_chars(std::begin(room), std::end(room), number).ptr);
    if (text.find_first_of(".e") == std::string::npos) text += ".0";
    return text;
}

// Three dots stand for whatever has no short literal.
std::string literal_of(const Value& value) {
    if (value.find<Value::None>() != nullptr) return "None";
    if (const auto* truth = value.find<bool>()) return *truth ? "True" : "False";
    if (const auto* number = value.find<std::int64_t>()) return std::to_string(*number);
    if (const auto* number = value.find<double>()) return real_literal(*number);
    if (const auto* text = value.find<std::string>()) return '"' + escaped(*text, false) + '"';
    return "...";
}

// C++ allows these as names, but Python's syntax has no way to write them.
bool is_keyword(std::string_view name) {
    constexpr std::string_view keywords =
        "False None True and as assert async await break class continue def del elif else except finally for from "
        "global if import in is lambda nonlocal not or pass raise return try while with yield";
    return py::lists_word(keywords, name);
}

// Writes the parameters of one overload. `describe(name, parameter, named)` gives each but self.
template <class Describe>
std::string parameter_list(const Function& function, const Overload& overload, bool shows_self, Describe describe) {
    std::vector<std::string> parts;
    std::size_t positional_only = 0;
    if (shows_self) parts.emplace_back("self");
    for (std::size_t index = function.hidden(); index < overload.parameters.size(); ++index) {
        const std::size_t place = index - function.hidden();
        const arg* const named = overload.names.empty() ? nullptr : &overload.names[place];
        std::string name = named != nullptr ? named->name : "arg" + std::to_string(place + 1);
        if (named == nullptr || is_keyword(name)) positional_only = parts.size() + 1;
        if (is_keyword(name)) name += "_";
        parts.push_back(describe(name, *overload.parameters[index], named));
    }
    if (positional_only > 0) parts.emplace(parts.begin() + positional_only, "/");
    return "(" + joined(parts, ", ") + ")";
}

// Writes types and signatures. In a stub, a type's name is its path from the stub's module.
class TypeWriter {
public:
    explicit TypeWriter(const Catalogue& catalogue, const ModuleContents* stubbed = nullptr)
        : catalogue_(catalogue), stubbed_(stubbed) {}

    std::string name_of(const NamedType& named) {
        const bool is_nested = stubbed_ != nullptr && named.module.starts_with(stubbed_->name + ".");
        return is_nested ? named.module.substr(stubbed_->name.size() + 1) + "." + named.name : named.name;
    }
    std::string name_of(const std::type_info& type) {
        if (const Class* bound = catalogue_.find_class(type)) return name_of(*bound);
        if (const Enumeration* bound = catalogue_.find_enumeration(type)) return name_of(*bound);
        return stubbed_ != nullptr ? use("Any") : name_of_type(type);
    }
    std::string hint(const Hint& given, bool is_parameter) {
        if (given.bound != nullptr) return name_of(*given.bound);
        const std::string name = use(is_parameter && given.accepted_name != nullptr ? given.accepted_name : given.name);
        if (name == "Callable") return callable(given.parts, is_parameter);
        if (given.parts.empty()) return name;
        if (name == "|") return hints(given.parts, is_parameter, " | ");
        return name + "[" + hints(given.parts, is_parameter, ", ") + "]";
    }
    std::string parameters(const Function& function, const Overload& overload, bool shows_self) {
        const auto describe = [&](const std::string& name, const Parameter& parameter, const arg* named) {
            const std::string typed = name + ": " + hint(*parameter.hint, true);
            return named != nullptr && named->fallback ? typed + " = " + default_of(*named->fallback) : typed;
        };
        return parameter_list(function, overload, shows_self, describe);
    }
    std::string result(const Overload& overload) { return " -> " + hint(*overload.shape->result_hint, false); }
    std::string type_of(const Value& value) {
        if (const auto* instance = value.find<Instance>()) return name_of(*instance->type);
        if (const auto* member = value.find<Enumerator>()) return name_of(*member->type);
        if (const auto* time = value.find<Time>())
            return use(time->is_date ? "datetime.datetime" : "datetime.timedelta");
        // In the order of Value::Data.
        constexpr const char* names[] = {"None",
                                         "bool",
                                         "int",
                                         "float",
                                         "str",
                                         "bytes",
                                         "int",
                                         "list[Any]",
                                         "tuple[Any, ...]",
                                         "dict[Any, Any]",
                                         "csp.Channel[Any]",
                                         "Any",
                                         "Any",
                                         "Any",
                                         "Any",
                                         "set[Any]",
                                         "Any",
                                         "pathlib.Path",
                                         "memoryview"};
        static_assert(std::size(names) == std::variant_size_v<Value::Data>);
        return use(names[value.data.index()]);
    }

    // Notes a name that may need an import.
    std::string use(const char* name) {
        used_.insert(name);
        return name;
    }
    [[nodiscard]] std::string imports() const {
        constexpr std::pair<const char*, const char*> sources[] = {
            {"csp.", "import csp"},
            {"datetime.", "import datetime"},
            {"enum.", "import enum"},
            {"os.", "import os"},
            {"pathlib.", "import pathlib"},
            {"ReadableBuffer", "from _typeshed import ReadableBuffer"},
            {"WriteableBuffer", "from _typeshed import WriteableBuffer"},
            {"Callable", "from collections.abc import Callable"},
            {"Any", "from typing import Any"},
            {"overload", "from typing import overload"}};
        std::string text;
        for (const auto& source : sources) {
            const auto needs_it = [&](const std::string& name) { return name.find(source.first) != std::string::npos; };
            if (std::ranges::any_of(used_, needs_it)) text.append(source.second).append("\n");
        }
        return text;
    }

private:
    std::string hints(std::span<const Hint* const> parts, bool is_parameter, std::string_view separator) {
        std::vector<std::string> texts;
        for (const Hint* part : parts) texts.push_back(hint(*part, is_parameter));
        return joined(texts, separator);
    }
    // The last part is the result. A callback's arguments go the opposite way to the callback itself.
    std::string callable(std::span<const Hint* const> parts, bool is_parameter) {
        const std::string arguments = hints(parts.first(parts.size() - 1), !is_parameter, ", ");
        return "Callable[[" + arguments + "], " + hint(*parts.back(), is_parameter) + "]";
    }
    std::string default_of(const Value& value) {
        const auto* member = value.find<Enumerator>();
        const Enumeration* bound = member != nullptr ? catalogue_.find_enumeration(*member->type) : nullptr;
        if (bound == nullptr) return literal_of(value);
        for (const auto& [name, number] : bound->members) {
            if (number == member->number && !is_keyword(name)) return name_of(*bound) + "." + name;
        }
        return "...";
    }

    const Catalogue& catalogue_;
    const ModuleContents* stubbed_;
    std::set<std::string> used_;
};

// One file cannot hold a module within a module, so a submodule is written as a class of static members.
class StubWriter {
public:
    explicit StubWriter(const ModuleContents& root) : root_(root), types_(catalogue_, &root) {
        list_modules(root, catalogue_.modules);
    }

    std::string write() {
        docstring(root_.doc);
        const std::string head = std::exchange(text_, {});
        module(root_);
        return head + types_.imports() + text_;
    }

private:
    static constexpr std::size_t indent_step = 4;

    void line(std::string_view text) { text_.append(indent_, ' ').append(text).append("\n"); }
    void docstring(std::string_view text) {
        if (!text.empty()) line(R"(""")" + escaped(text, true) + R"(""")");
    }
    template <class Body>
    void block(const std::string& heading, std::string_view doc, Body body) {
        line(heading);
        indent_ += indent_step;
        const std::size_t start = text_.size();
        docstring(doc);
        body();
        if (text_.size() == start) text_.replace(start - 1, 1, " ...\n");
        indent_ -= indent_step;
    }
    template <class Body>
    void class_block(std::string_view name, const std::vector<std::string>& bases, std::string_view doc, Body body) {
        const std::string base_list = bases.empty() ? "" : "(" + joined(bases, ", ") + ")";
        text_ += "\n";
        block("class " + std::string(name) + base_list + ":", doc, body);
    }
    void definition(const std::string& signature, std::string_view doc) {
        block("def " + signature + ":", doc, [] {});
    }

    void function(const std::string& name, const Function& described) {
        if (is_keyword(name)) return;
        const bool has_self = described.kind != Function::Kind::plain;
        const bool is_constructor = described.kind == Function::Kind::constructor;
        for (const Overload& overload : described.overloads) {
            if (described.overloads.size() > 1) line("@" + types_.use("overload"));
            if (!has_self && indent_ > 0) line("@staticmethod");
            const std::string result = is_constructor ? " -> None" : types_.result(overload);
            definition(name + types_.parameters(described, overload, has_self) + result, described.doc);
        }
    }
    void property(const Property& described) {
        const Function& getter = *described.getter;
        if (is_keyword(getter.name)) return;
        line("@property");
        definition(getter.name + "(self)" + types_.result(getter.overloads.front()), getter.doc);
        if (described.setter == nullptr) return;
        std::vector<std::string> accepted;
        for (const Overload& setter : described.setter->overloads) {
            if (!setter.parameters.empty()) accepted.push_back(types_.hint(*setter.parameters.back()->hint, true));
        }
        line("@" + getter.name + ".setter");
        definition(getter.name + "(self, value: " + joined(accepted, " | ") + ") -> None", {});
    }
    void bound_class(const Class& described) {
        std::vector<std::string> bases;
        for (const std::type_info* base : described.bases) bases.push_back(types_.name_of(*base));
        class_block(described.name, bases, described.doc, [&] {
            if (described.constructor != nullptr) function("__init__", *described.constructor);
            for (const Property& each : described.properties) property(each);
            for (const SharedFunction& method : described.methods) function(method->name, *method);
        });
    }
    void enumeration(const Enumeration& described) {
        const std::string base = types_.use(described.is_integer ? "enum.IntEnum" : "enum.Enum");
        class_block(described.name, {base}, described.doc, [&] {
            for (const auto& [name, number] : described.members) {
                if (is_keyword(name)) continue;
                const auto bits = static_cast<std::uint64_t>(number);
                line(name + " = " + (described.is_signed ? std::to_string(number) : std::to_string(bits)));
            }
            if (!described.is_integer) definition("__index__(self) -> int", {});
        });
    }
    void exception(const Exception& described) {
        const Exception* const parent = catalogue_.find_base_exception(*described.type);
        std::vector<std::string> bases;
        if (parent != nullptr) bases.push_back(types_.name_of(*parent));
        if (parent == nullptr || described.base != "Exception") bases.push_back(described.base);
        class_block(described.name, bases, described.doc, [] {});
    }
    void module(const ModuleContents& described) {
        for (const Enumeration& each : described.enumerations) enumeration(each);
        for (const Exception& each : described.exceptions) exception(each);
        for (const Class& each : described.classes) bound_class(each);
        for (const Module& each : described.submodules) {
            const ModuleContents& inner = Access::contents_of(each);
            class_block(inner.leaf(), {}, inner.doc, [&] { module(inner); });
        }
        if (indent_ == 0 && !described.members.empty()) text_ += "\n";
        for (const auto& [name, value] : described.members) {
            if (const auto* shared = value.find<SharedFunction>()) {
                function(name, **shared);
            } else if (!is_keyword(name)) {
                line(name + ": " + types_.type_of(value));
            }
        }
    }

    const ModuleContents& root_;
    Catalogue catalogue_;
    TypeWriter types_;
    std::string text_;
    std::size_t indent_ = 0;
};

}  // namespace

std::vector<std::string> signatures_of(const Function& function, const Catalogue& catalogue) {
    TypeWriter types(catalogue);
    std::vector<std::string> lines;
    for (const Overload& overload : function.overloads) {
        const std::string result = function.kind == Function::Kind::constructor ? "" : types.result(overload);
        lines.push_back(function.name + types.parameters(function, overload, function.hidden() > 0) + result);
    }
    return lines;
}

std::string documentation_of(const Function& function, const Catalogue& catalogue) {
    const std::string signatures = joined(signatures_of(function, catalogue), "\n");
    return function.doc.empty() ? signatures : signatures + "\n\n" + function.doc;
}

std::string text_signature_of(const Function& function) {
    if (function.overloads.size() != 1) return {};
    const auto describe = [](const std::string& name, const Parameter& /*parameter*/, const arg* named) {
        return named != nullptr && named->fallback ? name + "=" + literal_of(*named->fallback) : name;
    };
    return parameter_list(function, function.overloads.front(), function.kind != Function::Kind::plain, describe);
}

}  // namespace detail

std::string Module::stub() const { return detail::StubWriter(detail::Access::contents_of(*this)).write(); }

}  // namespace skerry
