// `_csv`: dialects, and the reader and the writer of comma-separated values.
#include "eval/object/prelude.hpp"
#include "eval/syntax/unicode.hpp"

namespace skerry::py {
namespace {

struct CsvError;
// Neither is a character that a str can hold.
constexpr char32_t unset = unicode::no_character;
constexpr char32_t end_of_line = unset - 1;
enum Quoting { QUOTE_MINIMAL, QUOTE_ALL, QUOTE_NONNUMERIC, QUOTE_NONE };

struct Registry {
    Ref<Dict> by_name;
    Size field_limit = Size{128} * 1024;
};

struct Dialect : Object {
    Ref<Str> terminator;
    char32_t delimiter = ',';
    char32_t quote = '"';
    char32_t escape = unset;
    int quoting = QUOTE_MINIMAL;
    bool doubles_quotes = true;
    bool skips_spaces = false;
    bool strict = false;
};

Result<Dict*> registered_dialects(Context& cx) {
    Ref<Dict>& by_name = cx.interpreter.state<Registry>().by_name;
    if (by_name.empty()) by_name = TRY(make<Dict>(cx));
    return by_name.get();
}

New<> find_dialect(Context& cx, Value name) {
    Dict* dialects = TRY(registered_dialects(cx));
    Ref<> found = TRY(dialects->get(cx, name));
    if (found.empty()) return raise<CsvError>(cx, "unknown dialect");
    return found;
}

Status read_character(Context& cx, const char* name, Value given, bool may_be_none, char32_t& target) {
    if (given.empty()) return ok;
    if (given.is_none() && may_be_none) {
        target = unset;
        return ok;
    }
    if (!is<Str>(given)) {
        return raise<TypeError>(cx, "\"{}\" must be string{}, not {}", name, may_be_none ? " or None" : "",
                                type_name(given));
    }
    if (given.as<Str>().length != 1) return raise<TypeError>(cx, "\"{}\" must be a 1-character string", name);
    target = given.as<Str>()[0];
    return ok;
}

Status read_terminator(Context& cx, Value given, Dialect& dialect) {
    if (given.is_none()) return raise<TypeError>(cx, "lineterminator must be set");
    if (!given.empty() && !is<Str>(given)) return raise<TypeError>(cx, "\"lineterminator\" must be a string");
    dialect.terminator = given.empty() ? "\r\n"_name : given.as<Str>();
    return ok;
}

// After the quote character, on which the default depends.
Status read_quoting(Context& cx, Value given, Dialect& dialect) {
    Size quoting = dialect.quote == unset ? QUOTE_NONE : QUOTE_MINIMAL;
    if (!given.empty()) {
        if (!is_exact_int(given)) return raise<TypeError>(cx, "\"quoting\" must be an integer");
        quoting = TRY(to_int64(cx, given));
    }
    if (quoting < QUOTE_MINIMAL || quoting > QUOTE_NONE) return raise<TypeError>(cx, "bad \"quoting\" value");
    if (dialect.quote == unset && quoting != QUOTE_NONE)
        return raise<TypeError>(cx, "quotechar must be set if quoting enabled");
    dialect.quoting = static_cast<int>(quoting);
    return ok;
}

New<> make_dialect(Context& cx, Type& type, Value given_base, Value delimiter, Value doubles, Value escape,
                   Value terminator, Value quote, Value quoting, Value skips, Value strict) {
    const Ref<> base = is<Str>(given_base) ? TRY(find_dialect(cx, given_base)) : Ref<>(given_base);
    const auto option = [&](Value given, Str& name) -> New<> {
        if (!given.empty() || base.empty()) return given;
        return find_attribute(cx, base, name);
    };
    const auto read_flag = [&](Value given, Str& name, bool& target) -> Status {
        const Ref<> value = TRY(option(given, name));
        if (!value.empty()) target = TRY(is_true(cx, value));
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
    TRY(read_terminator(cx, ending, *made));
    const Ref<> style = TRY(option(quoting, "quoting"_name));
    TRY(read_quoting(cx, style, *made));
    return made;
}

New<Dialect> dialect_from(Context& cx, Value base, Keywords options) {
    const Values arguments(&base, base.empty() ? 0 : 1);
    Ref<> made = TRY(call_unpacked(cx, type_for<Dialect>, arguments, options.dict));
    return Ref<Dialect>::from(std::move(made));
}

template <char32_t Dialect::*member>
New<> get_character(Context& cx, Dialect& self) {
    if (self.*member == unset) return none;
    return make_character(cx, self.*member);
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
        if (numeric_) field = TRY(to_float(cx_, field));
        numeric_ = false;
        return fields_.append(cx_, std::move(field));
    }

    Status take(char32_t c) {
        switch (state_) {
            case record_start: return is_break(c) ? enter(state_after_break(c)) : start_field(c);
            case field_start: return start_field(c);
            case plain: return take_unquoted(c, plain);
            case escaped: return add(escaped_character(c), c == '\n' || c == '\r' ? escaped_break : plain);
            case escaped_break: return c == end_of_line ? ok : take_unquoted(c, escaped_break);
            case quoted: return take_quoted(c);
            case escaped_in_quotes: return add(escaped_character(c), quoted);
            case after_quote: return take_after_quote(c);
            case after_break: break;
        }
        if (is_break(c)) return enter(state_after_break(c));
        return raise<CsvError>(cx_,
                               "new-line character seen in unquoted field - do you need to open the file "
                               "in universal-newline mode?");
    }

private:
    enum State {
        record_start,
        field_start,
        plain,
        escaped,        // just after the escape character
        escaped_break,  // in a field that an escaped line break has carried on to the next line
        quoted,
        escaped_in_quotes,
        after_quote,  // which either closed the field or is the first of a pair
        after_break   // only more line breaks may follow on this line
    };

    static bool is_break(char32_t c) { return c == '\n' || c == '\r' || c == end_of_line; }
    static State state_after_break(char32_t c) { return c == end_of_line ? record_start : after_break; }
    static char32_t escaped_character(char32_t c) { return c == end_of_line ? '\n' : c; }
    [[nodiscard]] bool is_quote(char32_t c) const { return c == dialect_.quote && dialect_.quoting != QUOTE_NONE; }

    SKERRY_INLINE Status start_field(char32_t c) {
        state_ = field_start;
        if (!is_break(c)) {
            if (is_quote(c)) return enter(quoted);
            if (c == ' ' && dialect_.skips_spaces && c != dialect_.escape) return ok;
            numeric_ = dialect_.quoting == QUOTE_NONNUMERIC && c != dialect_.delimiter && c != dialect_.escape;
        }
        return take_unquoted(c, plain);
    }

    // `next` is the state after an ordinary character.
    SKERRY_INLINE Status take_unquoted(char32_t c, State next) {
        if (is_break(c)) {
            state_ = state_after_break(c);
            return end_field();
        }
        if (c == dialect_.escape) return enter(escaped);
        if (c != dialect_.delimiter) return add(c, next);
        state_ = field_start;
        return end_field();
    }

    SKERRY_INLINE Status take_quoted(char32_t c) {
        if (c == end_of_line) return ok;
        if (c == dialect_.escape) return enter(escaped_in_quotes);
        if (is_quote(c)) return enter(dialect_.doubles_quotes ? after_quote : plain);
        return add(c, quoted);
    }

    Status take_after_quote(char32_t c) {
        if (is_quote(c)) return add(c, quoted);
        if (is_break(c) || c == dialect_.delimiter) return take_unquoted(c, plain);
        if (!dialect_.strict) return add(c, plain);
        const Ref<Str> delimiter = TRY(make_character(cx_, dialect_.delimiter));
        const Ref<Str> quote = TRY(make_character(cx_, dialect_.quote));
        return raise<CsvError>(cx_, "'{}' expected after '{}'", *delimiter, *quote);
    }

    Status enter(State next) {
        state_ = next;
        return ok;
    }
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
            if (self.dialect->strict) return raise<CsvError>(cx, "unexpected end of data");
            TRY(parser.end_field());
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
    if (in_quotes) TRY(record.append(dialect.quote));
    return ok;
}

New<Str> text_of_field(Context& cx, Value field) {
    if (field.is_none()) return ""_name;
    if (is<Str>(field)) return field.as<Str>();
    return to_str(cx, field);
}

bool always_quotes(const Dialect& dialect, Value field) {
    if (dialect.quoting != QUOTE_NONNUMERIC) return dialect.quoting == QUOTE_ALL;
    const Slots& slots = type_of(field).slots;
    const bool is_number = slots.to_int != nullptr || slots.to_float != nullptr || slots.to_index != nullptr;
    return !is_number;
}

New<> write_record(Context& cx, Stream& self, Value fields) {
    if (!is_iterable(fields)) return raise<CsvError>(cx, "iterable expected, not {}", type_name(fields));
    const Dialect& dialect = *self.dialect;
    StrBuilder record(cx);
    Size count = 0;
    TRY(for_each(cx, fields, [&](const Ref<>& field) -> Status {
        if (count > 0) TRY(record.append(dialect.delimiter));
        ++count;
        const bool in_quotes = always_quotes(dialect, field);
        const Ref<Str> text = TRY(text_of_field(cx, field));
        return append_field(cx, record, dialect, *text, in_quotes);
    }));
    // A blank line would be read as a record of no fields.
    if (count > 0 && record.length() == 0) {
        if (dialect.quoting == QUOTE_NONE) return raise<CsvError>(cx, "single empty field record must be quoted");
        TRY(record.append_repeated(dialect.quote, 2));
    }
    TRY(record.append(*dialect.terminator));
    const Ref<Str> line = TRY(record.finish());
    return call(cx, self.source, line);
}

Status write_records(Context& cx, Stream& self, Value rows) {
    return for_each(cx, rows, [&](const Ref<>& row) -> Status {
        TRY(write_record(cx, self, row));
        return ok;
    });
}

New<> make_stream(Context& cx, Type& type, Value source, Value base, Keywords options) {
    Ref<Stream> made = TRY(make_as<Stream>(cx, type));
    made->source = source;
    made->dialect = TRY(dialect_from(cx, base, options));
    return made;
}

New<> make_reader(Context& cx, Value lines, Value base, Keywords options) {
    const Ref<> iterator = TRY(iterate(cx, lines));
    return make_stream(cx, type_for<Reader>, iterator, base, options);
}

New<> make_writer(Context& cx, Value file, Value base, Keywords options) {
    const Ref<> write = TRY(find_attribute(cx, file, "write"_name));
    if (write.empty() || !is_callable(write)) return raise<TypeError>(cx, "argument 1 must have a \"write\" method");
    return make_stream(cx, type_for<Writer>, write, base, options);
}

Status register_dialect(Context& cx, Str& name, Value base, Keywords options) {
    Dict* dialects = TRY(registered_dialects(cx));
    const Ref<Dialect> dialect = TRY(dialect_from(cx, base, options));
    return dialects->set(cx, name, dialect);
}

Status unregister_dialect(Context& cx, Value name) {
    TRY(find_dialect(cx, name));
    TRY(cx.interpreter.state<Registry>().by_name->remove(cx, name));
    return ok;
}

New<> list_dialects(Context& cx) {
    Dict* dialects = TRY(registered_dialects(cx));
    return to_list(cx, dialects);
}

// Gives the limit as it was.
Result<Size> change_field_limit(Context& cx, Value given) {
    Size& limit = cx.interpreter.state<Registry>().field_limit;
    if (given.empty()) return limit;
    if (!is_exact_int(given)) return raise<TypeError>(cx, "limit must be an integer");
    const Size wanted = TRY(to_int64(cx, given));
    return std::exchange(limit, wanted);
}

void define_reader(TypeBuilder& type) {
    type.iterator(slot<read_record>);
    type.field("dialect", &Stream::dialect);
    type.field("line_num", &Stream::line_number);
}

void define_writer(TypeBuilder& type) {
    type.field("dialect", &Stream::dialect);
    type.method("writerow(row, /)", write_record);
    type.method("writerows(rows, /)", write_records);
}

void define_module(ModuleBuilder& module) {
    module.add_types<CsvError, Dialect>();
    module.doc("Reads and writes comma-separated values.");
    module.constant("__version__", "1.0");
    module.constant("Reader", Value(type_for<Reader>));
    module.constant("Writer", Value(type_for<Writer>));
    SKERRY_CONSTANTS(module, QUOTE_MINIMAL, QUOTE_ALL, QUOTE_NONNUMERIC, QUOTE_NONE);
    module.function("reader(iterable, dialect=<absent>, /, **fmtparams)", make_reader);
    module.function("writer(fileobj, dialect=<absent>, /, **fmtparams)", make_writer);
    module.function("register_dialect(name, dialect=<absent>, /, **fmtparams)", register_dialect);
    module.function("unregister_dialect(name)", unregister_dialect);
    module.function("get_dialect(name)", find_dialect);
    module.function("list_dialects()", list_dialects);
    module.function("field_size_limit(new_limit=<absent>)", change_field_limit);
}

const BuiltinError<CsvError> error_type{"_csv.Error"};
const BuiltinType<Dialect> dialect_type{"_csv.Dialect", define_dialect};
const BuiltinType<Reader, Stream> reader_type{"_csv.reader", define_reader};
const BuiltinType<Writer, Stream> writer_type{"_csv.writer", define_writer};
const BuiltinModule csv_module{"_csv", define_module};

}  // namespace
}  // namespace skerry::py
