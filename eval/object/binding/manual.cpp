#include "eval/object/binding/manual.hpp"

#include <cstring>
#include <string>

#include "eval/object/prelude.hpp"

namespace skerry::py {
namespace {

constexpr char manual[] =
#include <manual.inc>
    ;

// Empty if there is none.
std::string_view entry_for(std::string_view holder, std::string_view member = {}) {
    std::string name = std::string("#").append(holder);
    if (!member.empty()) name.append(".").append(member);
    std::string_view rest(manual, sizeof manual - 1);
    do {
        const auto* found = static_cast<const char*>(memmem(rest.data(), rest.size(), name.data(), name.size()));
        if (found == nullptr) return {};
        rest.remove_prefix(found - rest.data() + name.size());
    } while (!rest.starts_with(' ') && !rest.starts_with('\n'));
    rest.remove_prefix(rest.find('\n') + 1);
    const std::string_view entry = rest.substr(0, rest.find("\n#"));
    return entry.substr(0, entry.find_last_not_of('\n') + 1);
}

New<> text_or_none(Context& cx, std::string_view entry) {
    if (entry.empty()) return none;
    return make_str(cx, entry);
}

}  // namespace

New<> manual_for_type(Context& cx, const Type& type) {
    return text_or_none(cx, entry_for(type.display_name->latin1()));
}

New<> manual_for_member(Context& cx, const Type& owner, const Str& name) {
    const std::string_view type_name = owner.display_name->latin1();
    const std::string siblings = std::string(type_name.substr(0, type_name.rfind('.') + 1)).append("*");
    for (const std::string_view holder : {type_name, std::string_view(siblings), std::string_view("*")}) {
        const std::string_view entry = entry_for(holder, name.latin1());
        if (!entry.empty()) return make_str(cx, entry);
    }
    return none;
}

New<> manual_for_function(Context& cx, const Str& module, const Str& name) {
    return text_or_none(cx, entry_for(module.latin1(), name.latin1()));
}

}  // namespace skerry::py
