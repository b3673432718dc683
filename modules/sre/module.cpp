// `_sre`: patterns, matches and scanners.
#include <string>

#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/syntax/unicode.hpp"
#include "modules/sre/engine.hpp"

namespace skerry::py {
namespace {

using re::Anchor;

struct Pattern : Object {
    void visit(Visitor& visit) { visit(source, group_numbers, group_names); }

    Ref<> source;
    Ref<Dict> group_numbers;
    Ref<Tuple> group_names;
    // Tables take as long to make as a few thousand characters take to search, so they wait for that many.
    Result<const Vector<re::Word>*> program_for(Context& cx, Size length) {
        if (!tabled.empty()) return &tabled;
        if ((searched += length + 8) < 4096) return &program;
        Vector<re::Word> made;
        TRY(re::add_tables(cx, program, groups, made));
        return &(tabled = std::move(made));
    }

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
    Size start = 0, end = 0;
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
        if (!is<Str>(text)) pinned = TRY(Buffer::of(cx, text));
        const Size length = is<Str>(text) ? text.as<Str>().length : pinned.size();
        first = smaller(larger(from, 0), length);
        subject = {is<Str>(text) ? text.as<Str>().data : pinned.data(), is<Str>(text) ? text.as<Str>().width : 1, first,
                   smaller(larger(to, 0), length)};
        return ok;
    }
    Result<bool> next(Context& cx, Anchor anchor = Anchor::none) {
        Vector<Size> found = std::move(marks);  // a signal handler might use this search meanwhile
        const Vector<re::Word>& program =
            *TRY(pattern->program_for(cx, subject.end - smaller(subject.start, subject.end)));
        ended = ended || !TRY(re::search(cx, program, pattern->groups, subject, anchor, was_empty, found));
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

    Ref<Pattern> pattern;
    Ref<> text;
    Buffer pinned;
    re::Subject subject{};
    Size first = 0;
    Vector<Size> marks;
    bool was_empty = false, ended = false;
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
    return took_part(marks, group) ? part_of(cx, text, marks[2 * group], marks[2 * group + 1]) : New<>(fallback);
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
    return TRY(search.next(cx, anchor)) ? search.match(cx) : New<>(none);
}

New<> find_all(Context& cx, Pattern& self, Value text, Size from, Size to) {
    Search search;
    TRY(search.begin(cx, self, text, from, to));
    Ref<List> found = TRY(make<List>(cx));
    for (const Ref<> nothing = TRY(part_of(cx, text, 0, 0)); TRY(search.next(cx));) {
        TRY(found->append(cx, TRY(self.groups > 1 ? New<>(all_groups(cx, text, search.marks, self.groups, nothing))
                                                  : group_text(cx, text, search.marks, self.groups, nothing))));
    }
    return found;
}

// The text between the matches, with whatever `between(search, pieces)` adds at each. Gives the count through `most`.
template <class Between>
New<List> cut(Context& cx, Pattern& self, Value text, Size& most, Between between) {
    Search search;
    TRY(search.begin(cx, self, text, 0, INT64_MAX));
    Ref<List> pieces = TRY(make<List>(cx));
    Size done = 0, count = 0;
    for (; (most == 0 || count < most) && TRY(search.next(cx)); ++count) {
        TRY(pieces->append(cx, TRY(part_of(cx, text, std::exchange(done, search.marks[1]), search.marks[0]))));
        TRY(between(search, *pieces));
    }
    TRY(pieces->append(cx, TRY(part_of(cx, text, done, search.subject.end))));
    most = count;
    return pieces;
}

template <bool with_count>
New<> substitute(Context& cx, Pattern& self, Value given, Value text, Size most) {
    Ref<> replacement = !is_callable(given) && has_buffer(given) ? Ref<>(TRY(to_bytes(cx, given))) : Ref<>(given);
    const bool is_plain =
        is_callable(given) || (is<Str>(given) && !TRY(contains(cx, given, "\\"_name))) ||
        (is<Bytes>(replacement) && replacement.as<Bytes>().view().find('\\') == std::string_view::npos);
    if (!is_plain) replacement = TRY(call(cx, TRY(import_attribute(cx, "re", "_subx")), self, replacement));
    const Ref<List> pieces = TRY(cut(cx, self, text, most, [&](Search& search, List& all) -> Status {
        Ref<> piece = is_callable(replacement) ? TRY(call(cx, replacement, TRY(search.match(cx)))) : replacement;
        return piece.is_none() ? ok : all.append(cx, piece);
    }));
    Ref<> joined = TRY(call_method(cx, TRY(part_of(cx, text, 0, 0)), "join"_name, pieces));
    return with_count ? New<>(pack(cx, joined, most)) : New<>(joined);
}

New<> scanner(Context& cx, Pattern& self, Value text, Size from, Size to) {
    Ref<Scanner> made = TRY(make<Scanner>(cx));
    TRY(made->search.begin(cx, self, text, from, to));
    return made;
}

New<Str> represent_pattern(Context& cx, Pattern& self) {
    int flags = is<Str>(self.source) ? self.flags & ~32 : self.flags;
    std::string names;
    for (const auto& [bit, name] : {std::pair(1, "TEMPLATE"),
                                    {2, "IGNORECASE"},
                                    {4, "LOCALE"},
                                    {8, "MULTILINE"},
                                    {16, "DOTALL"},
                                    {32, "UNICODE"},
                                    {64, "VERBOSE"},
                                    {128, "DEBUG"},
                                    {256, "ASCII"}}) {
        if ((flags & bit) != 0) (names += names.empty() ? ", re." : "|re.") += name;
        flags &= ~bit;
    }
    const Ref<Str> shown = TRY(to_repr(cx, self.source)),
                   head = TRY(substring(cx, *shown, 0, smaller(shown->length, 200)));
    return format_str(
        cx, flags == 0 ? "re.compile({}{})" : "re.compile({}{}", *head,
        *TRY(flags == 0 ? make_str(cx, names)
                        : format_str(cx, "{}{}0x{:x})", std::string_view(names), names.empty() ? ", " : "|", flags)));
}

void define_immutable(TypeBuilder& type) {
    type.generic();
    type.method("__copy__()", [](Context&, Value self) { return self; });
    type.method("__deepcopy__(memo, /)", [](Context&, Value self, Value) { return self; });
}

const BuiltinType<Pattern> pattern_type{
    "re.Pattern", [](TypeBuilder& type) {
        define_immutable(type);
        type.flags(Type::weakly_referenceable);
        type.method("match(string, pos=0, endpos=sys.maxsize)", find<Anchor::start>);
        type.method("fullmatch(string, pos=0, endpos=sys.maxsize)", find<Anchor::both>);
        type.method("search(string, pos=0, endpos=sys.maxsize)", find<Anchor::none>);
        type.method("findall(string, pos=0, endpos=sys.maxsize)", find_all);
        type.method("scanner(string, pos=0, endpos=sys.maxsize)", scanner);
        type.method("finditer(string, pos=0, endpos=sys.maxsize)",
                    [](Context& cx, Pattern& self, Value text, Size from, Size to) -> New<> {
                        return make_callable_iterator(
                            cx, TRY(get_attribute(cx, TRY(scanner(cx, self, text, from, to)), "search"_name)), none);
                    });
        type.method("sub(repl, string, count=0)", substitute<false>);
        type.method("subn(repl, string, count=0)", substitute<true>);
        type.method("split(string, maxsplit=0)", [](Context& cx, Pattern& self, Value text, Size most) {
            return cut(cx, self, text, most, [&](Search& search, List& pieces) -> Status {
                return pieces.extend(cx, TRY(all_groups(cx, text, search.marks, self.groups, none)));
            });
        });
        type.field("pattern", &Pattern::source);
        type.field("flags", &Pattern::flags);
        type.field("groups", &Pattern::groups);
        type.property("groupindex",
                      [](Context& cx, Pattern& self) { return make_mapping_proxy(cx, self.group_numbers); });
        type.slots.repr = slot<represent_pattern>;
        type.slots.hash = [](Context& cx, Value self) { return hash_of(cx, self.as<Pattern>().source); };
        type.slots.compare = [](Context& cx, Value self, Value other, CompareOp op) -> New<> {
            if (!is<Pattern>(other) || !is_equality(op)) return not_implemented;
            return Value::boolean((self.as<Pattern>().flags == other.as<Pattern>().flags &&
                                   TRY(same_or_equal(cx, self.as<Pattern>().source, other.as<Pattern>().source))) ==
                                  (op == CompareOp::equal));
        };
    }};

Result<Size> group_number(Context& cx, const Match& self, Value key) {
    const Ref<> number = has_index(key) ? Ref<>(key) : TRY(self.pattern->group_numbers->get(cx, key));
    const Size group = number.empty() ? -1 : TRY(to_clamped_size(cx, number));
    return group >= 0 && group <= self.pattern->groups ? Result<Size>(group) : raise<IndexError>(cx, "no such group");
}

New<> group(Context& cx, Match& self, Value key) {
    return group_text(cx, self.text, self.marks, TRY(group_number(cx, self, key)), none);
}

template <int side>
Result<Size> boundary(Context& cx, Match& self, Value key) {
    const Size number = TRY(group_number(cx, self, key));
    return took_part(self.marks, number) ? self.marks[2 * number + side] : -1;
}

New<> span(Context& cx, Match& self, Value key) {
    return pack(cx, boundary<0>(cx, self, key), boundary<1>(cx, self, key));
}
Size last_group(const Match& self) { return self.marks[2 * self.pattern->groups + 2]; }

const BuiltinType<Match> match_type{
    "re.Match", [](TypeBuilder& type) {
        define_immutable(type);
        type.flags(Type::keyed_only);
        type.slots.get_item = slot<group>;
        type.slots.repr = [](Context& cx, Value value) -> New<Str> {
            const Ref<Str> shown = TRY(to_repr(cx, TRY(group(cx, value.as<Match>(), Value::small(0)))));
            return format_str(cx, "<re.Match object; span=({}, {}), match={}>", value.as<Match>().marks[0],
                              value.as<Match>().marks[1], *TRY(substring(cx, *shown, 0, smaller(shown->length, 50))));
        };
        type.method("group(*groups)", [](Context& cx, Match& self, Values keys) -> New<> {
            if (keys.size() < 2) return group(cx, self, keys.empty() ? Value::small(0) : keys[0]);
            Ref<Tuple> texts = TRY(allocate_tuple(cx, keys.size()));
            for (Size index = 0; index < keys.size(); ++index) (*texts)[index] = TRY(group(cx, self, keys[index]));
            return texts;
        });
        type.method("groups(default=None)", [](Context& cx, Match& self, Value fallback) {
            return all_groups(cx, self.text, self.marks, self.pattern->groups, fallback);
        });
        type.method("groupdict(default=None)", [](Context& cx, Match& self, Value fallback) -> New<> {
            Ref<Dict> texts = TRY(make<Dict>(cx));
            TRY(for_each(cx, self.pattern->group_numbers, [&](const Ref<>& name) -> Status {
                return texts->set(
                    cx, name, TRY(group_text(cx, self.text, self.marks, TRY(group_number(cx, self, name)), fallback)));
            }));
            return texts;
        });
        type.method("start(group=0, /)", boundary<0>);
        type.method("end(group=0, /)", boundary<1>);
        type.method("span(group=0, /)", span);
        type.method("expand(template)", [](Context& cx, Match& self, Value model) -> New<> {
            return call(cx, TRY(import_attribute(cx, "re", "_expand")), self.pattern, self, model);
        });
        type.field("re", &Match::pattern);
        type.field("string", &Match::text);
        type.field("pos", &Match::start);
        type.field("endpos", &Match::end);
        type.property("lastindex", [](Context&, Match& self) {
            return last_group(self) < 0 ? none : Value::small(last_group(self));
        });
        type.property("lastgroup", [](Context&, Match& self) {
            return last_group(self) < 0 || last_group(self) >= self.pattern->group_names->size
                       ? none
                       : Value((*self.pattern->group_names)[last_group(self)]);
        });
        type.property("regs", [](Context& cx, Match& self) -> New<> {
            Ref<Tuple> spans = TRY(allocate_tuple(cx, self.pattern->groups + 1));
            for (Size index = 0; index < spans->size; ++index)
                (*spans)[index] = TRY(span(cx, self, Value::small(index)));
            return spans;
        });
    }};

template <Anchor anchor>
New<> scan(Context& cx, Scanner& self) {
    return TRY(self.search.next(cx, anchor)) ? self.search.match(cx) : New<>(none);
}

const BuiltinType<Scanner> scanner_type{
    "_sre.SRE_Scanner", [](TypeBuilder& type) {
        type.method("match()", scan<Anchor::start>);
        type.method("search()", scan<Anchor::none>);
        type.property("pattern", [](Context&, Scanner& self) { return Value(self.search.pattern); });
    }};

const BuiltinModule sre_module{
    "_sre", [](ModuleBuilder& module) {
        module.constant("MAGIC", re::magic);
        module.constant("CODESIZE", sizeof(re::Word));
        module.constant("MAXREPEAT", re::unbounded);
        module.constant("MAXGROUPS", INT32_MAX / 2);
        module.function("ascii_iscased(character, /)",
                        [](Context&, unsigned c) { return unicode::is_ascii_letter(c); });
        module.function("unicode_iscased(character, /)",
                        [](Context&, unsigned c) { return unicode::to_lower(c) != c || unicode::to_upper(c) != c; });
        module.function("ascii_tolower(character, /)",
                        [](Context&, unsigned c) { return unicode::to_ascii_lower(c) + 0; });
        module.function("unicode_tolower(character, /)", [](Context&, unsigned c) { return unicode::to_lower(c) + 0; });
        module.function("compile(pattern, flags, code, groups, groupindex, indexgroup)",
                        [](Context& cx, Value source, int flags, List& code, unsigned groups, Dict& numbers,
                           Tuple& names) -> New<> {
                            Ref<Pattern> made = TRY(make<Pattern>(cx));
                            TRY(for_each(cx, code, [&](const Ref<>& item) -> Status {
                                const std::uint64_t word = TRY(to_uint64(cx, item));
                                return word > re::unbounded
                                           ? raise<OverflowError>(cx, "regular expression code size limit exceeded")
                                           : made->program.push(cx, word);
                            }));
                            if (!TRY(re::prepare(cx, made->program, groups)))
                                return raise<RuntimeError>(cx, "invalid SRE code");
                            made->source = source;
                            made->flags = flags;
                            made->groups = groups;
                            made->group_numbers = numbers;
                            made->group_names = names;
                            return made;
                        });
    }};

}  // namespace
}  // namespace skerry::py
