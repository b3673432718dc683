#include "modules/support/c_strings.hpp"

#include <vector>

#include "eval/object/prelude.hpp"
#include "interp/environment.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {

Status CStrings::fill(Context& cx, Value items) {
    TRY(for_each(cx, items, [&](const Ref<>& item) -> Status {
        Ref<Bytes> bytes = TRY(path_as_bytes(cx, item));
        TRY(owners_.push(cx, std::move(bytes)));
        return pointers_.push(cx, owners_.back()->data);
    }));
    return pointers_.push(cx, nullptr);
}

Status CStrings::fill_from_environment(Context& cx) {
    const std::vector<char*> entries = interp::environment_now();
    return pointers_.append(cx, entries.data(), std::ssize(entries));
}

}  // namespace skerry::py
