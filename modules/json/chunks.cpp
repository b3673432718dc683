// `_json`: writing with indentation, or to a file, which the library does with the generators of `_make_iterencode`.
//
// `adapt` puts a Chooser in that function's place. Where the chunks go straight to the library's own
// `JSONEncoder.encode` or `json.dump`, it answers with a Walk. Any other caller may count on a generator, or pass
// functions of its own, and gets the library's. A Walk makes the same chunks as the generators, and calls hooks and
// raises errors at the same places between them, so a failed `dump` leaves the same text in its file.
#include <algorithm>
#include <charconv>

#include "eval/object/numbers/float_text.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "modules/json/quoting.hpp"

namespace skerry::py {
namespace {

enum class Kind : std::uint8_t { string, constant, integer, real, array, object, other };

Kind kind_of_instances(const Type& type) {
    if (type.is_subtype_of(type_for<Str>)) return Kind::string;
    if (type.is_subtype_of(type_of(Value::small(0)))) return Kind::integer;
    if (type.is_subtype_of(type_for<Float>)) return Kind::real;
    if (type.is_subtype_of(type_for<List>) || type.is_subtype_of(type_for<Tuple>)) return Kind::array;
    return type.is_subtype_of(type_for<Dict>) ? Kind::object : Kind::other;
}

// As `isinstance` judges, which believes a proxy's `__class__`.
Result<Kind> claimed_kind_of(Context& cx, Value value) {
    const Ref<> claimed = TRY(find_attribute(cx, value, "__class__"_name));
    if (claimed.empty() || !is<Type>(claimed)) return Kind::other;
    return kind_of_instances(claimed.as<Type>());
}

SKERRY_INLINE Result<Kind> kind_of(Context& cx, Value value) {
    if (value.is_small()) return Kind::integer;
    if (is_exactly<Dict>(value)) return Kind::object;
    if (is_exactly<List>(value)) return Kind::array;
    if (is<Str>(value)) return Kind::string;
    if (value.is_none() || value.is_bool()) return Kind::constant;
    if (is_int(value)) return Kind::integer;
    if (is_float(value)) return Kind::real;
    if (is<List>(value) || is<Tuple>(value)) return Kind::array;
    if (is<Dict>(value)) return Kind::object;
    return claimed_kind_of(cx, value);
}

bool is_scalar(Kind kind) { return kind < Kind::array; }

// What a level does next.
enum class Stage : std::uint8_t {
    item,
    object_margin,
    object_start,
    member,
    key,
    colon,
    array_end,
    object_end,
    substituted,  // it only keeps open the value that `default` was given
};

// An array or object that has been begun.
struct Level {
    Ref<> container;
    Ref<> items;  // an exact list, tuple or dict, or else an iterator
    Ref<> key;    // of the member in hand
    Ref<> value;
    Size position = 0;
    Size dict_size = 0;  // when it was begun
    Size taken = 0;
    Stage stage = Stage::item;
    bool is_first = true;
    bool is_flat = false;  // `items` has each key and then its value, and no pairs
};

struct Walk : Object {
    void visit(Visitor& visit) {
        visit(markers, fallback, quote_function, float_function, pending);
        for (Level& level : levels) visit(level.container, level.items, level.key, level.value);
        if (visit.clearing()) state = State::ended;
    }

    enum class State : std::uint8_t { fresh, paused, running, ended };

    Ref<Dict> markers;  // empty if cycles are not looked for
    Ref<> fallback;
    Ref<> quote_function;
    Ref<> float_function;
    Ref<Str> indent;  // empty for none
    Ref<Str> key_separator;
    Ref<Str> item_separator;
    bool ascii_only = false;
    bool sorts_keys = false;
    bool skips_keys = false;
    bool joins_chunks = false;

