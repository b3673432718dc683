// What `pwd` and `grp` share: looking an entry up by its name or its number, and listing them all.
#pragma once

#include <deque>
#include <mutex>
#include <string>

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

// `next` is getpwent_r or getgrent_r, between `rewind` and `close`. The position in a database belongs to the process,
// so a listing is read whole, by one thread at a time.
template <auto describe, class Entry>
New<> list_accounts(Context& cx, void (*rewind)(), int (*next)(Entry*, char*, std::size_t, Entry**), void (*close)()) {
    struct Record {
        Entry entry{};
        std::string room = std::string(256, '\0');  // for the entry's strings
    };
    static constinit std::mutex position;
    std::deque<Record> records(1);  // the last is the one to fill
    int error = 0;
    const auto read_all = [&] {
        while (error == 0 || error == ERANGE) {
            Record& record = records.back();
            Entry* found = nullptr;
            error = next(&record.entry, record.room.data(), record.room.size(), &found);
            if (error == ERANGE) record.room.resize(record.room.size() * 2);
            if (error == 0) records.emplace_back();
        }
    };
    run_aside(cx, [&] {
        const std::lock_guard lock(position);
        rewind();
        try {
            read_all();
        } catch (const std::bad_alloc&) {
            error = ENOMEM;
        }
        close();
    });
    if (error == ENOMEM) return raise_no_memory(cx);
    records.pop_back();
    Ref<List> entries = TRY(make<List>(cx));
    for (const Record& record : records) {
        const Ref<> entry = TRY(describe(cx, record.entry));
        TRY(entries->append(cx, entry));
    }
    return entries;
}

}  // namespace skerry::py
