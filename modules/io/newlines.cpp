// Line endings in text, and io.IncrementalNewlineDecoder.
#include "eval/object/numbers/int/boxed_int.hpp"
#include "modules/io/streams.hpp"

namespace skerry::py {
namespace {

constexpr int seen_return = 1, seen_feed = 2, seen_both = 4;

struct NewlineDecoder : Object {
    void visit(Visitor& visit) { visit(inner); }

    Ref<> inner = none;
    Newlines newlines;
    bool translate = false;
};

// The inner decoder's state, with one more bit in its number.
New<> get_state(Context& cx, NewlineDecoder& self) {
    const Ref<> state = self.inner.is_none() ? Ref<>(TRY(pack(cx, make_bytes(cx, {}), 0)))
                                             : TRY(call_method(cx, Ref<>(self.inner), "getstate"_name));
    if (!is<Tuple>(state) || state.as<Tuple>().size != 2) return raise<TypeError>(cx, "illegal decoder state");
    const Ref<> doubled = TRY(int_shift_left(cx, TRY(to_index(cx, state.as<Tuple>()[1])), Value::small(1)));
    return pack(cx, state.as<Tuple>()[0], int_add(cx, doubled, Value::small(self.newlines.holds_return ? 1 : 0)));
}

Status set_state(Context& cx, NewlineDecoder& self, Tuple& state) {
    if (state.size != 2) return raise<TypeError>(cx, "setstate(): illegal state argument");
    const Ref<> number = TRY(to_index(cx, state[1]));
    self.newlines.holds_return = (int_low_bits(number) & 1) != 0;
    if (!self.inner.is_none())
        TRY(call_method(cx, Ref<>(self.inner), "setstate"_name,
                        TRY(pack(cx, state[0], binary_op(cx, BinaryOp::shift_right, number, Value::small(1))))));
    return ok;
}

const BuiltinType<NewlineDecoder> decoder_type{
    "_io.IncrementalNewlineDecoder", [](TypeBuilder& type) {
        type.flags(Type::subclassable);
        type.blank_constructor<NewlineDecoder>();
        type.method("__init__(decoder, translate, errors='strict')",
                    [](Context&, NewlineDecoder& self, Value inner, bool translate, Value) {
                        self.inner = inner;
                        self.translate = translate;
                    });
        type.method(
            "decode(input, final=False)", [](Context& cx, NewlineDecoder& self, Value input, bool final) -> New<> {
                const Ref<> text =
                    self.inner.is_none()
                        ? Ref<>(input)
                        : TRY(call_method(cx, Ref<>(self.inner), "decode"_name, input, Value::boolean(final)));
                if (!is<Str>(text))
                    return raise<TypeError>(cx, "decoder should return a string result, not '{}'", type_name(text));
                return self.newlines.process(cx, text.as<Str>(), self.translate, final);
            });
        type.method("getstate()", get_state);
        type.method("setstate(state, /)", set_state);
        type.method("reset()", [](Context& cx, NewlineDecoder& self) {
            self.newlines = {};
            return self.inner.is_none() ? New<>(none) : call_method(cx, Ref<>(self.inner), "reset"_name);
        });
        type.property("newlines", [](Context& cx, NewlineDecoder& self) { return self.newlines.seen_so_far(cx); });
    }};

const BuiltinModule io_module{"_io", [](ModuleBuilder& module) { module.add_type<NewlineDecoder>(); }};

}  // namespace

New<Str> Newlines::process(Context& cx, Str& text, bool translate, bool final) {
    if (text.width == 1 && !holds_return && text.latin1().find('\r') == std::string_view::npos) {
        seen |= text.latin1().find('\n') != std::string_view::npos ? seen_feed : 0;
        return text;
    }
    StrBuilder result(cx);
    const auto end_line = [&](int kind) {
        seen |= kind;
        return result.append_latin1(translate || kind == seen_feed ? "\n" : kind == seen_both ? "\r\n" : "\r");
    };
    for (Size index = 0; index < text.length; ++index) {
        const char32_t c = text[index];
        const bool after_return = std::exchange(holds_return, c == '\r');
        if (after_return || c == '\n') TRY(end_line(!after_return ? seen_feed : c == '\n' ? seen_both : seen_return));
        if (c != '\r' && c != '\n') TRY(result.append(c));
    }
    if (final && std::exchange(holds_return, false)) TRY(end_line(seen_return));
    return result.finish();
}

New<> Newlines::seen_so_far(Context& cx) const {
    Value kinds[3];
    Size count = 0;
    for (const auto& [bit, ending] :
         {std::pair(seen_return, &"\r"_name), std::pair(seen_feed, &"\n"_name), std::pair(seen_both, &"\r\n"_name)}) {
        if ((seen & bit) != 0) kinds[count++] = ending;
    }
    return count > 1 ? New<>(tuple_from(cx, {kinds, count})) : New<>(kinds[0].or_none());
}

Size find_line_end(const Str& text, Size start, const Str* ending) {
    if (ending == nullptr) ending = &"\n"_name;
    if (text.width == 1 && ending->length > 0) {
        const std::size_t found = text.latin1().find(ending->latin1(), start);
        return found == std::string_view::npos ? -1 : static_cast<Size>(found) + ending->length;
    }
    for (Size index = start; index < text.length; ++index) {
        const bool is_pair = text[index] == '\r' && text[index + 1] == '\n';
        if (is_pair && ending->length != 1) return index + 2;
        if (ending->length == 0 ? text[index] == '\r' || text[index] == '\n'
                                : ending->length == 1 && text[index] == (*ending)[0])
            return index + 1;
    }
    return -1;
}

Status check_newline_argument(Context& cx, const Str* newline) {
    const bool legal = newline == nullptr || newline->length == 0 || newline->equals("\n") || newline->equals("\r") ||
                       newline->equals("\r\n");
    return legal ? ok : raise<ValueError>(cx, "illegal newline value: {}", Repr{newline});
}

}  // namespace skerry::py