    State state = State::fresh;
    Ref<> pending;  // a value to write before the innermost level goes on
    Vector<Level> levels;
    Size depth = 0;            // of indentation
    Vector<Ref<Str>> margins;  // a line feed and the indentation, for each depth so far
};

// `key, value = pair`
Status unpack_member(Context& cx, Value pair, Level& level) {
    if (is_exactly<Tuple>(pair) && pair.as<Tuple>().size == 2) {
        level.key = pair.as<Tuple>()[0];
        level.value = pair.as<Tuple>()[1];
        return ok;
    }
    if (!is_iterable(pair)) return raise<TypeError>(cx, "cannot unpack non-iterable {} object", type_name(pair));
    const Ref<> parts = TRY(iterate(cx, pair));
    level.key = TRY(next_item(cx, parts));
    if (level.key.empty()) return raise<ValueError>(cx, "not enough values to unpack (expected 2, got 0)");
    level.value = TRY(next_item(cx, parts));
    if (level.value.empty()) return raise<ValueError>(cx, "not enough values to unpack (expected 2, got 1)");
    const Ref<> extra = TRY(next_item(cx, parts));
    if (!extra.empty()) return raise<ValueError>(cx, "too many values to unpack (expected 2)");
    return ok;
}

// Empty at the end. The level's items are not a dict.
New<> take_item(Context& cx, Level& level) {
    const bool is_list = is_exactly<List>(level.items);
    if (!is_list && !is_exactly<Tuple>(level.items)) return next_item(cx, level.items);
    const Values items = is_list ? level.items.as<List>().items.values() : level.items.as<Tuple>().values();
    if (level.position >= items.size()) return Value();
    const Value item = items[level.position];
    ++level.position;
    return item;
}

// Each key and then its value, in the order of `sorted(members.items())`. Empty unless every key is an exact str.
New<List> sort_by_name(Context& cx, const Dict& members) {
    Vector<const Dict::Entry*> entries;
    TRY(entries.reserve(cx, members.size));
    for (Size position = 0; const Dict::Entry* entry = members.next(position);) {
        if (!is_exactly<Str>(entry->key)) return Ref<List>();
        entries.push_reserved(entry);
    }
    std::ranges::sort(entries, [](const Dict::Entry* left, const Dict::Entry* right) {
        return compare_strs(left->key.as<Str>(), right->key.as<Str>()) < 0;
    });
    Ref<List> sorted = TRY(make<List>(cx));
    TRY(sorted->items.reserve(cx, 2 * members.size));
    for (const Dict::Entry* entry : entries) {
        sorted->items.push_reserved(entry->key);
        sorted->items.push_reserved(entry->value);
    }
    return sorted;
}

// Sets the level's key and value. False at the end.
Result<bool> take_member(Context& cx, Level& level) {
    if (level.is_flat) {
        level.key = TRY(take_item(cx, level));
        level.value = TRY(take_item(cx, level));
        return !level.value.empty();
    }
    if (!is_exactly<Dict>(level.items)) {
        const Ref<> pair = TRY(take_item(cx, level));
        if (pair.empty()) return false;
        TRY(unpack_member(cx, pair, level));
        return true;
    }
    const Dict& members = level.items.as<Dict>();
    if (members.size != level.dict_size) return raise<RuntimeError>(cx, "dictionary changed size during iteration");
    const Dict::Entry* const entry = members.next(level.position);
    if (entry == nullptr) return false;
    if (level.taken == level.dict_size) return raise<RuntimeError>(cx, "dictionary keys changed during iteration");
    ++level.taken;
    // Both are held first, since letting go of the last key may run code that changes the dict.
    Ref<> key = entry->key;
    Ref<> value = entry->value;
    level.key = std::move(key);
    level.value = std::move(value);
    return true;
}

// Takes a Walk forward. Each step gives true if it has written a chunk, which may have no characters.
class Stepper {
public:
    Stepper(Context& cx, Walk& walk) : output(cx), cx_(cx), walk_(walk) {}

    [[nodiscard]] bool is_done() const { return walk_.pending.empty() && walk_.levels.empty(); }

    SKERRY_INLINE Result<bool> step() {
        TRY(check_interrupts(cx_));
        if (!walk_.pending.empty()) return begin_value();
        Level& level = walk_.levels.back();
        switch (level.stage) {
            case Stage::item: return write_item(level);
            case Stage::object_margin: level.stage = Stage::object_start; return write_margin();
            case Stage::object_start: return start_members(level);
            case Stage::member: return begin_member(level);
            case Stage::key: return write_key(level);
            case Stage::colon: return write_colon(level);
            case Stage::array_end: TRY(output.append(']')); break;
            case Stage::object_end: TRY(output.append('}')); break;
            case Stage::substituted: break;
        }
        const bool has_chunk = level.stage != Stage::substituted;
        TRY(leave());
        return has_chunk;
    }

    StrBuilder output;

private:
    // A cycle is looked for among this many outer levels one by one, which is quicker than `markers` is.
    static constexpr Size searched_levels = 16;

    static Value marker_of(Value value) { return Value::small(static_cast<Size>(identity_of(value))); }

    Result<bool> is_open(Value container) {
        const Size count = walk_.levels.size();
        for (Size index = 0; index < smaller(count, searched_levels); ++index) {
            if (walk_.levels[index].container == container) return true;
        }
        if (count <= searched_levels) return false;
        const Ref<> marked = TRY(walk_.markers->get(cx_, marker_of(container)));
        return !marked.empty();
    }

