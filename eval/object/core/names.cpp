#include "eval/object/core/names.hpp"

#include "eval/object/text/str.hpp"

namespace skerry::py {
namespace {

constexpr int latin1_count = 256;
constexpr std::size_t expected_builtin_names = 4096;

// Written only before the first interpreter starts.
constinit bool is_closed = false;
constinit StaticName* static_names = nullptr;
constinit NameTable builtin_names;
constinit Str* latin1_characters[latin1_count] = {};

Str* find_name(const Context& cx, const void* characters, Size length, int width, std::int64_t hash) {
    Str* builtin = builtin_names.find(characters, length, width, hash);
    return builtin != nullptr ? builtin : cx.interpreter.names.find(characters, length, width, hash);
}

bool is_ascii(std::string_view text) {
    unsigned char all = 0;
    for (const char byte : text) all |= static_cast<unsigned char>(byte);
    return all < 0x80;
}

}  // namespace

StaticName::Registration::Registration(StaticName& name) { name.next = std::exchange(static_names, &name); }

Str& latin1_character(std::uint8_t character) { return *latin1_characters[character]; }

Status publish_static_names(Context& cx) {
    if (!builtin_names.reserve(cx.heap, expected_builtin_names)) return Raised{};
    for (StaticName* entry = static_names; entry != nullptr; entry = entry->next) {
        Str& name = *reinterpret_cast<Str*>(entry);
        static_cast<void>(name.hash());
        if (!builtin_names.add(cx.heap, name)) return Raised{};
    }
    for (int code = 0; code < latin1_count; ++code) {
        const auto character = static_cast<char>(code);
        latin1_characters[code] = TRY(publish_name(cx, {&character, 1}));
    }
    return ok;
}

Result<Str*> publish_name(Context& cx, std::string_view text) {
    const auto length = static_cast<Size>(text.size());
    const std::int64_t hash = hash_bytes(text.data(), text.size());
    if (Str* known = builtin_names.find(text.data(), length, 1, hash)) return known;
    const Ref<Str> name = TRY(make_sized<Str>(cx, type_for<Str>, text.size() + 1));
    auto* characters = reinterpret_cast<char*>(name.get() + 1);
    text.copy(characters, text.size());
    characters[length] = '\0';
    name->count = Object::immortal_count;
    name->length = length;
    name->cached_hash = hash;
    name->data = characters;
    name->width = 1;
    name->ascii = is_ascii(text);
    name->interned = !is_closed;
    name->roomy = false;
    name->shared = false;
    if (name->interned && !builtin_names.add(cx.heap, *name)) return Raised{};
    return name.get();
}

void close_builtin_names() { is_closed = true; }

New<Str> intern(Context& cx, Str& text) {
    if (text.interned) return text;
    if (Str* known = find_name(cx, text.data, text.length, text.width, text.hash())) return known;
    Ref<Str> name = text;
    if (text.type != &type_for<Str> || text.immortal()) name = TRY(copy_str_as(cx, type_for<Str>, text));
    name->cached_hash = text.cached_hash;
    if (!cx.interpreter.names.add(cx.heap, *name)) return raise_no_memory(cx);
    name->interned = true;
    return name;
}

New<Str> intern(Context& cx, std::string_view utf8) {
    if (is_ascii(utf8)) {
        const std::int64_t hash = hash_bytes(utf8.data(), utf8.size());
        if (Str* known = find_name(cx, utf8.data(), static_cast<Size>(utf8.size()), 1, hash)) return known;
    }
    const Ref<Str> text = TRY(make_str(cx, utf8));
    return intern(cx, *text);
}

}  // namespace skerry::py
