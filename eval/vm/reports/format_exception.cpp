// The text of a traceback, laid out as CPython's.
#include "eval/object/classes/class.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/reports/underline.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/tasks.hpp"

namespace skerry::py {
namespace {

constexpr Size default_traceback_limit = 1000;
constexpr Size repeats_shown = 2;  // of an entry, after its first time
constexpr Size most_group_members = 15;
constexpr Size deepest_group = 10;

std::string count_of(Size count, std::string_view noun) {
    return std::to_string(count) + " " + std::string(noun) + (count > 1 ? "s" : "");
}

Size length_of_chain(const Traceback* first) {
    Size length = 0;
    for (const Traceback* entry = first; entry != nullptr; entry = entry->next.get()) ++length;
    return length;
}

// How many entries are shown, from the innermost.
Result<Size> traceback_limit(Context& cx) {
    if (!has_sys_module(cx)) return default_traceback_limit;
    const Ref<> setting = TRY(find_sys_attribute(cx, "tracebacklimit"_name));
    if (setting.empty() || !is_int(setting)) return default_traceback_limit;
    return to_clamped_size(cx, setting);
}

std::string place_of(const Traceback& entry) {
    const Code& code = *entry.frame->frame->code;
    return "  File \"" + lossless_utf8(*code.filename) + "\", line " + std::to_string(entry.line) + ", in " +
           lossless_utf8(*code.name);
}

// The exception that is shown before this one, or empty.
Value predecessor_of(const BaseException& error) {
    if (!error.cause.empty() || error.suppress_context) return error.cause;
    return error.context;
}

Result<std::string> name_of_class(Context& cx, Type& type) {
    const Ref<> module = TRY(module_name_of(cx, type));
    const std::string owner = is<Str>(module) ? lossless_utf8(module.as<Str>()) : "<unknown>";
    const std::string name = lossless_utf8(qualified_name_of(type));
    if (owner == "builtins" || owner == "__main__") return name;
    return owner + "." + name;
}

// A report goes on although the objects in it cannot show themselves.
Result<std::string> text_of(Context& cx, Value value, const char* fallback) {
    const Ref<> held = value;
    New<Str> text = to_str(cx, held);
    if (!text.failed()) return lossless_utf8(*text.take());
    TRY(discard_error(cx));
    return std::string(fallback);
}

Result<std::string> suggestion_for(Context& cx, BaseException& error) {
    New<Str> suggestion = suggest_name(cx, error);
    if (suggestion.failed()) {
        TRY(discard_error(cx));
        return std::string();
    }
    const Ref<Str> name = suggestion.take();
    if (name.empty()) return std::string();
    return ". Did you mean: '" + lossless_utf8(*name) + "'?";
}

class Printer {
public:
    explicit Printer(Context& cx) : cx_(cx) { meter_.payer = &cx.heap; }

    New<Str> finish() { return make_str(cx_, text_); }

    Status traceback(Value first) {
        Ref<Traceback> entry = cast<Traceback>(first);
        const Size length = length_of_chain(entry.get());
        const Size limit = TRY(traceback_limit(cx_));
        if (length == 0 || limit <= 0) return ok;
        const char margin = opens_group_ ? '+' : '|';
        opens_group_ = false;
        line(std::string(heading_) + "Traceback (most recent call last):", margin);
        for (Size hidden = length - limit; hidden > 0 && !entry.empty(); --hidden) entry = entry->next;
        return entries(std::move(entry));
    }

    // Shows the exception after those that led to it.
    Status chain(Value last) {
        const RecursionGuard guard(cx_);
        TRY(guard.check());
        Vector<Ref<>> links;
        TRY(collect_chain(last, links));
        for (Size index = links.size() - 1; index > 0; --index) {
            TRY(exception(links[index]));
            const bool is_cause = !links[index - 1].as<BaseException>().cause.empty();
            line("");
            line(is_cause ? "The above exception was the direct cause of the following exception:"
                          : "During handling of the above exception, another exception occurred:");
            line("");
        }
        return exception(last);
    }

private:
    // Within a group, each line of the content gets the group's margin.
    void line(std::string_view content, char margin = '|') {
        while (true) {
            const std::size_t stop = content.find('\n');
            const std::string_view part = content.substr(0, stop);
            // Many exceptions may share one long message, so the text can be far larger than they are.
            meter_.add(2 * depth_ + part.size() + 1);
            if (depth_ > 0) {
                indent(depth_);
                text_ += {margin, ' '};
            }
            text_ += part;
            text_ += '\n';
            if (stop == std::string_view::npos) return;
            content.remove_prefix(stop + 1);
        }
    }

    void indent(Size depth) { text_.append(2 * depth, ' '); }

    // A line of source, or the marks under one.
    void quoted_line(std::string_view content) {
        if (!content.empty()) line("    " + std::string(content));
    }

    // Lists `last`, and then its predecessors as far as one that the report has already reached.
    Status collect_chain(Value last, Vector<Ref<>>& links) {
        if (seen_.empty()) seen_ = TRY(make<Set>(cx_));
        const auto key_of = [](Value error) { return Value::small(static_cast<Size>(error.bits())); };
        Value link = last;
        do {
            TRY(seen_->add(cx_, key_of(link)));
            TRY(links.push(cx_, link));
            link = predecessor_of(link.as<BaseException>());
        } while (!link.empty() && !TRY(seen_->contains(cx_, key_of(link))));
        return ok;
    }

    void note_repeats(Size repeats) {
        if (repeats > repeats_shown)
            line("  [Previous line repeated " + count_of(repeats - repeats_shown, "more time") + "]");
    }