    [[nodiscard]] bool marks_next_level() const {
        return !walk_.markers.empty() && walk_.levels.size() >= searched_levels;
    }

    Status enter(Value container, Stage stage) {
        if (cx_.depth + walk_.levels.size() >= cx_.interpreter.recursion_limit)
            return RecursionGuard::raise_too_deep(cx_, "");
        if (!walk_.markers.empty() && TRY(is_open(container)))
            return raise<ValueError>(cx_, "Circular reference detected");
        if (marks_next_level()) TRY(walk_.markers->set(cx_, marker_of(container), container));
        Level level;
        level.container = container;
        level.stage = stage;
        return walk_.levels.push(cx_, std::move(level));
    }

    Status leave() {
        const Level level = walk_.levels.pop();
        if (marks_next_level()) TRY(walk_.markers->remove(cx_, marker_of(level.container)));
        return ok;
    }

    // So short a text is quicker a character at a time.
    SKERRY_INLINE Status write_separator(const Str& separator) {
        if (separator.length > 2) return output.append(separator);
        for (Size index = 0; index < separator.length; ++index) TRY(output.append(separator[index]));
        return ok;
    }

    Status add_margin() {
        StrBuilder margin(cx_);
        if (walk_.margins.empty()) {
            TRY(margin.append('\n'));
        } else {
            TRY(margin.append(*walk_.margins.back()));
            TRY(margin.append(*walk_.indent));
        }
        Ref<Str> made = TRY(margin.finish());
        return walk_.margins.push(cx_, std::move(made));
    }

    // False if there is no indentation.
    Result<bool> write_margin() {
        if (walk_.indent.empty()) return false;
        while (walk_.margins.size() <= walk_.depth) TRY(add_margin());
        TRY(output.append(*walk_.margins[walk_.depth]));
        return true;
    }

    Result<bool> end_items(Level& level, Stage ending) {
        level.stage = ending;
        --walk_.depth;
        return write_margin();
    }

    // For what only the library's own functions can write, or refuse in their own words.
    Status write_result_of(Value function, Value value) {
        const Ref<> written = TRY(call(cx_, function, value));
        const Ref<Str> text = TRY(to_str(cx_, written));
        return output.append(*text);
    }

    Status write_string(Value value) {
        if (!is<Str>(value)) return write_result_of(walk_.quote_function, value);
        return json::append_quoted(output, value.as<Str>(), walk_.ascii_only);
    }

    Status write_integer(Value value) {
        if (value.is_small()) {
            char digits[sizeof "-9223372036854775808"];
            const char* const end = std::to_chars(digits, digits + sizeof digits, value.as_small()).ptr;
            return output.append_latin1({digits, end});
        }
        const Ref<> int_repr = TRY(get_attribute(cx_, type_of(Value::small(0)), "__repr__"_name));
        return write_result_of(int_repr, value);
    }

    Status write_scalar(Kind kind, Value value) {
        if (kind == Kind::string) return write_string(value);
        if (kind == Kind::integer) return write_integer(value);
        if (value.is_none()) return output.append("null"_name);
        if (value.is_bool()) return output.append(value == true_value ? "true"_name : "false"_name);
        const bool is_plain = &type_of(value) == &type_for<Float> && __builtin_isfinite(float_value(value)) != 0;
        if (!is_plain) return write_result_of(walk_.float_function, value);
        FloatText digits;
        TRY(digits.format(cx_, float_value(value), {.add_dot_zero = true}));
        return output.append_latin1(digits.view());
    }

    Result<bool> begin_value() {
        const Ref<> value = std::move(walk_.pending);
        const Kind kind = TRY(kind_of(cx_, value));
        if (is_scalar(kind)) {
            TRY(write_scalar(kind, value));
            return true;
        }
        if (kind == Kind::other) {
            TRY(enter(value, Stage::substituted));
            walk_.pending = TRY(call(cx_, walk_.fallback, value));
            return false;
        }
        if (!TRY(is_true(cx_, value))) {
            TRY(output.append_latin1(kind == Kind::array ? "[]" : "{}"));
            return true;
        }
        ++walk_.depth;
        if (kind == Kind::object) {
            TRY(enter(value, Stage::object_margin));
            TRY(output.append('{'));
            return true;
        }
        TRY(enter(value, Stage::item));
        const bool is_indexed = is_exactly<List>(value) || is_exactly<Tuple>(value);
        walk_.levels.back().items = is_indexed ? value : TRY(iterate(cx_, value));
        return false;
    }

