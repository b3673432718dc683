// What an interpreter remembers of the classes, markers and namespaces that have crossed by value. Here a marker is any
// other object that matters by its identity, such as a TypeVar or a cache.
//
// Each has an Identity, which all its copies share. A Claim on that says "I may yet name it". Every message that names
// it holds one, and so does each interpreter that uses its own copy. The registry keeps its object while anybody has a
// claim: so a class is built once, a pool's globals last between calls, and what comes home is the original.
//
// A sweep finds the objects that only the registry holds, and gives up their claims. An entry that nobody claims is
// dropped. Copies that nobody uses therefore do not keep each other, and go once each interpreter has swept.
#pragma once

#include <atomic>
#include <unordered_map>
#include <vector>

#include "eval/object/prelude.hpp"
#include "interp/clock.hpp"
#include "modules/csp/crossing/wire.hpp"

namespace skerry::py::wire {

class Census;

struct Identity {
    std::atomic<Size> claims = 0;
};

class Claim {
public:
    explicit Claim(std::shared_ptr<Identity> claimed) : identity(std::move(claimed)) { ++identity->claims; }
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim() { --identity->claims; }

    const std::shared_ptr<Identity> identity;
};

// Tells whether a name still has the value that it had, without keeping that value alive. An immutable value has to be
// held, since it may be changed in place under its last reference; a sweep lets go of those that are out of date.
class Witness {
public:
    // The value is empty for a name that is not bound.
    static Result<Witness> of(Context& cx, Value value);

    [[nodiscard]] bool saw(Value current) const;
    // From now on it saw nothing. Gives what it held.
    Ref<> forget();
    void trace(Visitor& visitor) const { visitor.trace(held_); }

private:
    enum class Hold : std::uint8_t { strong, weak, forgotten };

    Ref<> held_;
    Hold hold_ = Hold::strong;
};

// A global that has crossed, or the news that it was deleted.
struct Binding {
    Ref<Str> name;
    Witness value;
    interp::Instant time = 0;  // when it came to have this value, as far as anyone has seen
    bool is_own = false;       // whether this interpreter did that
};

// One thing that a class's definition was made from: a global of a namespace, or with no name the version of a class.
struct Dependency {
    Ref<> holder;
    Ref<Str> name;
    Witness value;
    std::uint64_t version = 0;
};

class Registry {
public:
    // What is kept of one kind counts as using what it holds of the later kinds.
    enum class Kind : std::uint8_t { globals, type, marker };

    // It stays in place for as long as someone holds its object or a claim.
    struct Entry {
        [[nodiscard]] bool has_current_definition() const;

        Ref<> object;
        Kind kind = Kind::marker;
        bool is_original = false;
        std::shared_ptr<Identity> identity;
        std::shared_ptr<Claim> claim;  // null while only the registry holds the object
        // For a class.
        std::shared_ptr<Definition> definition;
        std::vector<Dependency> dependencies;
        interp::Instant newest_read = 0;
        // For a namespace, by interned name.
        std::unordered_map<const Str*, Binding> bindings;
    };

    static Registry& of(Context& cx);
    // The entries that these three give are claimed.
    Entry& entry_for(Value object);
    Entry* find(const std::shared_ptr<Claim>& claim);
    Entry& add(Value object, const std::shared_ptr<Claim>& claim);

    [[nodiscard]] const std::unordered_map<const Identity*, Entry>& entries() const { return entries_; }

    // These may run finalizers.
    void sweep_if_due(Context& cx) {
        if (additions_ >= additions_before_sweep_) sweep(cx);
    }
    void sweep(Context& cx);

private:
    static constexpr Size fewest_additions = 32;

    void forget_stale_values();
    void drop_unclaimed(Context& cx);
    void settle_claims(Census& census, Kind kind);
    void plan_next_sweep(Size objects_seen);

    std::unordered_map<const Identity*, Entry> entries_;
    std::unordered_map<std::uint64_t, Entry*> by_address_;
    Size additions_ = 0;  // since the last sweep
    Size additions_before_sweep_ = fewest_additions;
    bool is_sweeping_ = false;
};

// Lets go of what other interpreters have finished with, if it is time. This may run finalizers.
void tidy_after_crossings(Context& cx);

// Changes whenever an attribute of the class does.
inline std::uint64_t version_of(const Type& type) {
    constexpr int shape_bits = 16;
    return type.version >> shape_bits;
}

}  // namespace skerry::py::wire
