// `_csv`
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

struct CsvError;
constexpr char32_t unset = unicode::no_character, end_of_line = unset - 1;
enum Quoting { QUOTE_MINIMAL, QUOTE_ALL, QUOTE_NONNUMERIC, QUOTE_NONE };

struct Registry {
    Result<Dict*> dialects(Context& cx) { return (by_name.empty() ? by_name = TRY(make<Dict>(cx)) : by_name).get(); }

    Ref<Dict> by_name;
    Size field_limit = Size{128} * 1024;
};

struct Dialect : Object {
    Ref<Str> terminator;
    char32_t delimiter = ',', quote = '"', escape = unset;
    int quoting = QUOTE_MINIMAL;
    bool doubles_quotes = true, skips_spaces = false, strict = false;
};

New<> find_dialect(Context& cx, Value name) {
    Ref<> found = TRY(TRY(cx.interpreter.state<Registry>().dialects(cx))->get(cx, name));
    return found.empty() ? raise<CsvError>(cx, "unknown dialect") : New<>(std::move(found));
}

Status read_character(Context& cx, const char* name, Value given, bool may_be_none, char32_t& target) {
    if (given.empty()) return ok;
    if (given.is_none() && may_be_none) return target = unset, ok;
    if (!is<Str>(given))
        return raise<TypeError>(cx, "\"{}\" must be string{}, not {}", name, may_be_none ? " or None" : "",
                                type_name(given));
    if (given.as<Str>().length != 1) return raise<TypeError>(cx, "\"{}\" must be a 1-character string", name);
    return target = given.as<Str>()[0], ok;
}

New<> make_dialect(Context& cx, Type& type, Value given_base, Value delimiter, Value doubles, Value escape,
                   Value terminator, Value quote, Value quoting, Value skips, Value strict) {
    const Ref<> base = is<Str>(given_base) ? TRY(find_dialect(cx, given_base)) : Ref<>(given_base);
    const auto option = [&](Value given, Str& name) -> New<> {
        return !given.empty() || base.empty() ? New<>(given) : find_attribute(cx, base, name);
    };
    const auto read_flag = [&](Value given, Str& name, bool& target) -> Status {
        if (const Ref<> value = TRY(option(given, name)); !value.empty()) target = TRY(is_true(cx, value));
        return ok;
    };
    Ref<Dialect> made = TRY(make_as<Dialect>(cx, type));
    TRY(read_character(cx, "delimiter", TRY(option(delimiter, "delimiter"_name)), false, made->delimiter));
    TRY(read_character(cx, "escapechar", TRY(option(escape, "escapechar"_name)), true, made->escape));
    TRY(read_character(cx, "quotechar", TRY(option(quote, "quotechar"_name)), true, made->quote));
    TRY(read_flag(doubles, "doublequote"_name, made->doubles_quotes));
    TRY(read_flag(skips, "skipinitialspace"_name, made->skips_spaces));
    TRY(read_flag(strict, "strict"_name, made->strict));
    const Ref<> ending = TRY(option(terminator, "lineterminator"_name));
    if (ending.is_none()) return raise<TypeError>(cx, "lineterminator must be set");
    if (!ending.empty() && !is<Str>(ending)) return raise<TypeError>(cx, "\"lineterminator\" must be a string");
    made->terminator = ending.empty() ? "\r\n"_name : ending.as<Str>();
    const Ref<> style = TRY(option(quoting, "quoting"_name));
    if (!style.empty() && !is_exact_int(style)) return raise<TypeError>(cx, "\"quoting\" must be an integer");
    const Size number =
        !style.empty() ? TRY(to_int64(cx, style)) : Size{made->quote == unset ? QUOTE_NONE : QUOTE_MINIMAL};
    if (number < QUOTE_MINIMAL || number > QUOTE_NONE) return raise<TypeError>(cx, "bad \"quoting\" value");
    made->quoting = static_cast<int>(number);
    if (made->quote == unset && number != QUOTE_NONE)
        return raise<TypeError>(cx, "quotechar must be set if quoting enabled");
    return made;
}