    Result<bool> write_item(Level& level) {
        Ref<> item = TRY(take_item(cx_, level));
        if (item.empty()) return end_items(level, Stage::array_end);
        TRY(level.is_first ? output.append('[') : write_separator(*walk_.item_separator));
        level.is_first = false;
        TRY(write_margin());
        const Kind kind = TRY(kind_of(cx_, item));
        if (is_scalar(kind)) {
            TRY(write_scalar(kind, item));
        } else {
            walk_.pending = std::move(item);
        }
        return true;
    }

    Result<bool> start_members(Level& level) {
        level.stage = Stage::member;
        if (is_exactly<Dict>(level.container) && !walk_.sorts_keys) {
            level.items = level.container;
            level.dict_size = level.container.as<Dict>().size;
            return false;
        }
        // A longer sort is left to the list, which can be interrupted.
        constexpr Size most_sorted_at_once = 4096;
        if (is_exactly<Dict>(level.container) && level.container.as<Dict>().size <= most_sorted_at_once) {
            level.items = TRY(sort_by_name(cx_, level.container.as<Dict>()));
            level.is_flat = !level.items.empty();
            if (level.is_flat) return false;
        }
        const Ref<> items = TRY(call_method(cx_, level.container, "items"_name));
        const Ref<> iterator = TRY(iterate(cx_, items));
        level.items = iterator;
        if (!walk_.sorts_keys) return false;
        const Ref<List> pairs = TRY(to_list(cx_, iterator));
        TRY(pairs->sort(cx_));
        level.items = pairs;
        return false;
    }

    Raised refuse_key(Value key) {
        const Ref<> claimed = TRY(get_attribute(cx_, key, "__class__"_name));
        const Ref<> name = TRY(get_attribute(cx_, claimed, "__name__"_name));
        return raise<TypeError>(cx_, "keys must be str, int, float, bool or None, not {}", StrOf{name});
    }

    Result<bool> begin_member(Level& level) {
        if (!TRY(take_member(cx_, level))) return end_items(level, Stage::object_end);
        const Kind kind = TRY(kind_of(cx_, level.key));
        if (!is_scalar(kind)) {
            if (walk_.skips_keys) return false;
            return refuse_key(level.key);
        }
        if (kind != Kind::string) {
            Stepper name(cx_, walk_);
            TRY(name.write_scalar(kind, level.key));
            level.key = TRY(name.output.finish());
        }
        level.stage = Stage::key;
        const bool is_first = std::exchange(level.is_first, false);
        if (!is_first) {
            TRY(write_separator(*walk_.item_separator));
            TRY(write_margin());
        }
        if (!walk_.joins_chunks) return !is_first;
        // Nobody waits for these chunks, so they need no step each.
        TRY(write_key(level));
        TRY(write_colon(level));
        return begin_value();
    }

    Result<bool> write_key(Level& level) {
        level.stage = Stage::colon;
        TRY(write_string(level.key));
        return true;
    }

    Result<bool> write_colon(Level& level) {
        level.stage = Stage::member;
        walk_.pending = std::move(level.value);
        TRY(write_separator(*walk_.key_separator));
        return true;
    }

    Context& cx_;
    Walk& walk_;
};

// The next chunk, or all of them as one. Empty at the end.
New<> advance(Context& cx, Walk& walk) {
    Stepper stepper(cx, walk);
    while (!stepper.is_done()) {
        const bool has_chunk = TRY(stepper.step());
        if (has_chunk && !walk.joins_chunks) return stepper.output.finish();
    }
    if (stepper.output.length() == 0) return Value();
    return stepper.output.finish();
}

New<> next_chunk(Context& cx, Value self) {
    Walk& walk = self.as<Walk>();
    if (walk.state == Walk::State::running) return raise<ValueError>(cx, "generator already executing");
    if (walk.state != Walk::State::paused) return Value();
    walk.state = Walk::State::running;
    New<> chunk = advance(cx, walk);
    walk.state = chunk.failed() ? Walk::State::ended : Walk::State::paused;
    if (!chunk.failed() || !error_matches(cx, type_for<StopIteration>)) return chunk;
    // One from a hook must not pass for the end of the text.
    const Ref<BaseException> stop = take_error(cx);
    static_cast<void>(raise<RuntimeError>(cx, "generator raised StopIteration"));
    return caused_by(cx, stop);
}

// `_iterencode(o, 0)`
New<> start_walk(Context& cx, Value self, const Args& args) {
    Walk& walk = self.as<Walk>();
    if (args.count != 2 || args.keywords != nullptr || walk.state != Walk::State::fresh)
        return raise<TypeError>(cx, "_iterencode() takes an object and an indentation level, once");
    walk.pending = args.values[0];
    walk.state = Walk::State::paused;
    return self;
}

struct Chooser : Object {
    void visit(Visitor& visit) { visit(original); }

