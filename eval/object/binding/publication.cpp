#include "eval/object/binding/publication.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "eval/object/binding/binding.hpp"
#include "eval/object/bytes/bytes.hpp"
#include "eval/object/classes/class.hpp"
#include "eval/object/classes/module.hpp"
#include "eval/object/core/names.hpp"
#include "eval/object/sequences/tuple.hpp"
#include "eval/object/tables/dict.hpp"
#include "interp/memory/page_pool.hpp"

namespace skerry::py {
namespace {

// Written only while the library is being loaded.
constinit const TypeDefinition* type_definitions = nullptr;
constinit const BuiltinModule* module_definitions = nullptr;

struct PublishedModule {
    Dict* contents = nullptr;
    std::vector<ModuleBuilder::Initializer> initializers;
};

Values values_of(const std::vector<Value>& values) { return {values.data(), static_cast<Size>(values.size())}; }

// Owns the heap that the built-in objects live in, and so is never destroyed.
class Publication {
public:
    Publication() {
        interpreter_.current = &cx_;
        interpreter_.collector.enabled = false;
        if (publish().failed() && mistake.empty()) mistake = "(out of memory)";
    }

    [[nodiscard]] const PublishedModule* find_module(const Str& name) const {
        const auto found = std::find_if(module_names.begin(), module_names.end(),
                                        [&](Value known) { return known.as<Str>().equals(name); });
        return found == module_names.end() ? nullptr : &modules_[found - module_names.begin()];
    }

    std::string_view mistake;
    std::vector<Value> types;
    std::vector<Value> module_names;

private:
    using Parts = std::span<const TypeDefinition* const>;

    Status publish() {
        // Every type gets its layout before any is defined, since defining one makes instances of others.
        for (const TypeDefinition* definition = type_definitions; definition != nullptr;
             definition = definition->next) {
            definitions_.push_back(definition);
            if (!definition->name.empty()) lay_out(*definition);
        }
        std::stable_sort(definitions_.begin(), definitions_.end(), by_type);
        TRY(publish_static_names(cx_));
        for (const Value type : types) TRY(define(type.as<Type>()));
        return define_modules();
    }

    static bool by_type(const TypeDefinition* left, const TypeDefinition* right) { return &left->type < &right->type; }

    void lay_out(const TypeDefinition& definition) {
        Type& type = definition.type;
        types.emplace_back(type);
        type.count = Object::immortal_count;
        type.type = &type_for<Type>;
        type.version = types.size() * version_step;
        type.family = definition.layout.family;
        type.instance_size = definition.layout.size;
        type.dispose = definition.layout.dispose;
        type.destruct = definition.layout.destruct;
        type.visit_instance = definition.layout.visit;
        type.prefix_size = prefix_size_of(type);
        type.native = &type;
        type.base = &type == &type_for<Object> ? nullptr : definition.base;
    }

    // The main definition of a type, which has its name, and any that only add methods.
    [[nodiscard]] Parts parts_of(const Type& type) const {
        const auto first = std::partition_point(definitions_.begin(), definitions_.end(),
                                                [&](const TypeDefinition* other) { return &other->type < &type; });
        const auto last = std::find_if(first, definitions_.end(), [&](auto* other) { return &other->type != &type; });
        return {first, last};
    }

    // Defines the bases first, since a type inherits from what they have become.
    Status define(Type& type) {
        if (type.dict != nullptr) return ok;
        const Parts parts = parts_of(type);
        const auto found = std::find_if(parts.begin(), parts.end(), [](auto* part) { return !part->name.empty(); });
        if (found == parts.end()) {
            mistake = "(a base type with no definition)";
            return Raised{};
        }
        const TypeDefinition& main = **found;
        Type* const bases[] = {type.base, main.second_base};
        for (Type* base : bases) {
            if (base == nullptr) continue;
            TRY(define(*base));
            type.flags |= base->flags & ~Type::subclassable;
            if (type.family == Family::other) type.family = base->family;
        }
        TRY(name_and_link(type, main));
        TRY(fill_namespace(type, main.name, parts));
        for (const Type* base : bases) {
            if (base != nullptr) inherit_slots(type, *base);
        }
        type.prefix_size = prefix_size_of(type);
        choose_constructors(type);
        freeze(type.dict);
        return ok;
    }

    Status fill_namespace(Type& type, std::string_view dotted_name, Parts parts) {
        TypeBuilder builder(cx_, type, mistake);
        const std::size_t dot = dotted_name.rfind('.');
        if (dot != std::string_view::npos) {
            Str* const module = TRY(publish_name(cx_, dotted_name.substr(0, dot)));
            builder.add("__module__", module);
        }
        for (const TypeDefinition* part : parts) {
            if (part->define != nullptr) part->define(builder);
        }
        add_slot_wrappers(builder);
        if (type.dict->get_name("__doc__"_name).empty()) builder.constant("__doc__", none);
        return ok;
    }

    // It is frozen only once it has been filled.
    Result<Dict*> lasting_dict() {
        Ref<Dict> dict = TRY(make<Dict>(cx_));
        return &dict.leak().as<Dict>();
    }