New<Dialect> dialect_from(Context& cx, Value base, Keywords options) {
    return Ref<Dialect>::from(TRY(call_unpacked(cx, type_for<Dialect>, {&base, base.empty() ? 0 : 1}, options.dict)));
}

template <char32_t Dialect::*member>
New<> get_character(Context& cx, Dialect& self) {
    return self.*member == unset ? New<>(none) : New<>(make_character(cx, self.*member));
}

void define_dialect(TypeBuilder& type) {
    type.flags(Type::subclassable);
    type.constructor(
        "(dialect=<absent>, delimiter=<absent>, doublequote=<absent>, escapechar=<absent>, "
        "lineterminator=<absent>, quotechar=<absent>, quoting=<absent>, skipinitialspace=<absent>, "
        "strict=<absent>)",
        make_dialect);
    type.property("delimiter", get_character<&Dialect::delimiter>);
    type.property("quotechar", get_character<&Dialect::quote>);
    type.property("escapechar", get_character<&Dialect::escape>);
    type.field("lineterminator", &Dialect::terminator);
    type.field("quoting", &Dialect::quoting);
    type.field("doublequote", &Dialect::doubles_quotes);
    type.field("skipinitialspace", &Dialect::skips_spaces);
    type.field("strict", &Dialect::strict);
    type.method("__reduce_ex__(*args)", [](Context& cx, Value self, Values) {
        return raise<TypeError>(cx, "cannot pickle '{}' instances", type_name(self));
    });
}

// A reader or a writer.
struct Stream : Object {
    void visit(Visitor& visit) { visit(source); }

    Ref<> source;  // an iterator of lines, or a `write` method
    Ref<Dialect> dialect;
    Size line_number = 0;
};
struct Reader;
struct Writer;

// Takes one record's characters, with end_of_line after each line.
class RecordParser {
public:
    RecordParser(Context& cx, const Dialect& dialect, List& fields)
        : cx_(cx),
          dialect_(dialect),
          fields_(fields),
          field_(cx),
          limit_(cx.interpreter.state<Registry>().field_limit) {}

    [[nodiscard]] bool finished() const { return state_ == record_start; }
    [[nodiscard]] bool inside_field() const { return field_.length() > 0 || state_ == quoted; }
    Status end_field() {
        Ref<> field = TRY(field_.finish());
        if (std::exchange(numeric_, false)) field = TRY(to_float(cx_, field));
        return fields_.append(cx_, std::move(field));
    }

    Status take(char32_t c) {
        const bool is_break = c == '\n' || c == '\r' || c == end_of_line;
        const bool is_quote = c == dialect_.quote && dialect_.quoting != QUOTE_NONE;
        switch (state_) {
            case record_start:
                if (is_break) return enter(c == end_of_line ? record_start : after_break);
                state_ = field_start;
                [[fallthrough]];
            case field_start:
                if (is_break) break;
                if (is_quote) return enter(quoted);
                if (c == ' ' && dialect_.skips_spaces && c != dialect_.escape) return ok;
                numeric_ = dialect_.quoting == QUOTE_NONNUMERIC && c != dialect_.delimiter && c != dialect_.escape;
                break;
            case escaped: return add(c == end_of_line ? '\n' : c, c == '\n' || c == '\r' ? escaped_break : plain);
            case escaped_break:
                if (c == end_of_line) return ok;
                break;
            case plain: break;
            case quoted:
                if (c == end_of_line) return ok;
                if (c == dialect_.escape) return enter(escaped_in_quotes);
                return is_quote ? enter(dialect_.doubles_quotes ? after_quote : plain) : add(c, quoted);
            case escaped_in_quotes: return add(c == end_of_line ? '\n' : c, quoted);
            case after_quote:
                if (is_quote) return add(c, quoted);
                if (is_break || c == dialect_.delimiter) break;
                if (!dialect_.strict) return add(c, plain);
                return raise<CsvError>(cx_, "'{}' expected after '{}'", *TRY(make_character(cx_, dialect_.delimiter)),
                                       *TRY(make_character(cx_, dialect_.quote)));
            case after_break:
                if (is_break) return enter(c == end_of_line ? record_start : after_break);
                return raise<CsvError>(cx_,
                                       "new-line character seen in unquoted field - do you need to open the file "
                                       "in universal-newline mode?");
        }
        if (!is_break && c == dialect_.escape) return enter(escaped);
        if (!is_break && c != dialect_.delimiter) return add(c, state_ == escaped_break ? escaped_break : plain);
        state_ = !is_break ? field_start : c == end_of_line ? record_start : after_break;
        return end_field();
    }

private:
    enum State {
        record_start,
        field_start,
        plain,
        escaped,
        escaped_break,
        quoted,
        escaped_in_quotes,
        after_quote,
        after_break
    };

