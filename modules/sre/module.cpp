// `_sre`: patterns, matches and scanners.
#include <string>

#include "eval/object/bytes/lease.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/syntax/unicode.hpp"
#include "modules/sre/engine.hpp"

namespace skerry::py {
namespace {

using re::Anchor;

// The bits of `Pattern::flags`, from the lowest.
constexpr std::string_view flag_names[] = {"TEMPLATE", "IGNORECASE", "LOCALE", "MULTILINE", "DOTALL",
                                           "UNICODE",  "VERBOSE",    "DEBUG",  "ASCII"};
constexpr int unicode_flag = 32;

// How many characters a `repr` shows.
constexpr Size longest_shown_pattern = 200;
constexpr Size longest_shown_match = 50;

struct Pattern : Object {
    void visit(Visitor& visit) { visit(source, group_numbers, group_names); }

    // Tables take as long to make as a few thousand characters take to search, so they wait for that many.
    Result<const Vector<re::Word>*> program_for(Context& cx, Size length) {
        constexpr Size cost_of_starting = 8;
        constexpr Size cost_of_tables = 4096;
        if (!tabled.empty()) return &tabled;
        searched += length + cost_of_starting;
        if (searched < cost_of_tables) return &program;
        Vector<re::Word> made;
        TRY(re::add_tables(cx, program, groups, made));
        tabled = std::move(made);
        return &tabled;
    }

    Ref<> source;
    Ref<Dict> group_numbers;
    Ref<Tuple> group_names;
    Vector<re::Word> program;
    Vector<re::Word> tabled;
    Size searched = 0;
    Size groups = 0;
    int flags = 0;
};

struct Match : Object {
    void visit(Visitor& visit) { visit(pattern, text); }

    Ref<Pattern> pattern;
    Ref<> text;
    Size start = 0;
    Size end = 0;
    Vector<Size> marks;
};

// One text, searched again and again.
struct Search {
    Status begin(Context& cx, Pattern& own_pattern, Value own_text, Size from, Size to) {
        if (!is<Str>(own_text) && !has_buffer(own_text))
            return raise<TypeError>(cx, "expected string or bytes-like object, got '{}'", type_name(own_text));
        if (!own_pattern.source.is_none() && is<Str>(own_pattern.source) != is<Str>(own_text)) {
            return raise<TypeError>(cx, is<Str>(own_text) ? "cannot use a bytes pattern on a string-like object"
                                                          : "cannot use a string pattern on a bytes-like object");
        }
        pattern = own_pattern;
        text = own_text;
        Size length = 0;
        if (const Str* characters = cast<Str>(text)) {
            subject.data = characters->data;
            subject.width = characters->width;
            length = characters->length;
        } else {
            pinned = TRY(Buffer::of(cx, text));
            subject.data = pinned.data();
            subject.width = 1;
            length = pinned.size();
        }
        first = smaller(larger(from, 0), length);
        subject.start = first;
        subject.end = smaller(larger(to, 0), length);
        return ok;
    }
    Result<bool> next(Context& cx, Anchor anchor = Anchor::none) {
        Vector<Size> found = std::move(marks);  // a signal handler might use this search meanwhile
        const Size remaining = larger(subject.end - subject.start, 0);
        const Vector<re::Word>* program = TRY(pattern->program_for(cx, remaining));
        if (ended) return false;
        const bool matches = TRY(re::search(cx, *program, pattern->groups, subject, anchor, was_empty, found));
        ended = !matches;
        if (ended) return false;
        marks = std::move(found);
        was_empty = marks[0] == marks[1];
        subject.start = marks[1];
        return true;
    }
    New<> match(Context& cx) {
        Ref<Match> made = TRY(make<Match>(cx));
        made->pattern = pattern;
        made->text = text;
        made->start = first;
        made->end = subject.end;
        made->marks = std::move(marks);
        return made;
    }
    New<> next_match(Context& cx, Anchor anchor) {
        if (!TRY(next(cx, anchor))) return none;
        return match(cx);
    }

    Ref<Pattern> pattern;
    Ref<> text;
    Buffer pinned;
    re::Subject subject{};
    Size first = 0;
    Vector<Size> marks;
    bool was_empty = false;  // if so, the next match must not be empty at the same place
    bool ended = false;
};

struct Scanner : Object {
    void visit(Visitor& visit) { visit(search.pattern, search.text); }

