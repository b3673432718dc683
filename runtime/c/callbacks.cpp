// What Python calls in the host: functions, the modules that hold them, writers and loaders.
#include "runtime/c/callbacks.hpp"

#include "runtime/binding/description.hpp"

struct skerry_module {
    skerry::Module module;
};

namespace skerry::c {
namespace {

constexpr std::size_t most_parameters = 255;

// Runs `skerry_error* callback(skerry_value** result)`, and takes over both things that it gives.
template <class Callback>
Value result_of(Callback callback) {
    skerry_value* stored = skerry_none();
    skerry_error* const error = callback(&stored);
    Taken result(stored);
    throw_if_failed(error);
    return result.release();
}

Value call_with(std::span<const Value> arguments, skerry_callback callback, void* data) {
    constexpr std::size_t most_on_stack = 8;
    const skerry_value* few[most_on_stack]{};
    std::vector<const skerry_value*> many(arguments.size() > most_on_stack ? arguments.size() : 0);
    const skerry_value** const handles = many.empty() ? few : many.data();
    std::ranges::transform(arguments, handles, lend);
    return result_of([&](skerry_value** result) { return callback(data, handles, arguments.size(), result); });
}

// Module::def takes the count of parameters from a type, so this describes the function by itself.
Value make_function(const char* name, std::size_t count, unsigned flags, skerry_callback callback, HostData& data) {
    check_flags(flags, SKERRY_RELEASE_GIL | SKERRY_LIVE_ARGUMENTS);
    if (count > most_parameters) throw Error("ValueError", "too many parameters");
    const bool is_live = (flags & SKERRY_LIVE_ARGUMENTS) != 0;
    const int levels = is_live ? detail::levels_of<Object> : detail::levels_of<Value>;
    const bool releases_gil = (flags & SKERRY_RELEASE_GIL) != 0;
    const std::string own_name = required(name, "name");
    const auto body = [callback, shared = data.share()](std::span<const Value> arguments) {
        return call_with(arguments, callback, shared->get());
    };
    return detail::make_untyped_function(own_name, count, levels, releases_gil, body);
}

std::optional<std::string> source_in(const Value& given) {
    if (given.find<Value::None>() != nullptr) return std::nullopt;
    if (const auto* bytes = given.find<Bytes>()) return bytes->data;
    return borrow_as<std::string>(lend(given), "a str, bytes or None from the loader");
}

}  // namespace

const Module& module_in(const skerry_module* handle) { return required(handle, "module")->module; }

Writer adapt(skerry_writer writer, HostData& data) {
    if (writer == nullptr) return {};
    return [writer, shared = data.share()](std::string_view text) { writer(shared->get(), text.data(), text.size()); };
}

Loader adapt(skerry_loader loader, HostData& data) {
    if (loader == nullptr) return {};
    return [loader, shared = data.share()](std::string_view view) -> std::optional<std::string> {
        // C would see only the start of such a name, and give another module's source.
        if (view.find('\0') != std::string_view::npos) return std::nullopt;
        const std::string name(view);
        return source_in(result_of([&](skerry_value** source) { return loader(shared->get(), name.c_str(), source); }));
    };
}

}  // namespace skerry::c

using namespace skerry::c;

skerry_value* skerry_function(const char* name, size_t count, unsigned flags, skerry_callback callback, void* data,
                              skerry_release release) {
    HostData taken(data, release);
    return make_value([&] { return make_function(name, count, flags, required(callback, "callback"), taken); });
}

skerry_error* skerry_module_new(const char* name, skerry_module** module) {
    return attempt([&] {
        skerry_module*& made = emptied(module, "the place for the module");
        made = new skerry_module{skerry::Module(required(name, "name"))};
    });
}

skerry_error* skerry_module_set(skerry_module* module, const char* name, skerry_value* member) {
    Taken taken(member);
    return attempt([&] { required(module, "module")->module.constant(required(name, "name"), taken.release()); });
}

void skerry_module_free(skerry_module* module) { delete module; }
