// `_line_editor`: libedit, for the prompt. It is loaded on first use, so that no other program pays for starting it.
#include <histedit.h>
#include <unistd.h>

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

constexpr int history_length = 1000;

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

const char* prompt_of(EditLine* line) { return editor_of(line).prompt; }

// Gives the number of characters read. It waits as any read does, so that other tasks run and Ctrl-C gets in. An
// exception is left pending, for `read_line` to find once libedit has returned.
int read_character(EditLine* line, wchar_t* character) {
    constexpr std::size_t invalid_sequence = SIZE_MAX;
    Context& cx = *editor_of(line).reader;
    std::mbstate_t state{};
    while (true) {
        char byte = 0;
        Result<Size> count = read_descriptor(cx, STDIN_FILENO, &byte, 1);
        if (count.failed() || count.take() <= 0) return 0;
        const std::size_t outcome = std::mbrtowc(character, &byte, 1, &state);
        const bool is_complete = outcome <= 1;
        if (is_complete) return 1;
        if (outcome == invalid_sequence) state = {};
    }
}

void configure(Editor& editor) {
    const auto set = LIBEDIT(el_set);
    set(editor.line, EL_CLIENTDATA, &editor);
    set(editor.line, EL_EDITOR, "emacs");
    set(editor.line, EL_BIND, "^I", "ed-insert", nullptr);  // Tab indents
    set(editor.line, EL_GETCFN, read_character);
    set(editor.line, EL_PROMPT, prompt_of);
    LIBEDIT(el_wset)(editor.line, EL_HIST, LIBEDIT(history_w), editor.past);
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
    made->on_history(H_SETSIZE, history_length);
    made->on_history(H_LOAD, history_file.c_str());
    configure(*made);
    return made;
}

void remember(Editor& self, const std::wstring& line) {
    self.on_history(H_ENTER, line.c_str());
    if (!self.history_file.empty()) self.on_history(H_SAVE, self.history_file->data);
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
    if (text[count - 1] == '\n') --count;
    const std::wstring line(text, count);
    if (!line.empty()) remember(self, line);
    return make_str(cx, line.data(), static_cast<Size>(line.size()), sizeof(wchar_t));
}

void define_editor(TypeBuilder& type) {
    type.constructor("(history_file, /)", create);
    type.method("read_line(prompt, /)", read_line);
}

const BuiltinType<Editor> editor_type{"_line_editor.Editor", define_editor};
const BuiltinModule editor_module{"_line_editor", [](ModuleBuilder& module) { module.add_type<Editor>(); }};

}  // namespace
}  // namespace skerry::py
