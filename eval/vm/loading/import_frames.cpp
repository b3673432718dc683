#include "eval/vm/loading/import_frames.hpp"

#include "eval/object/prelude.hpp"
#include "eval/vm/frames/frame.hpp"

namespace skerry::py {
namespace {

constexpr std::string_view machinery_files[] = {"/importlib/_bootstrap.py", "/importlib/_bootstrap_external.py",
                                                "/_skerry/adapt_importlib.py"};

const Code& code_of(const Traceback& entry) { return *entry.frame->frame->code; }

// The folders above may have any characters in their names.
bool ends_with(const Str& text, std::string_view ascii) {
    const Size start = text.length - std::ssize(ascii);
    if (start < 0) return false;
    for (Size index = start; index < text.length; ++index) {
        if (text[index] != static_cast<char32_t>(ascii[index - start])) return false;
    }
    return true;
}

bool is_machinery(const Traceback& entry) {
    for (const std::string_view file : machinery_files) {
        if (ends_with(*code_of(entry).filename, file)) return true;
    }
    return false;
}

}  // namespace

// An ImportError loses every run of such frames. Another error loses only the runs that went on to run or compile a
// module, since the rest may explain a fault in a hook.
New<> without_import_frames(Context& cx, New<> outcome) {
    if (!outcome.failed()) return outcome;
    const bool hides_all = error_matches(cx, type_for<ImportError>);
    const Ref<BaseException> error = take_error(cx);
    Ref<Traceback> first = Ref<Traceback>::from(std::move(error->traceback));
    Ref<Traceback> last_kept;  // the entry before the present run, if there is one
    for (Ref<Traceback> entry = first; !entry.empty(); entry = Ref<Traceback>(entry->next)) {
        if (!is_machinery(*entry)) {
            last_kept = entry;
        } else if (hides_all || code_of(*entry).name->equals("_call_with_frames_removed")) {
            Ref<Traceback>& link_to_run = last_kept.empty() ? first : last_kept->next;
            link_to_run = entry->next;
        }
    }
    error->traceback = std::move(first);
    cx.raised = error;
    return Raised{};
}

}  // namespace skerry::py
