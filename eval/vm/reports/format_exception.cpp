// The text of a traceback.
#include <algorithm>

#include "eval/object/classes/class.hpp"
#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/loading/source.hpp"
#include "eval/vm/reports/report.hpp"
#include "eval/vm/tasks/configuration.hpp"
#include "eval/vm/tasks/tasks.hpp"

namespace skerry::py {
namespace {

Size characters_in(std::string_view utf8) {
    return std::count_if(utf8.begin(), utf8.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

// The operator of a binary operation, or the brackets of a subscript, as columns of the segment.
std::pair<Size, Size> find_anchor(Context& cx, std::string_view segment) {
    syntax::Arena arena;
    syntax::Warnings warnings;
    const syntax::Expr* top = nullptr;
    try {
        top = syntax::parse(arena, segment,
                            {syntax::Mode::Expression, 0, 0, {reinterpret_cast<std::uintptr_t>(cx.stack_limit)}},
                            warnings)
                  ->expression;
    } catch (const syntax::Error&) {
        return {};
    }
    if (const auto* subscript = top->as_if<syntax::Subscript>())
        return {segment.find('[', subscript->value->span.end_column), segment.size()};
    const auto* binary = top->as_if<syntax::BinOp>();
    if (binary == nullptr) return {};
    const auto start = static_cast<Size>(segment.find_first_not_of(" \t\f)", binary->left->span.end_column));
    return {start, start + (segment[start + 1] == segment[start] && start + 1 < binary->right->span.column &&
                                    segment[start] != '-' && segment[start] != '+'
                                ? 2
                                : 1)};
}

class Printer {
public:
    explicit Printer(Context& cx) : cx_(cx) { meter_.payer = &cx.heap; }

    New<Str> finish() { return make_str(cx_, text_); }

    Status traceback(Value first) {
        Size length = 0;
        for (const Traceback* entry = cast<Traceback>(first); entry != nullptr; entry = entry->next.get()) ++length;
        const Ref<> setting = has_sys_module(cx_) ? TRY(find_sys_attribute(cx_, "tracebacklimit"_name)) : Ref<>();
        const Size limit = !setting.empty() && is_int(setting) ? TRY(to_clamped_size(cx_, setting)) : 1000;
        if (length == 0 || limit <= 0) return ok;
        line(std::string(heading_) + "Traceback (most recent call last):",
             std::exchange(opens_group_, false) ? '+' : '|');
        std::string previous;
        Size repeats = 0;
        const auto note_repeats = [&] {
            if (repeats > 2)
                line("  [Previous line repeated " + std::to_string(repeats - 2) + " more time" +
                     (repeats > 3 ? "s]" : "]"));
        };
        for (Ref<Traceback> entry = first.as<Traceback>(); !entry.empty(); entry = entry->next) {
            if (length-- > limit) continue;
            const Ref<Code> code = entry->frame->frame->code;
            const std::string place = "  File \"" + lossless_utf8(*code->filename) + "\", line " +
                                      std::to_string(entry->line) + ", in " + lossless_utf8(*code->name);
            if (place != previous) note_repeats();
            repeats = std::exchange(previous, place) == place ? repeats + 1 : 0;
            if (repeats > 2) continue;
            line(place);
            if (source(*code, *entry).failed()) TRY(discard_error(cx_));
        }
        note_repeats();
        return ok;
    }

    Status chain(Value last) {
        const RecursionGuard guard(cx_);
        TRY(guard.check());
        if (seen_.empty()) seen_ = TRY(make<Set>(cx_));
        Vector<Ref<>> links;
        for (Value link = last;
             !link.empty() && (link == last || !TRY(seen_->contains(cx_, Value::small(link.bits() >> 3))));) {
            TRY(seen_->add(cx_, Value::small(link.bits() >> 3)));
            TRY(links.push(cx_, link));
            const auto& error = link.as<BaseException>();
            link = !error.cause.empty() || error.suppress_context ? error.cause : error.context;
            if (link == last) break;
        }
        for (Size index = links.size(); index-- > 0;) {
            TRY(is<BaseExceptionGroup>(links[index]) ? group(links[index].as<BaseExceptionGroup>())
                                                     : single(links[index].as<BaseException>()));
            if (index == 0) break;
            line("");
            line(links[index - 1].as<BaseException>().cause.empty()
                     ? "During handling of the above exception, another exception occurred:"
                     : "The above exception was the direct cause of the following exception:");
            line("");
        }
        return ok;
    }

private:
    void line(std::string_view content, char margin = '|') {
        for (std::size_t start = 0, stop = 0; stop != std::string_view::npos; start = stop + 1) {
            stop = content.find('\n', start);
            const std::string_view part = content.substr(start, stop - start);
            // Many exceptions may share one long message, so the text can be far larger than they are.
            meter_.add(2 * depth_ + part.size() + 1);
            if (depth_ > 0) text_.append(2 * depth_, ' ').append({margin, ' '});
            text_.append(part).push_back('\n');
        }
    }

    Result<std::string> text_of(Value value, const char* fallback) {
        New<Str> text = to_str(cx_, value);
        if (!text.failed()) return lossless_utf8(*text.take());
        TRY(discard_error(cx_));
        return std::string(fallback);
    }

    Status source(const Code& code, const Traceback& entry) {
        const Ref<Str> found = TRY(source_line(cx_, *code.filename, entry.line));
        const std::string text = found.empty() ? "" : lossless_utf8(*found);
        const std::size_t first = text.find_first_not_of(" \t\f"), index = entry.last_instruction / 2;
        if (first == std::string::npos) return ok;
        const std::size_t last = text.find_last_not_of(" \t\f") + 1;
        line("    " + text.substr(first, last - first));
        if (index >= code.block->sites.size()) return ok;
        const compile::Site& site = code.block->sites[index];
        const std::size_t start = site.column, stop = site.end_line == site.line ? site.end_column : last;
        if (site.column < 0 || start < first || stop > last || start >= stop) return ok;
        const std::string_view segment = std::string_view(text).substr(start, stop - start);
        const auto [anchor, anchor_end] =
            site.end_line == site.line ? find_anchor(cx_, segment) : std::pair<Size, Size>();
        if (anchor_end == 0 && start == first && stop == last) return ok;
        line(std::string(4 + characters_in(std::string_view(text).substr(first, start - first)), ' ') +
             std::string(characters_in(segment.substr(0, anchor)), '~') +
             std::string(characters_in(segment.substr(anchor, anchor_end - anchor)), '^') +
             std::string(characters_in(segment.substr(anchor_end)), anchor_end == 0 ? '^' : '~'));
        return ok;
    }

    Status syntax_place(const SyntaxError& error) {
        line("  File \"" +
             TRY(text_of(error.filename.unless_none().empty() ? Ref<>("<string>"_name) : error.filename, "?")) +
             "\", line " + std::to_string(error.line.as_small()));
        const std::string text = is<Str>(error.text) ? lossless_utf8(error.text.as<Str>()) : "";
        const std::size_t first = text.find_first_not_of(" \t\f\n");
        if (first == std::string::npos) return ok;
        const std::string shown = text.substr(first, text.find_last_not_of('\n') + 1 - first);
        line("    " + shown);
        const Size length = characters_in(shown),
                   offset = error.offset.is_small() ? error.offset.as_small() - 1 - static_cast<Size>(first) : -1;
        const bool runs_on = error.end_line.is_small() && error.end_line.as_small() > error.line.as_small();
        const Size end = !is_exactly<SyntaxError>(error) ? 0
                         : runs_on                       ? length
                         : error.end_offset.is_small()
                             ? smaller(error.end_offset.as_small() - 1 - static_cast<Size>(first), length)
                             : 0;
        if (offset >= 0)
            line(std::string(4 + smaller(offset, length), ' ') + std::string(larger(end - offset, 1), '^'));
        return ok;
    }

    Status single(BaseException& error) {
        TRY(traceback(Ref<>(error.traceback)));
        opens_group_ = false;
        const SyntaxError* syntax_error = cast<SyntaxError>(error);
        const bool has_place = syntax_error != nullptr && syntax_error->line.is_small();
        if (has_place) TRY(syntax_place(*syntax_error));
        const Ref<> module = TRY(module_name_of(cx_, *error.type));
        const std::string owner = is<Str>(module) ? lossless_utf8(module.as<Str>()) : "<unknown>";
        std::string text = (owner == "builtins" || owner == "__main__" ? "" : owner + ".") +
                           lossless_utf8(qualified_name_of(*error.type));
        if (const std::string message = TRY(
                text_of(Ref<>(has_place ? syntax_error->message.or_none() : Value(error)), "<exception str() failed>"));
            !message.empty())
            text += ": " + message;
        New<Str> suggestion = suggest_name(cx_, error);
        if (suggestion.failed()) {
            TRY(discard_error(cx_));
        } else if (const Ref<Str> name = suggestion.take(); !name.empty()) {
            text += ". Did you mean: '" + lossless_utf8(*name) + "'?";
        }
        line(text);
        const Ref<> notes = TRY(find_attribute(cx_, error, "__notes__"_name));
        if (notes.empty()) return ok;
        return for_each(cx_, is_sequence(notes) ? notes : Ref<>(TRY(tuple_of(cx_, TRY(to_repr(cx_, notes))))),
                        [&](const Ref<>& note) -> Status {
                            line(TRY(text_of(note, "<note str() failed>")));
                            return ok;
                        });
    }

    Status group(BaseExceptionGroup& error) {
        constexpr Size most_members = 15, deepest = 10;
        const Size outer = depth_;
        if (depth_ > deepest) {
            line("... (max_group_depth is 10)");
            return ok;
        }
        opens_group_ = depth_ == 0;
        depth_ = larger(depth_, 1);
        heading_ = "Exception Group ";
        TRY(single(error));
        heading_ = "";
        const Size count = error.exceptions->size, level = depth_;
        for (Size index = 0; index < smaller(count, most_members + 1); ++index) {
            text_.append(2 * level, ' ').append(index == 0 ? "+-" : "  ").append("+---------------- ");
            text_.append(index < most_members ? std::to_string(index + 1) : "...").append(" ----------------\n");
            depth_ = level + 1;
            if (index < most_members) TRY(chain((*error.exceptions)[index]));
            if (index == most_members)
                line("and " + std::to_string(count - index) + " more exception" + (count - index > 1 ? "s" : ""));
        }
        constexpr std::string_view closing = "+------------------------------------\n";
        if (!text_.ends_with(closing)) text_.append(2 * depth_, ' ') += closing;
        depth_ = outer;
        return ok;
    }

    Context& cx_;
    interp::Meter meter_;  // for the text
    std::string text_;
    Ref<Set> seen_;
    Size depth_ = 0;  // in groups
    bool opens_group_ = false;
    const char* heading_ = "";
};

// Changing a letter's case costs 1, and any other edit 2.
Size edit_distance(std::string_view left, std::string_view right) {
    std::vector<Size> row(right.size() + 1);
    for (std::size_t index = 0; index < row.size(); ++index) row[index] = 2 * static_cast<Size>(index);
    for (const char letter : left) {
        Size diagonal = std::exchange(row[0], row[0] + 2);
        for (std::size_t index = 1; index < row.size(); ++index) {
            const char other = right[index - 1];
            const Size change = letter == other ? 0 : (letter | 0x20) == (other | 0x20) ? 1 : 2;
            diagonal = std::exchange(row[index], std::min({diagonal + change, row[index] + 2, row[index - 1] + 2}));
        }
    }
    return row.back();
}

New<Str> nearest(Context& cx, const Str& wanted, Value candidates) {
    const Ref<List> names = TRY(to_list(cx, candidates));
    Ref<Str> best;
    Size least = INT64_MAX;
    for (const Value name : names->size() < 750 && wanted.length <= 40 ? names->items.values() : Values()) {
        if (!is<Str>(name) || name.as<Str>().equals(wanted) || name.as<Str>().length > 40) continue;
        const Size distance = edit_distance(lossless_utf8(wanted), lossless_utf8(name.as<Str>()));
        if (distance >= least || distance > (wanted.length + name.as<Str>().length + 3) / 3) continue;
        best = name.as<Str>();
        least = distance;
    }
    return best;
}

}  // namespace

New<Str> suggest_name(Context& cx, BaseException& error) {
    if (const auto* missing = cast<AttributeError>(error);
        is_exactly<AttributeError>(error) && is<Str>(missing->name) && !missing->object.empty()) {
        return nearest(cx, *Ref<Str>(missing->name.as<Str>()),
                       TRY(call(cx, TRY(find_builtin(cx, "dir"_name)), Ref<>(missing->object))));
    }
    if (!is_exactly<NameError>(error) || !is<Str>(Value(error).as<NameError>().name) || error.traceback.empty())
        return Ref<Str>();
    const Traceback* last = &error.traceback.as<Traceback>();
    while (!last->next.empty()) last = last->next.get();
    const Frame& frame = *last->frame->frame;
    for (const Value candidates :
         {Value(frame.code->variables), Value(frame.globals), Value(frame.function->builtins)}) {
        if (Ref<Str> found = TRY(nearest(cx, Value(error).as<NameError>().name.as<Str>(), candidates)); !found.empty())
            return found;
    }
    return Ref<Str>();
}

New<Str> format_exception(Context& cx, Value exception) {
    if (!is<BaseException>(exception))
        return format_str(cx, "TypeError: print_exception(): Exception expected for value, {} found\n",
                          type_name(exception));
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
