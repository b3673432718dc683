// "Did you mean": the existing name that is closest to a missing one.
#include <algorithm>

#include "eval/object/codecs/codecs.hpp"
#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"
#include "eval/vm/reports/report.hpp"

namespace skerry::py {
namespace {

// CPython's bounds, which keep the search quick and make the two suggest the same.
constexpr Size too_many_candidates = 750;
constexpr Size longest_name = 40;
constexpr Size case_cost = 1;
constexpr Size edit_cost = 2;

Size cost_of_change(char from, char to) {
    constexpr char lower_case_bit = 0x20;
    if (from == to) return 0;
    return (from | lower_case_bit) == (to | lower_case_bit) ? case_cost : edit_cost;
}

// Levenshtein's distance. `row[n]` is the cost of turning the letters of `left` so far into the first n of `right`.
Size edit_distance(std::string_view left, std::string_view right) {
    std::vector<Size> row(right.size() + 1);
    for (std::size_t index = 0; index < row.size(); ++index) row[index] = edit_cost * static_cast<Size>(index);
    for (const char letter : left) {
        Size diagonal = row[0];
        row[0] += edit_cost;
        for (std::size_t index = 1; index < row.size(); ++index) {
            const Size changing = diagonal + cost_of_change(letter, right[index - 1]);
            const Size deleting = row[index] + edit_cost;
            const Size inserting = row[index - 1] + edit_cost;
            diagonal = row[index];
            row[index] = std::min({changing, deleting, inserting});
        }
    }
    return row.back();
}

New<Str> nearest(Context& cx, const Str& wanted, Value candidates) {
    const Ref<List> names = TRY(to_list(cx, candidates));
    Ref<Str> best;
    if (names->size() >= too_many_candidates || wanted.length > longest_name) return best;
    const std::string wanted_text = lossless_utf8(wanted);
    Size least = INT64_MAX;
    for (const Value candidate : names->items.values()) {
        const Str* name = cast<Str>(candidate);
        if (name == nullptr || name->equals(wanted) || name->length > longest_name) continue;
        const Size distance = edit_distance(wanted_text, lossless_utf8(*name));
        const Size tolerated = (wanted.length + name->length + 3) / 3;  // about one edit in three letters
        if (distance >= least || distance > tolerated) continue;
        best = name;
        least = distance;
    }
    return best;
}

New<Str> suggest_attribute(Context& cx, const AttributeError& error) {
    const Ref<Str> missing = cast<Str>(error.name);
    const Ref<> object = error.object;
    if (missing.empty() || object.empty()) return Ref<Str>();
    const Ref<> dir = TRY(find_builtin(cx, "dir"_name));
    const Ref<> names = TRY(call(cx, dir, object));
    return nearest(cx, *missing, names);
}

// Looks where the frame that raised it looked.
New<Str> suggest_variable(Context& cx, const NameError& error) {
    const Ref<Str> missing = cast<Str>(error.name);
    if (missing.empty() || error.traceback.empty()) return Ref<Str>();
    const Traceback* last = &error.traceback.as<Traceback>();
    while (!last->next.empty()) last = last->next.get();
    const Frame& frame = *last->frame->frame;
    const Ref<> scopes[] = {frame.code->variables, frame.globals, frame.function->builtins};
    for (const Value candidates : scopes) {
        Ref<Str> found = TRY(nearest(cx, *missing, candidates));
        if (!found.empty()) return found;
    }
    return Ref<Str>();
}

}  // namespace

New<Str> suggest_name(Context& cx, BaseException& error) {
    const Value raised = error;
    if (is_exactly<AttributeError>(raised)) return suggest_attribute(cx, raised.as<AttributeError>());
    if (is_exactly<NameError>(raised)) return suggest_variable(cx, raised.as<NameError>());
    return Ref<Str>();
}

}  // namespace skerry::py