    Status enter(State next) { return state_ = next, ok; }
    Status add(char32_t c, State next) {
        if (field_.length() >= limit_) return raise<CsvError>(cx_, "field larger than field limit ({})", limit_);
        state_ = next;
        return field_.append(c);
    }

    Context& cx_;
    const Dialect& dialect_;
    List& fields_;
    StrBuilder field_;
    Size limit_;
    State state_ = record_start;
    bool numeric_ = false;
};

New<> read_record(Context& cx, Stream& self) {
    Ref<List> fields = TRY(make<List>(cx));
    RecordParser parser(cx, *self.dialect, *fields);
    do {
        const Ref<> line = TRY(next_item(cx, self.source));
        if (line.empty()) {
            if (!parser.inside_field()) return Value();
            TRY(self.dialect->strict ? raise<CsvError>(cx, "unexpected end of data") : parser.end_field());
            break;
        }
        const Str* text = cast<Str>(line);
        if (text == nullptr) {
            return raise<CsvError>(
                cx, "iterator should return strings, not {} (the file should be opened in text mode)", type_name(line));
        }
        ++self.line_number;
        for (Size index = 0; index < text->length; ++index) TRY(parser.take((*text)[index]));
        TRY(parser.take(end_of_line));
    } while (!parser.finished());
    return fields;
}

Status append_field(Context& cx, StrBuilder& record, const Dialect& dialect, const Str& text, bool in_quotes) {
    const auto is_special = [&](char32_t c) {
        bool special = c == dialect.delimiter || c == dialect.escape || c == dialect.quote;
        for (Size index = 0; index < dialect.terminator->length; ++index) special |= c == (*dialect.terminator)[index];
        return special;
    };
    const auto needs_escape = [&](char32_t c) {
        return dialect.quoting == QUOTE_NONE || (c == dialect.quote ? !dialect.doubles_quotes : c == dialect.escape);
    };
    // Each character is sought in the terminator, so a long one multiplies the work.
    constexpr Size longest_usual_terminator = 2;
    const bool may_take_long = dialect.terminator->length > longest_usual_terminator;
    for (Size index = 0; index < text.length; ++index) {
        if (may_take_long) TRY(check_interrupts(cx));
        in_quotes |= is_special(text[index]) && !needs_escape(text[index]);
    }
    if (in_quotes) TRY(record.append(dialect.quote));
    for (Size index = 0; index < text.length; ++index) {
        if (may_take_long) TRY(check_interrupts(cx));
        const char32_t c = text[index];
        if (is_special(c) && needs_escape(c)) {
            if (dialect.escape == unset) return raise<CsvError>(cx, "need to escape, but no escapechar set");
            TRY(record.append(dialect.escape));
        } else if (c == dialect.quote) {
            TRY(record.append(c));
        }
        TRY(record.append(c));
    }
    return in_quotes ? record.append(dialect.quote) : ok;
}

New<> write_record(Context& cx, Stream& self, Value fields) {
    if (!is_iterable(fields)) return raise<CsvError>(cx, "iterable expected, not {}", type_name(fields));
    const Dialect& dialect = *self.dialect;
    StrBuilder record(cx);
    Size count = 0;
    TRY(for_each(cx, fields, [&](const Ref<>& field) -> Status {
        if (count++ > 0) TRY(record.append(dialect.delimiter));
        const Slots& slots = type_of(field).slots;
        const bool is_number = slots.to_int != nullptr || slots.to_float != nullptr || slots.to_index != nullptr;
        const Ref<Str> text = field.is_none()  ? Ref<Str>(""_name)
                              : is<Str>(field) ? Ref<Str>(field.as<Str>())
                                               : TRY(to_str(cx, field));
        return append_field(cx, record, dialect, *text,
                            dialect.quoting == QUOTE_ALL || (dialect.quoting == QUOTE_NONNUMERIC && !is_number));
    }));
    if (count > 0 && record.length() == 0) {
        if (dialect.quoting == QUOTE_NONE) return raise<CsvError>(cx, "single empty field record must be quoted");
        TRY(record.append_repeated(dialect.quote, 2));
    }
    TRY(record.append(*dialect.terminator));
    return call(cx, self.source, TRY(record.finish()));
}