    Search search;
};

New<> part_of(Context& cx, Value text, Size start, Size stop) {
    if (is<Str>(text)) return substring(cx, text.as<Str>(), start, stop);
    const Buffer bytes = TRY(Buffer::of(cx, text));
    return make_bytes(cx, bytes.view().substr(smaller(start, bytes.size()), stop - start));
}

bool took_part(const Vector<Size>& marks, Size group) {
    return marks[2 * group] >= 0 && marks[2 * group + 1] >= marks[2 * group];
}

New<> group_text(Context& cx, Value text, const Vector<Size>& marks, Size group, Value fallback) {
    if (!took_part(marks, group)) return fallback;
    return part_of(cx, text, marks[2 * group], marks[2 * group + 1]);
}

New<Tuple> all_groups(Context& cx, Value text, const Vector<Size>& marks, Size count, Value fallback) {
    Ref<Tuple> groups = TRY(allocate_tuple(cx, count));
    for (Size index = 0; index < count; ++index)
        (*groups)[index] = TRY(group_text(cx, text, marks, index + 1, fallback));
    return groups;
}

template <Anchor anchor>
New<> find(Context& cx, Pattern& self, Value text, Size from, Size to) {
    Search search;
    TRY(search.begin(cx, self, text, from, to));
    return search.next_match(cx, anchor);
}

New<> find_all(Context& cx, Pattern& self, Value text, Size from, Size to) {
    Search search;
    TRY(search.begin(cx, self, text, from, to));
    Ref<List> found = TRY(make<List>(cx));
    const Ref<> nothing = TRY(part_of(cx, text, 0, 0));
    while (TRY(search.next(cx))) {
        // A pattern's only group is number 1, and without any the whole match is number 0.
        Ref<> item = TRY(self.groups > 1 ? New<>(all_groups(cx, text, search.marks, self.groups, nothing))
                                         : group_text(cx, text, search.marks, self.groups, nothing));
        TRY(found->append(cx, std::move(item)));
    }
    return found;
}

// The text between the matches, with whatever `between(search, pieces)` adds at each. Gives the count through `most`.
template <class Between>
New<List> cut(Context& cx, Pattern& self, Value text, Size& most, Between between) {
    Search search;
    TRY(search.begin(cx, self, text, 0, INT64_MAX));
    Ref<List> pieces = TRY(make<List>(cx));
    Size done = 0;
    Size count = 0;
    for (; most == 0 || count < most; ++count) {
        if (!TRY(search.next(cx))) break;
        Ref<> before = TRY(part_of(cx, text, done, search.marks[0]));
        TRY(pieces->append(cx, std::move(before)));
        done = search.marks[1];
        TRY(between(search, *pieces));
    }
    Ref<> rest = TRY(part_of(cx, text, done, search.subject.end));
    TRY(pieces->append(cx, std::move(rest)));
    most = count;
    return pieces;
}

New<List> split(Context& cx, Pattern& self, Value text, Size most) {
    return cut(cx, self, text, most, [&](Search& search, List& pieces) -> Status {
        const Ref<Tuple> groups = TRY(all_groups(cx, text, search.marks, self.groups, none));
        return pieces.extend(cx, groups);
    });
}

// What takes the place of each match: a function of it, or else pieces that are each text or the number of a group.
struct Replacement {
    Ref<> function;
    Vector<Ref<>> pieces;
};

// The library parses it, into pairs of a place and a group, and a list of texts with None in those places. Its warnings
// count on being called through `_subx`, so that goes first, and leaves the parts in a cache.
Status parse_template(Context& cx, Pattern& self, Value model, Vector<Ref<>>& pieces) {
    const Ref<> prepare = TRY(import_attribute(cx, "re", "_subx"));
    Ref<> prepared = TRY(call(cx, prepare, self, model));
    if (!is_callable(prepared)) return pieces.push(cx, std::move(prepared));
    const Ref<> parse = TRY(import_attribute(cx, "re", "_compile_repl"));
    const Ref<> parsed = TRY(call(cx, parse, model, self));
    const Ref<> groups = TRY(get_item(cx, parsed, Value::small(0)));
    const Ref<List> texts = TRY(to_list(cx, TRY(get_item(cx, parsed, Value::small(1)))));
    TRY(for_each(cx, groups, [&](const Ref<>& pair) -> Status {
        const Ref<> place = TRY(get_item(cx, pair, Value::small(0)));
        const Ref<> group = TRY(get_item(cx, pair, Value::small(1)));
        return set_item(cx, texts, place, group);
    }));
    pieces.swap(texts->items);
    return ok;
}

Status prepare_replacement(Context& cx, Pattern& self, Value given, Replacement& replacement) {
    if (is_callable(given)) {
        replacement.function = given;
        return ok;
    }
    Ref<> model = given;
    if (has_buffer(given)) model = TRY(to_bytes(cx, given));
    const bool is_plain_str = is<Str>(model) && !TRY(contains(cx, model, "\\"_name));
    const bool is_plain_bytes = is<Bytes>(model) && model.as<Bytes>().view().find('\\') == std::string_view::npos;
    if (is_plain_str || is_plain_bytes) return replacement.pieces.push(cx, std::move(model));
    return parse_template(cx, self, model, replacement.pieces);
}

Status add_replacement(Context& cx, const Replacement& replacement, Search& search, List& all) {
    if (!replacement.function.empty()) {
        const Ref<> match = TRY(search.match(cx));
        Ref<> piece = TRY(call(cx, replacement.function, match));
        if (piece.is_none()) return ok;
        return all.append(cx, std::move(piece));
    }
    for (Ref<> piece : replacement.pieces) {
        if (piece.is_small()) {
            const Size group = piece.as_small();
            if (group < 0 || group > search.pattern->groups) return raise<IndexError>(cx, "no such group");
            piece = TRY(group_text(cx, search.text, search.marks, group, {}));
        }
        if (!piece.empty()) TRY(all.append(cx, std::move(piece)));
    }
    return ok;
}

template <bool with_count>
New<> substitute(Context& cx, Pattern& self, Value given, Value text, Size most) {
    Replacement replacement;
    TRY(prepare_replacement(cx, self, given, replacement));
    const auto replace = [&](Search& search, List& all) { return add_replacement(cx, replacement, search, all); };
    const Ref<List> pieces = TRY(cut(cx, self, text, most, replace));
    const Ref<> nothing = TRY(part_of(cx, text, 0, 0));
    Ref<> joined = TRY(call_method(cx, nothing, "join"_name, pieces));
    if (with_count) return pack(cx, joined, most);
    return joined;
}

New<> scanner(Context& cx, Pattern& self, Value text, Size from, Size to) {
    Ref<Scanner> made = TRY(make<Scanner>(cx));
    const Ref<> lasting = TRY(outlast_lease(cx, text));
    TRY(made->search.begin(cx, self, lasting, from, to));
    return made;
}

New<> find_each(Context& cx, Pattern& self, Value text, Size from, Size to) {
    const Ref<> source = TRY(scanner(cx, self, text, from, to));
    const Ref<> search = TRY(get_attribute(cx, source, "search"_name));
    return make_callable_iterator(cx, search, none);
}

New<Str> shortened_repr(Context& cx, Value value, Size longest) {
    const Ref<Str> whole = TRY(to_repr(cx, value));
    return substring(cx, *whole, 0, smaller(whole->length, longest));
}

New<Str> represent_pattern(Context& cx, Pattern& self) {
    int flags = self.flags;
    if (is<Str>(self.source)) flags &= ~unicode_flag;  // it goes without saying
    std::string names;
    int bit = 1;
    for (const std::string_view name : flag_names) {
        if ((flags & bit) != 0) {
            names += names.empty() ? ", re." : "|re.";
            names += name;
        }
        flags &= ~bit;
        bit <<= 1;
    }
    const Ref<Str> source = TRY(shortened_repr(cx, self.source, longest_shown_pattern));
    if (flags == 0) return format_str(cx, "re.compile({}{})", *source, std::string_view(names));
    names += names.empty() ? ", " : "|";
    return format_str(cx, "re.compile({}{}0x{:x})", *source, std::string_view(names), flags);
}

New<> compare_patterns(Context& cx, Value self, Value other, CompareOp op) {
    if (!is<Pattern>(other) || !is_equality(op)) return not_implemented;
    const Pattern& left = self.as<Pattern>();
    const Pattern& right = other.as<Pattern>();
    const bool is_equal = left.flags == right.flags && TRY(same_or_equal(cx, left.source, right.source));
    return Value::boolean(is_equal == (op == CompareOp::equal));
}

void define_immutable(TypeBuilder& type) {
    type.generic();
    type.method("__copy__()", [](Context&, Value self) { return self; });
    type.method("__deepcopy__(memo, /)", [](Context&, Value self, Value) { return self; });
}

void define_pattern(TypeBuilder& type) {
    define_immutable(type);
    type.flags(Type::weakly_referenceable);
    type.method("match(string, pos=0, endpos=sys.maxsize)", find<Anchor::start>);
    type.method("fullmatch(string, pos=0, endpos=sys.maxsize)", find<Anchor::both>);
    type.method("search(string, pos=0, endpos=sys.maxsize)", find<Anchor::none>);
    type.method("findall(string, pos=0, endpos=sys.maxsize)", find_all);
    type.method("scanner(string, pos=0, endpos=sys.maxsize)", scanner);
    type.method("finditer(string, pos=0, endpos=sys.maxsize)", find_each);
    type.method("sub(repl, string, count=0)", substitute<false>);
    type.method("subn(repl, string, count=0)", substitute<true>);
    type.method("split(string, maxsplit=0)", split);
    type.field("pattern", &Pattern::source);
    type.field("flags", &Pattern::flags);
    type.field("groups", &Pattern::groups);
    type.property("groupindex", [](Context& cx, Pattern& self) { return make_mapping_proxy(cx, self.group_numbers); });
    type.slots.repr = slot<represent_pattern>;
    type.slots.hash = [](Context& cx, Value self) { return hash_of(cx, self.as<Pattern>().source); };
    type.slots.compare = compare_patterns;
}

Result<Size> group_number(Context& cx, const Match& self, Value key) {
    const Ref<> number = has_index(key) ? Ref<>(key) : TRY(self.pattern->group_numbers->get(cx, key));
    const Size group = number.empty() ? -1 : TRY(to_clamped_size(cx, number));
    if (group < 0 || group > self.pattern->groups) return raise<IndexError>(cx, "no such group");
    return group;
}

New<> group_or(Context& cx, Match& self, Value key, Value fallback) {
    const Size number = TRY(group_number(cx, self, key));
    return group_text(cx, self.text, self.marks, number, fallback);
}

New<> group(Context& cx, Match& self, Value key) { return group_or(cx, self, key, none); }

New<> chosen_groups(Context& cx, Match& self, Values keys) {
    if (keys.empty()) return group(cx, self, Value::small(0));
    if (keys.size() == 1) return group(cx, self, keys[0]);
    Ref<Tuple> texts = TRY(allocate_tuple(cx, keys.size()));
    for (Size index = 0; index < keys.size(); ++index) (*texts)[index] = TRY(group(cx, self, keys[index]));
    return texts;
}

New<Tuple> numbered_groups(Context& cx, Match& self, Value fallback) {
    return all_groups(cx, self.text, self.marks, self.pattern->groups, fallback);
}

New<> named_groups(Context& cx, Match& self, Value fallback) {
    Ref<Dict> texts = TRY(make<Dict>(cx));
    TRY(for_each(cx, self.pattern->group_numbers, [&](const Ref<>& name) -> Status {
        const Ref<> text = TRY(group_or(cx, self, name, fallback));
        return texts->set(cx, name, text);
    }));
    return texts;
}

template <int side>
Result<Size> boundary(Context& cx, Match& self, Value key) {
    const Size number = TRY(group_number(cx, self, key));
    return took_part(self.marks, number) ? self.marks[2 * number + side] : -1;
}

New<> span(Context& cx, Match& self, Value key) {
    return pack(cx, boundary<0>(cx, self, key), boundary<1>(cx, self, key));
}

New<> all_spans(Context& cx, Match& self) {
    Ref<Tuple> spans = TRY(allocate_tuple(cx, self.pattern->groups + 1));
    for (Size index = 0; index < spans->size; ++index) (*spans)[index] = TRY(span(cx, self, Value::small(index)));
    return spans;
}

Size last_group(const Match& self) { return self.marks[2 * self.pattern->groups + 2]; }

Value last_group_number(Context& /*cx*/, Match& self) {
    const Size number = last_group(self);
    return number < 0 ? none : Value::small(number);
}

Value last_group_name(Context& /*cx*/, Match& self) {
    const Size number = last_group(self);
    const Tuple& names = *self.pattern->group_names;
    if (number < 0 || number >= names.size) return none;
    return names[number];
}

New<> expand(Context& cx, Match& self, Value model) {
    const Ref<> function = TRY(import_attribute(cx, "re", "_expand"));
    return call(cx, function, self.pattern, self, model);
}

New<Str> represent_match(Context& cx, Match& self) {
    const Ref<> text = TRY(group(cx, self, Value::small(0)));
    const Ref<Str> shown = TRY(shortened_repr(cx, text, longest_shown_match));
    return format_str(cx, "<re.Match object; span=({}, {}), match={}>", self.marks[0], self.marks[1], *shown);
}

void define_match(TypeBuilder& type) {
    define_immutable(type);
    type.flags(Type::keyed_only);
    type.slots.get_item = slot<group>;
    type.slots.repr = slot<represent_match>;
    type.method("group(*groups)", chosen_groups);
    type.method("groups(default=None)", numbered_groups);
    type.method("groupdict(default=None)", named_groups);
    type.method("start(group=0, /)", boundary<0>);
    type.method("end(group=0, /)", boundary<1>);
    type.method("span(group=0, /)", span);
    type.method("expand(template)", expand);
    type.field("re", &Match::pattern);
    type.field("string", &Match::text);
    type.field("pos", &Match::start);
    type.field("endpos", &Match::end);
    type.property("lastindex", last_group_number);
    type.property("lastgroup", last_group_name);
    type.property("regs", all_spans);
}

template <Anchor anchor>
New<> scan(Context& cx, Scanner& self) {
    return self.search.next_match(cx, anchor);
}

void define_scanner(TypeBuilder& type) {
    type.method("match()", scan<Anchor::start>);
    type.method("search()", scan<Anchor::none>);
    type.property("pattern", [](Context&, Scanner& self) { return Value(self.search.pattern); });
}

New<> make_pattern(Context& cx, Value source, int flags, List& code, unsigned groups, Dict& numbers, Tuple& names) {
    Ref<Pattern> made = TRY(make<Pattern>(cx));
    TRY(for_each(cx, code, [&](const Ref<>& item) -> Status {
        const std::uint64_t word = TRY(to_uint64(cx, item));
        if (word > re::unbounded) return raise<OverflowError>(cx, "regular expression code size limit exceeded");
        return made->program.push(cx, word);
    }));
    const bool is_valid = TRY(re::prepare(cx, made->program, groups));
    if (!is_valid) return raise<RuntimeError>(cx, "invalid SRE code");
    made->source = source;
    made->flags = flags;
    made->groups = groups;
    made->group_numbers = numbers;
    made->group_names = names;
    return made;
}

void define_module(ModuleBuilder& module) {
    module.constant("MAGIC", re::magic);
    module.constant("CODESIZE", sizeof(re::Word));
    module.constant("MAXREPEAT", re::unbounded);
    module.constant("MAXGROUPS", INT32_MAX / 2);
    module.function("ascii_iscased(character, /)", [](Context&, unsigned c) { return unicode::is_ascii_letter(c); });
    module.function("unicode_iscased(character, /)",
                    [](Context&, unsigned c) { return unicode::to_lower(c) != c || unicode::to_upper(c) != c; });
    module.function("ascii_tolower(character, /)", [](Context&, unsigned c) { return unicode::to_ascii_lower(c) + 0; });
    module.function("unicode_tolower(character, /)", [](Context&, unsigned c) { return unicode::to_lower(c) + 0; });
    module.function("compile(pattern, flags, code, groups, groupindex, indexgroup)", make_pattern);
}

const BuiltinType<Pattern> pattern_type{"re.Pattern", define_pattern};
const BuiltinType<Match> match_type{"re.Match", define_match};
const BuiltinType<Scanner> scanner_type{"_sre.SRE_Scanner", define_scanner};
const BuiltinModule sre_module{"_sre", define_module};

}  // namespace
}  // namespace skerry::py