    Ref<> original;  // the library's `_make_iterencode`
};

// The arguments of `_make_iterencode`, in order.
struct Options {
    Value markers;
    Value fallback;
    Value quote_function;
    Value indent;
    Value float_function;
    Value key_separator;
    Value item_separator;
    Value sorts_keys;
    Value skips_keys;
    Value is_one_shot;
};

bool are_ordinary(const Options& options) {
    const auto is_flag = [](Value value) { return value.is_bool() || value.is_none() || value.is_small(); };
    const bool has_markers = options.markers.is_none() || is_exactly<Dict>(options.markers);
    const bool has_indent = options.indent.is_none() || options.indent.is_small() || is_exactly<Str>(options.indent);
    const bool has_separators = is_exactly<Str>(options.key_separator) && is_exactly<Str>(options.item_separator);
    const bool has_flags = is_flag(options.sorts_keys) && is_flag(options.skips_keys);
    const bool has_quoting = json::quoting_of(options.quote_function) != json::Quoting::other;
    return has_markers && has_indent && has_separators && has_flags && has_quoting;
}

New<> make_walk(Context& cx, const Options& options, bool joins_chunks) {
    Ref<Walk> walk = TRY(make<Walk>(cx));
    walk->markers = cast<Dict>(options.markers);
    walk->fallback = options.fallback;
    walk->quote_function = options.quote_function;
    walk->float_function = options.float_function;
    walk->key_separator = options.key_separator.as<Str>();
    walk->item_separator = options.item_separator.as<Str>();
    walk->ascii_only = json::quoting_of(options.quote_function) == json::Quoting::ascii;
    walk->sorts_keys = TRY(is_true(cx, options.sorts_keys));
    walk->skips_keys = TRY(is_true(cx, options.skips_keys));
    walk->joins_chunks = joins_chunks;
    walk->indent = cast<Str>(options.indent);
    if (options.indent.is_small()) {
        StrBuilder spaces(cx);
        TRY(spaces.append_repeated(' ', options.indent.as_small()));
        walk->indent = TRY(spaces.finish());
    }
    return walk;
}

Result<bool> is_running(Context& cx, const Frame* frame, std::string_view module, std::string_view function) {
    if (frame == nullptr || !frame->code->qualified_name->equals(function)) return false;
    const Ref<> name = TRY(frame->globals->get(cx, "__name__"_name));
    return !name.empty() && is<Str>(name) && name.as<Str>().equals(module);
}

New<> choose(Context& cx, Value self, const Args& args) {
    const Ref<> original = self.as<Chooser>().original;
    constexpr Size option_count = sizeof(Options) / sizeof(Value);
    const bool is_usual_call = args.count == option_count && args.keywords == nullptr &&
                               TRY(is_running(cx, cx.frame, "json.encoder", "JSONEncoder.iterencode"));
    if (!is_usual_call) return call_with(cx, original, args);
    Options options;
    std::memcpy(static_cast<void*>(&options), args.values, sizeof options);
    const Frame* const consumer = cx.frame->back;
    const bool is_joined = TRY(is_running(cx, consumer, "json.encoder", "JSONEncoder.encode"));
    const bool is_known = is_joined || TRY(is_running(cx, consumer, "json", "dump"));
    if (!is_known || !are_ordinary(options)) return call_with(cx, original, args);
    return make_walk(cx, options, is_joined);
}

Status adapt(Context& cx, Module& encoder) {
    const Ref<Chooser> chooser = TRY(make<Chooser>(cx));
    chooser->original = TRY(encoder.dict().get(cx, "_make_iterencode"_name));
    if (chooser->original.empty()) return ok;  // a program's own module of that name
    return encoder.dict().set(cx, "_make_iterencode"_name, chooser);
}

void define_walk(TypeBuilder& type) {
    type.iterator(next_chunk);
    type.slots.call = start_walk;
}

void define_chooser(TypeBuilder& type) {
    type.field("__wrapped__", &Chooser::original);
    type.slots.call = choose;
}

void define_module(ModuleBuilder& module) { module.function("adapt(encoder, /)", adapt); }

const BuiltinType<Walk> walk_type{"_json.Walk", define_walk};
const BuiltinType<Chooser> chooser_type{"_json.Chooser", define_chooser};
const BuiltinModule json_module{"_json", define_module};

}  // namespace
}  // namespace skerry::py
