// Before version 2.7, Expat expands an entity within an entity by recursion, with no limit and no callback, so a long
// chain of them would overflow the stack. A chain cannot be longer than the number of entities that refer to others,
// so those are counted as they are declared, and the stack must have room for them all.
//
// Expat shows a declaration either to the callback for entities or, token by token, to the default one. Installing the
// first would hide the tokens from a program's default handler, so both are watched.
#include <charconv>

#include "modules/pyexpat/parser.hpp"

namespace skerry::py::xml {
namespace {

constexpr Size stack_for_each_entity = 640;
constexpr bool expat_recurses = XML_MAJOR_VERSION == 2 && XML_MINOR_VERSION < 7;

// Whether the text starts with a whole reference to a character which cannot itself start a reference.
bool starts_with_plain_character(std::string_view text) {
    if (!text.starts_with("&#")) return false;
    const bool is_hexadecimal = text.starts_with("&#x");
    text.remove_prefix(is_hexadecimal ? 3 : 2);
    const char* const end = text.data() + text.size();
    std::uint32_t character = 0;
    const std::from_chars_result parsed = std::from_chars(text.data(), end, character, is_hexadecimal ? 16 : 10);
    const bool is_whole = parsed.ec == std::errc() && parsed.ptr != end;
    return is_whole && character != '&' && character != '%';
}

bool may_refer_to_entity(std::string_view text) {
    for (std::size_t at = text.find_first_of("&%"); at != text.npos; at = text.find_first_of("&%", at + 1)) {
        if (!starts_with_plain_character(text.substr(at))) return true;
    }
    return false;
}

}  // namespace

Status check_entity_depth(Context& cx, Parser& self) {
    const Size needed = self.document().nesting_entities * stack_for_each_entity;
    if (!expat_recurses || needed == 0) return ok;
    const auto here = reinterpret_cast<std::intptr_t>(__builtin_frame_address(0));
    const Size room = here - reinterpret_cast<std::intptr_t>(cx.stack_limit);
    if (needed <= room) return ok;
    return raise<RecursionError>(cx, "too many XML entities refer to other entities");
}

Status note_entity_value(Context& cx, Parser& self, std::string_view value) {
    if (!may_refer_to_entity(value)) return ok;
    self.may_be_in_entity = false;  // a long value comes in pieces, and counts once
    ++self.document().nesting_entities;
    return check_entity_depth(cx, self);
}

Status note_markup(Context& cx, Parser& self, std::string_view markup) {
    if (markup == "<!ENTITY") self.may_be_in_entity = true;
    if (markup == ">") self.may_be_in_entity = false;
    const bool marks_parameter_entity = markup == "%";
    if (!self.may_be_in_entity || marks_parameter_entity) return ok;
    return note_entity_value(cx, self, markup);
}

}  // namespace skerry::py::xml