New<> make_stream(Context& cx, Type& type, Value source, Value base, Keywords options) {
    Ref<Stream> made = TRY(make_as<Stream>(cx, type));
    made->source = source;
    made->dialect = TRY(dialect_from(cx, base, options));
    return made;
}

void define_reader(TypeBuilder& type) {
    type.iterator(slot<read_record>);
    type.field("dialect", &Stream::dialect);
    type.field("line_num", &Stream::line_number);
}

void define_writer(TypeBuilder& type) {
    type.field("dialect", &Stream::dialect);
    type.method("writerow(row, /)", write_record);
    type.method("writerows(rows, /)", [](Context& cx, Stream& self, Value rows) {
        return for_each(cx, rows, [&](const Ref<>& row) -> Status { return TRY(write_record(cx, self, row)), ok; });
    });
}

void define_module(ModuleBuilder& module) {
    module.add_types<CsvError, Dialect>();
    module.doc("Reads and writes comma-separated values.");
    module.constant("__version__", "1.0");
    module.constant("Reader", Value(type_for<Reader>));
    module.constant("Writer", Value(type_for<Writer>));
    SKERRY_CONSTANTS(module, QUOTE_MINIMAL, QUOTE_ALL, QUOTE_NONNUMERIC, QUOTE_NONE);
    module.function("reader(iterable, dialect=<absent>, /, **fmtparams)",
                    [](Context& cx, Value lines, Value base, Keywords options) -> New<> {
                        return make_stream(cx, type_for<Reader>, TRY(iterate(cx, lines)), base, options);
                    });
    module.function("writer(fileobj, dialect=<absent>, /, **fmtparams)",
                    [](Context& cx, Value file, Value base, Keywords options) -> New<> {
                        const Ref<> write = TRY(find_attribute(cx, file, "write"_name));
                        if (write.empty() || !is_callable(write))
                            return raise<TypeError>(cx, "argument 1 must have a \"write\" method");
                        return make_stream(cx, type_for<Writer>, write, base, options);
                    });
    module.function("register_dialect(name, dialect=<absent>, /, **fmtparams)",
                    [](Context& cx, Str& name, Value base, Keywords options) -> Status {
                        return TRY(cx.interpreter.state<Registry>().dialects(cx))
                            ->set(cx, name, TRY(dialect_from(cx, base, options)));
                    });
    module.function("unregister_dialect(name)", [](Context& cx, Value name) -> Status {
        TRY(find_dialect(cx, name));
        return TRY(cx.interpreter.state<Registry>().by_name->remove(cx, name)), ok;
    });
    module.function("get_dialect(name)", find_dialect);
    module.function("list_dialects()", [](Context& cx) -> New<> {
        return to_list(cx, TRY(cx.interpreter.state<Registry>().dialects(cx)));
    });
    module.function("field_size_limit(new_limit=<absent>)", [](Context& cx, Value limit) -> Result<Size> {
        Size& own = cx.interpreter.state<Registry>().field_limit;
        if (!limit.empty() && !is_exact_int(limit)) return raise<TypeError>(cx, "limit must be an integer");
        return std::exchange(own, limit.empty() ? own : TRY(to_int64(cx, limit)));
    });
}

const BuiltinError<CsvError> error_type{"_csv.Error"};
const BuiltinType<Dialect> dialect_type{"_csv.Dialect", define_dialect};
const BuiltinType<Reader, Stream> reader_type{"_csv.reader", define_reader};
const BuiltinType<Writer, Stream> writer_type{"_csv.writer", define_writer};
const BuiltinModule csv_module{"_csv", define_module};

}  // namespace
}  // namespace skerry::py