    Status entries(Ref<Traceback> entry) {
        std::string previous;
        Size repeats = 0;
        for (; !entry.empty(); entry = entry->next) {
            const std::string place = place_of(*entry);
            if (place == previous) {
                ++repeats;
            } else {
                note_repeats(repeats);
                previous = place;
                repeats = 0;
            }
            if (repeats > repeats_shown) continue;
            line(place);
            if (source(*entry).failed()) TRY(discard_error(cx_));
        }
        note_repeats(repeats);
        return ok;
    }

    Status source(const Traceback& entry) {
        constexpr const char* blanks = " \t\f";
        const Ref<Code> code = entry.frame->frame->code;
        const Ref<Str> found = TRY(source_line(cx_, *code->filename, entry.line));
        if (found.empty()) return ok;
        const std::string text = lossless_utf8(*found);
        const ShownLine shown{text, text.find_first_not_of(blanks), text.find_last_not_of(blanks) + 1};
        if (shown.first == std::string::npos) return ok;
        quoted_line(shown.shown());
        const std::size_t instruction = entry.last_instruction / 2;
        if (instruction < code->block->sites.size())
            quoted_line(underline_site(cx_, shown, code->block->sites[instruction]));
        return ok;
    }

    Status syntax_place(const SyntaxError& error) {
        const Value filename = error.filename.unless_none().empty() ? Value("<string>"_name) : Value(error.filename);
        const std::string file = TRY(text_of(cx_, filename, "?"));
        line("  File \"" + file + "\", line " + std::to_string(error.line.as_small()));
        if (!is<Str>(error.text)) return ok;
        const std::string text = lossless_utf8(error.text.as<Str>());
        const ShownLine shown{text, text.find_first_not_of(" \t\f\n"), text.find_last_not_of('\n') + 1};
        if (shown.first == std::string::npos) return ok;
        quoted_line(shown.shown());
        quoted_line(underline_syntax_error(shown, error));
        return ok;
    }

    Status notes(BaseException& error) {
        const Ref<> all = TRY(find_attribute(cx_, error, "__notes__"_name));
        if (all.empty()) return ok;
        const auto note = [&](const Ref<>& content) -> Status {
            const std::string text = TRY(text_of(cx_, content, "<note str() failed>"));
            line(text);
            return ok;
        };
        if (is_sequence(all)) return for_each(cx_, all, note);
        const Ref<Str> shown = TRY(to_repr(cx_, all));
        return note(shown);
    }

    Status single(BaseException& error) {
        TRY(traceback(error.traceback));
        opens_group_ = false;
        const SyntaxError* syntax_error = cast<SyntaxError>(error);
        const bool has_place = syntax_error != nullptr && syntax_error->line.is_small();
        if (has_place) TRY(syntax_place(*syntax_error));
        std::string summary = TRY(name_of_class(cx_, *error.type));
        const Value described = has_place ? syntax_error->message.or_none() : Value(error);
        const std::string message = TRY(text_of(cx_, described, "<exception str() failed>"));
        if (!message.empty()) summary += ": " + message;
        summary += TRY(suggestion_for(cx_, error));
        line(summary);
        return notes(error);
    }

    void rule(Size level, bool is_first, std::string_view title) {
        indent(level);
        text_ += is_first ? "+-" : "  ";
        text_ += "+---------------- ";
        text_ += title;
        text_ += " ----------------\n";
    }

    Status members(const Tuple& errors) {
        const Size level = depth_;
        const Size shown = smaller(errors.size, most_group_members);
        depth_ = level + 1;
        for (Size index = 0; index < shown; ++index) {
            rule(level, index == 0, std::to_string(index + 1));
            TRY(chain(errors[index]));
        }
        if (shown < errors.size) {
            rule(level, false, "...");
            line("and " + count_of(errors.size - shown, "more exception"));
        }
        // A last member that is a group has closed this one too.
        constexpr std::string_view closing = "+------------------------------------\n";
        if (text_.ends_with(closing)) return ok;
        indent(depth_);
        text_ += closing;
        return ok;
    }

    Status group(BaseExceptionGroup& error) {
        if (depth_ > deepest_group) {
            line("... (max_group_depth is " + std::to_string(deepest_group) + ")");
            return ok;
        }
        const Size outer = depth_;
        opens_group_ = outer == 0;
        depth_ = larger(outer, 1);
        heading_ = "Exception Group ";
        TRY(single(error));
        heading_ = "";
        TRY(members(*error.exceptions));
        depth_ = outer;
        return ok;
    }

    Status exception(Value error) {
        if (is<BaseExceptionGroup>(error)) return group(error.as<BaseExceptionGroup>());
        return single(error.as<BaseException>());
    }

    Context& cx_;
    interp::Meter meter_;  // for the text
    std::string text_;
    Ref<Set> seen_;   // the addresses of exceptions
    Size depth_ = 0;  // in groups
    bool opens_group_ = false;
    const char* heading_ = "";
};

}  // namespace

New<Str> format_exception(Context& cx, Value exception) {
    if (!is<BaseException>(exception)) {
        return format_str(cx, "TypeError: print_exception(): Exception expected for value, {} found\n",
                          type_name(exception));
    }
    Printer printer(cx);
    TRY(or_memory_error(cx, [&] { return printer.chain(exception); }));
    return printer.finish();
}

New<Str> format_traceback(Context& cx, Value traceback) {
    Printer printer(cx);
    TRY(or_memory_error(cx, [&] { return printer.traceback(traceback); }));
    return printer.finish();
}

}  // namespace skerry::py