    Status name_and_link(Type& type, const TypeDefinition& definition) {
        const std::string_view bare_name = definition.name.substr(definition.name.rfind('.') + 1);
        type.display_name = TRY(publish_name(cx_, definition.name));
        type.name = TRY(publish_name(cx_, bare_name));
        type.dict = TRY(lasting_dict());

        // With at most two bases, the MRO is the first one's up to what they share, and then the second one's.
        std::vector<Value> bases;
        std::vector<Value> mro{type};
        for (const Type* base : {type.base, definition.second_base}) {
            if (base == nullptr) continue;
            bases.emplace_back(base);
            for (const Value ancestor : base->mro->values()) {
                std::erase(mro, ancestor);
                mro.push_back(ancestor);
            }
        }
        type.bases = TRY(frozen_tuple(bases));
        type.mro = TRY(frozen_tuple(mro));
        return ok;
    }

    static void choose_constructors(Type& type) {
        type.new_function = type.dict->get_name("__new__"_name);
        type.init_function = type.dict->get_name("__init__"_name);
        if (type.base == nullptr) return;
        if (type.init_function.empty()) type.init_function = type.base->init_function;
        // An inherited constructor would make too small a struct for a type that adds fields.
        if (type.new_function.empty() && type.base != &type_for<Object> &&
            type.instance_size == type.base->instance_size) {
            type.new_function = type.base->new_function;
        }
    }

    Result<Tuple*> frozen_tuple(const std::vector<Value>& items) {
        const Ref<Tuple> tuple = TRY(tuple_from(cx_, values_of(items)));
        freeze(tuple);
        return tuple.get();
    }

    Status start_module(Str& name) {
        Dict* const contents = TRY(lasting_dict());
        module_names.emplace_back(name);
        modules_.push_back({contents, {}});
        TRY(contents->set(cx_, "__name__"_name, name));
        TRY(contents->set(cx_, "__doc__"_name, none));
        TRY(contents->set(cx_, "__package__"_name, ""_name));
        TRY(contents->set(cx_, "__loader__"_name, none));
        return contents->set(cx_, "__spec__"_name, none);
    }

    // Sorting brings the parts of each module together.
    Status define_modules() {
        std::vector<const BuiltinModule*> parts;
        for (const BuiltinModule* part = module_definitions; part != nullptr; part = part->next) parts.push_back(part);
        std::stable_sort(parts.begin(), parts.end(), [](auto* left, auto* right) { return left->name < right->name; });
        for (const BuiltinModule* part : parts) {
            Str* name = TRY(publish_name(cx_, part->name));
            if (module_names.empty() || module_names.back() != name) TRY(start_module(*name));
            ModuleBuilder::Initializer initializer = nullptr;
            ModuleBuilder builder(cx_, *modules_.back().contents, *name, initializer, mistake);
            part->define(builder);
            if (initializer != nullptr) modules_.back().initializers.push_back(initializer);
        }
        for (const PublishedModule& module : modules_) freeze(module.contents);
        return ok;
    }

    interp::PagePool pool_{0};
    interp::Heap heap_{pool_};
    ObjectSpace interpreter_{heap_};
    interp::EvalBreaker breaker_;
    Context cx_{interpreter_, breaker_, nullptr};
    std::vector<const TypeDefinition*> definitions_;  // grouped by type
    std::vector<PublishedModule> modules_;            // in step with module_names
};

const Publication& publication() {
    static const Publication* const published = new Publication;
    return *published;
}

}  // namespace

TypeDefinition::TypeDefinition(Type& defined, std::string_view dotted_name, Layout struct_layout, Type* first_base,
                               Type* other_base, Define definer)
    : type(defined),
      name(dotted_name),
      layout(struct_layout),
      base(first_base),
      second_base(other_base),
      define(definer),
      next(std::exchange(type_definitions, this)) {}

BuiltinModule::BuiltinModule(std::string_view module_name, Define definer)
    : name(module_name), define(definer), next(std::exchange(module_definitions, this)) {}

void freeze(Value value) {
    if (!value.is_object() || value.object().immortal()) return;
    Object& object = value.object();
    object.count = Object::immortal_count;
    Collector::untrack(object);
    if (const Str* text = cast<Str>(value)) static_cast<void>(text->hash());
    if (const Bytes* bytes = cast<Bytes>(value)) bytes->cached_hash = hash_bytes(bytes->data, bytes->size);
    Visitor visit([](Object& referent, void* /*argument*/) { freeze(referent); }, nullptr);
    visit_object(object, visit);
}

std::string_view publish_builtins() { return publication().mistake; }

New<Module> instantiate_builtin_module(Context& cx, const Str& name) {
    const PublishedModule* published = publication().find_module(name);
    if (published == nullptr) return Ref<Module>();
    const Ref<Dict> contents = TRY(copy_dict(cx, *published->contents));
    Ref<Module> module = TRY(make<Module>(cx));
    replace_instance_dict(*module, *contents);
    for (const ModuleBuilder::Initializer initialize : published->initializers) TRY(initialize(cx, *module));
    return module;
}

bool is_builtin_module(const Str& name) { return publication().find_module(name) != nullptr; }

bool has_initializer(const Str& name) {
    const PublishedModule* published = publication().find_module(name);
    return published != nullptr && !published->initializers.empty();
}

Values builtin_module_names() { return values_of(publication().module_names); }

Values builtin_types() { return values_of(publication().types); }

}  // namespace skerry::py
