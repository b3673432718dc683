// Line endings in text, and io.IncrementalNewlineDecoder.
#include "eval/object/numbers/int/boxed_int.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

// The bits of `Newlines::seen`.
constexpr int seen_return = 1;
constexpr int seen_feed = 2;
constexpr int seen_both = 4;

Str& spelling_of(int ending) {
    if (ending == seen_feed) return "\n"_name;
    return ending == seen_return ? "\r"_name : "\r\n"_name;
}

// The index of the first "\r" or "\n" from `start`, or else the length.
Size find_break(const Str& text, Size start) {
    return text.with_characters([&](const auto* characters) {
        for (Size index = start; index < text.length; ++index) {
            const char32_t character = characters[index];
            if (character <= '\r' && (character == '\r' || character == '\n')) return index;
        }
        return text.length;
    });
}

struct NewlineDecoder : Object {
    void visit(Visitor& visit) { visit(inner); }

    Ref<> inner = none;
    Newlines newlines;
    bool translate = false;
};

void initialize(Context& /*cx*/, NewlineDecoder& self, Value inner, bool translate, Value /*errors*/) {
    self.inner = inner;
    self.translate = translate;
}

// The call may replace the inner decoder, which must outlive it.
template <class... Arguments>
New<> call_inner(Context& cx, NewlineDecoder& self, Str& method, const Arguments&... arguments) {
    const Ref<> inner = self.inner;
    return call_method(cx, inner, method, arguments...);
}

New<> decode(Context& cx, NewlineDecoder& self, Value input, bool final) {
    Ref<> text = input;
    if (!self.inner.is_none()) text = TRY(call_inner(cx, self, "decode"_name, input, Value::boolean(final)));
    TRY(check_decoded(cx, text));
    return self.newlines.process(cx, text.as<Str>(), self.translate, final);
}

New<> inner_state(Context& cx, NewlineDecoder& self) {
    if (self.inner.is_none()) return pack(cx, make_bytes(cx, {}), 0);
    return call_inner(cx, self, "getstate"_name);
}

// The inner decoder's state, with one more bit at the bottom of its number: whether a "\r" is held back.
New<> get_state(Context& cx, NewlineDecoder& self) {
    const Ref<> state = TRY(inner_state(cx, self));
    if (!is<Tuple>(state) || state.as<Tuple>().size != 2) return raise<TypeError>(cx, "illegal decoder state");
    const Tuple& parts = state.as<Tuple>();
    const Ref<> number = TRY(to_index(cx, parts[1]));
    const Ref<> shifted = TRY(int_shift_left(cx, number, Value::small(1)));
    const Value own_bit = Value::small(self.newlines.holds_return ? 1 : 0);
    return pack(cx, parts[0], int_add(cx, shifted, own_bit));
}

Status set_state(Context& cx, NewlineDecoder& self, Tuple& state) {
    if (state.size != 2) return raise<TypeError>(cx, "setstate(): illegal state argument");
    const Ref<> number = TRY(to_index(cx, state[1]));
    self.newlines.holds_return = (int_low_bits(number) & 1) != 0;
    if (self.inner.is_none()) return ok;
    const Ref<> inner_number = TRY(binary_op(cx, BinaryOp::shift_right, number, Value::small(1)));
    const Ref<Tuple> rest = TRY(pack(cx, state[0], inner_number));
    TRY(call_inner(cx, self, "setstate"_name, rest));
    return ok;
}

New<> reset(Context& cx, NewlineDecoder& self) {
    self.newlines = {};
    if (self.inner.is_none()) return none;
    return call_inner(cx, self, "reset"_name);
}

void define_decoder(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.blank_constructor<NewlineDecoder>();
    type.method("__init__(decoder, translate, errors='strict')", initialize);
    type.method("decode(input, final=False)", decode);
    type.method("getstate()", get_state);
    type.method("setstate(state, /)", set_state);
    type.method("reset()", reset);
    type.property("newlines", [](Context& cx, NewlineDecoder& self) { return self.newlines.seen_so_far(cx); });
}

const BuiltinType<NewlineDecoder> decoder_type{"_io.IncrementalNewlineDecoder", define_decoder};
const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_type<NewlineDecoder>(); }};

}  // namespace

// What a "\r" means depends on the next character, which may come in the next piece, so each is held back until then.
// Text that has none, as most has, is passed on as it is.
New<Str> Newlines::process(Context& cx, Str& text, bool translate, bool final) {
    if (text.width == 1 && !holds_return && text.latin1().find('\r') == std::string_view::npos) {
        if (text.latin1().find('\n') != std::string_view::npos) seen |= seen_feed;
        return text;
    }
    StrBuilder result(cx);
    const auto end_line = [&](int ending) {
        seen |= ending;
        if (translate) return result.append_latin1("\n");
        return result.append_latin1(spelling_of(ending).latin1());
    };
    for (Size start = 0; start < text.length;) {
        const Size stop = find_break(text, start);
        const bool is_feed_next = stop == start && text[start] == '\n';
        const bool follows_return = std::exchange(holds_return, false);
        if (follows_return && !is_feed_next) TRY(end_line(seen_return));
        TRY(result.append(text, start, stop));
        if (text[stop] == '\n') TRY(end_line(follows_return && is_feed_next ? seen_both : seen_feed));
        holds_return = text[stop] == '\r';
        start = stop + 1;
    }
    if (final && holds_return) {
        holds_return = false;
        TRY(end_line(seen_return));
    }
    return result.finish();
}

New<> Newlines::seen_so_far(Context& cx) const {
    Value spellings[3];
    Size count = 0;
    for (const int ending : {seen_return, seen_feed, seen_both}) {
        if ((seen & ending) == 0) continue;
        spellings[count] = spelling_of(ending);
        ++count;
    }
    if (count > 1) return tuple_from(cx, {spellings, count});
    return spellings[0].or_none();
}

Size find_line_end(const Str& text, Size start, const Str* ending) {
    if (ending == nullptr) ending = &"\n"_name;
    if (text.width == 1 && ending->length > 0) {
        const std::size_t found = text.latin1().find(ending->latin1(), start);
        return found == std::string_view::npos ? -1 : static_cast<Size>(found) + ending->length;
    }
    // The ending is "" for any of the three, one character, or "\r\n".
    const Size length = ending->length;
    for (Size index = find_break(text, start); index < text.length; index = find_break(text, index + 1)) {
        const char32_t character = text[index];
        const bool is_pair = character == '\r' && text[index + 1] == '\n';
        if (is_pair && length != 1) return index + 2;
        if (length == 0 || (length == 1 && character == (*ending)[0])) return index + 1;
    }
    return -1;
}

Status check_newline_argument(Context& cx, const Str* newline) {
    if (newline == nullptr || newline->length == 0) return ok;
    if (newline->equals("\n") || newline->equals("\r") || newline->equals("\r\n")) return ok;
    return raise<ValueError>(cx, "illegal newline value: {}", Repr{newline});
}

New<> with_line_ending(Context& cx, Str& text, Str& ending) {
    // The method of str itself, which a subclass cannot override.
    const Value replace = type_for<Str>.lookup(cx, "replace"_name);
    return call(cx, replace, text, "\n"_name, ending);
}

Status check_decoded(Context& cx, Value text) {
    if (is<Str>(text)) return ok;
    return raise<TypeError>(cx, "decoder should return a string result, not '{}'", type_name(text));
}

}  // namespace skerry::py
