// What `pwd` and `grp` share: looking an entry up by its name or its number.
#pragma once

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/blocking.hpp"
#include "modules/support/paths.hpp"

namespace skerry::py {

// A field that the database lacks is empty.
inline New<Str> account_field(Context& cx, const char* bytes) {
    return decode_file_name(cx, bytes != nullptr ? bytes : "");
}

// `find` is one of the getpwuid_r family, which keeps the entry's strings in the room that it is given and asks for
// more with ERANGE. The database may be on a network, so it is read aside. `missing` starts the KeyError's message.
template <auto describe, class Key, class Entry>
New<> look_up_account(Context& cx, int (*find)(Key, Entry*, char*, std::size_t, Entry**), Value given,
                      const char* missing) {
    constexpr Size first_room = 4096;
    Ref<Bytes> name;
    Key key{};
    if constexpr (std::is_pointer_v<Key>) {
        if (!is<Str>(given)) return raise<TypeError>(cx, "a name must be str, not {}", type_name(given));
        name = TRY(path_as_bytes(cx, given));
        key = name->data;
    } else {
        constexpr Key no_account = ~Key{};
        const Size number = TRY(to_clamped_size(cx, given));
        key = std::in_range<Key>(number) ? static_cast<Key>(number) : no_account;
    }
    Entry entry{};
    Entry* found = nullptr;
    Vector<char> room;
    int error = 0;
    do {
        TRY(room.resize(cx, room.size() * 2 + first_room));
        run_aside(cx, [&] { error = find(key, &entry, room.data(), room.size(), &found); });
    } while (error == ERANGE);
    if (found == nullptr) return raise<KeyError>(cx, "{} not found: {}", missing, Repr{given});
    return describe(cx, entry);
}

}  // namespace skerry::py
