// `_line_editor`: libedit, for the prompt. It is loaded on first use, so that no other program pays for starting it.
#include <histedit.h>

#include <clocale>
#include <cwchar>
#include <string>

#include "eval/object/prelude.hpp"
#include "eval/vm/tasks/sandbox.hpp"
#include "modules/support/file_calls.hpp"
#include "modules/support/shared_library.hpp"

namespace skerry::py {
namespace {

constinit SharedLibrary libedit{SKERRY_SONAME, "libedit2"};
#define LIBEDIT(name) SKERRY_FUNCTION_OF(libedit, name)

struct Editor : Object {
    ~Editor() {
        if (line != nullptr) LIBEDIT(el_end)(line);
        if (past != nullptr) LIBEDIT(history_wend)(past);
    }
    template <class... Arguments>
    void on_history(int action, Arguments... arguments) {
        HistEventW event;
        LIBEDIT(history_w)(past, &event, action, arguments...);
    }

    EditLine* line = nullptr;
    HistoryW* past = nullptr;
    Ref<Bytes> history_file;
    const char* prompt = "";
    Context* reader = nullptr;
};

Editor& editor_of(EditLine* line) {
    Editor* editor = nullptr;
    LIBEDIT(el_get)(line, EL_CLIENTDATA, &editor);
    return *editor;
}

// Waits as any read does, so that other tasks run and Ctrl-C gets in.
int read_character(EditLine* line, wchar_t* character) {
    std::mbstate_t state{};
    for (char byte = 0;;) {
        Result<Size> count = read_descriptor(*editor_of(line).reader, 0, &byte, 1);
        if (count.failed() || count.take() <= 0) return 0;
        const std::size_t outcome = std::mbrtowc(character, &byte, 1, &state);
        if (outcome <= 1) return 1;
        if (outcome == SIZE_MAX) state = {};
    }
}

New<> create(Context& cx, Type& /*type*/, const Path& history_file) {
    TRY(require_access(cx, "the terminal"));
    TRY(libedit.open(cx));
    Ref<Editor> made = TRY(make<Editor>(cx));
    std::setlocale(LC_CTYPE, "C.UTF-8");
    made->line = LIBEDIT(el_init)("skerry", stdin, stdout, stderr);
    made->past = LIBEDIT(history_winit)();
    if (made->line == nullptr || made->past == nullptr) return raise_no_memory(cx);
    made->history_file = history_file.bytes;
    made->on_history(H_SETSIZE, 1000);
    made->on_history(H_LOAD, history_file.c_str());
    const auto set = LIBEDIT(el_set);
    set(made->line, EL_CLIENTDATA, made.get());
    set(made->line, EL_EDITOR, "emacs");
    set(made->line, EL_BIND, "^I", "ed-insert", nullptr);
    set(made->line, EL_GETCFN, read_character);
    set(
        made->line, EL_PROMPT, +[](EditLine* line) { return editor_of(line).prompt; });
    LIBEDIT(el_wset)(made->line, EL_HIST, LIBEDIT(history_w), made->past);
    return made;
}

New<> read_line(Context& cx, Editor& self, const char* prompt) {
    if (self.reader != nullptr) return raise<RuntimeError>(cx, "the editor is in use");
    self.reader = &cx;
    self.prompt = prompt;
    int count = 0;
    const wchar_t* text = LIBEDIT(el_wgets)(self.line, &count);
    self.reader = nullptr;
    if (!cx.raised.empty()) return Raised{};
    if (text == nullptr || count <= 0) return raise_with(cx, type_for<EOFError>);
    const std::wstring line(text, count - (text[count - 1] == '\n' ? 1 : 0));
    if (!line.empty()) self.on_history(H_ENTER, line.c_str());
    if (!line.empty() && !self.history_file.empty()) self.on_history(H_SAVE, self.history_file->data);
    return make_str(cx, line.data(), static_cast<Size>(line.size()), sizeof(wchar_t));
}

const BuiltinType<Editor> editor_type{"_line_editor.Editor", [](TypeBuilder& type) {
                                          type.constructor("(history_file, /)", create);
                                          type.method("read_line(prompt, /)", read_line);
                                      }};
const BuiltinModule editor_module{"_line_editor", [](ModuleBuilder& module) { module.add_type<Editor>(); }};

}  // namespace
}  // namespace skerry::py
