#include "interp/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <list>
#include <mutex>
#include <span>
#include <string>
#include <unordered_set>

namespace skerry::interp {
namespace {

struct Storage {
    std::mutex mutex;                         // for those who change the environment, or need all of it at one moment
    std::list<std::vector<char*>> arrays;     // the last is in use, unless the host has replaced it
    std::unordered_set<std::string> entries;  // so that setting a value again takes no more memory
};

// Never destroyed, since `environ` is read while the process exits.
Storage& storage() {
    static auto* const kept = new Storage;
    return *kept;
}

// A reader that follows the pointer must find all that it leads to already written.
template <class Pointer>
void publish(Pointer& place, Pointer value) {
    std::atomic_ref(place).store(value, std::memory_order_release);
}

std::span<char*> current_entries() {
    char** const first = environ;
    std::size_t count = 0;
    while (first != nullptr && first[count] != nullptr) ++count;
    return {first, count};
}

// Null if there is none.
char** find_entry(std::span<char*> entries, std::string_view name) {
    const char* const value = std::getenv(std::string(name).c_str());
    if (value == nullptr) return nullptr;
    const char* const entry = value - name.size() - 1;
    const auto place = std::find(entries.data(), entries.data() + entries.size(), entry);
    return place != entries.data() + entries.size() ? place : nullptr;
}

bool is_in_own_array(char** place) {
    if (storage().arrays.empty()) return false;
    std::vector<char*>& array = storage().arrays.back();
    return std::greater_equal()(place, array.data()) && std::less()(place, array.data() + array.size());
}

// Doubling keeps all the arrays that are left behind smaller than the one in use.
std::span<char*> move_to_larger_array(std::span<char*> entries) {
    constexpr std::size_t least_room = 16;
    std::vector<char*>& array = storage().arrays.emplace_back(2 * entries.size() + least_room);
    std::ranges::copy(entries, array.begin());
    publish(environ, array.data());
    return {array.data(), entries.size()};
}

std::span<char*> own_entries() {
    const std::span<char*> entries = current_entries();
    return is_in_own_array(entries.data()) ? entries : move_to_larger_array(entries);
}

void add_entry(std::span<char*> entries, char* entry) {
    std::vector<char*>& array = storage().arrays.back();
    char** const end = entries.data() + entries.size();
    if (end != &array.back()) {
        publish(*end, entry);  // the rest of the array is null
    } else if (entries.data() != array.data()) {
        // Removals leave room at the front. Using it keeps a program that sets and unsets from growing.
        char** const first = entries.data() - 1;
        publish(*first, entry);
        publish(environ, first);
    } else {
        add_entry(move_to_larger_array(entries), entry);
    }
}

}  // namespace

void set_variable(std::string_view name, std::string_view value) {
    std::string text = std::string(name).append("=").append(value);
    const std::lock_guard lock(storage().mutex);
    const std::string& kept = *storage().entries.insert(std::move(text)).first;
    char* const entry = const_cast<char*>(kept.c_str());
    const std::span<char*> entries = own_entries();
    if (char** const place = find_entry(entries, name)) {
        publish(*place, entry);
    } else {
        add_entry(entries, entry);
    }
}

// The entries before the unwanted one each move a place towards the end, and then `environ` steps over the first.
// A process may be started with a name more than once, so this repeats.
void unset_variable(std::string_view name) {
    const std::lock_guard lock(storage().mutex);
    std::span<char*> entries = own_entries();
    while (char** place = find_entry(entries, name)) {
        for (; place != entries.data(); --place) publish(*place, *(place - 1));
        entries = entries.subspan(1);
        publish(environ, entries.data());
    }
}

std::vector<char*> environment_now() {
    const std::lock_guard lock(storage().mutex);
    const std::span<char*> entries = current_entries();
    std::vector<char*> copy(entries.size() + 1);
    std::ranges::copy(entries, copy.begin());
    return copy;
}

}  // namespace skerry::interp
