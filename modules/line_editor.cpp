// `_line_editor`: libedit, which edits one line at a time. The history, completion and key names of `readline` are
// built on it in Python. It is loaded on first use, so that no other program pays for starting it.
#include <histedit.h>
#include <unistd.h>

#include <clocale>
#include <cwchar>
#include <string>
#include <vector>

#include "eval/object/prelude.hpp"
#include "modules/support/file_calls.hpp"
#include "modules/support/shared_library.hpp"

namespace skerry::py {
namespace {

constinit SharedLibrary libedit{SKERRY_SONAME, "libedit2"};
#define LIBEDIT(name) SKERRY_FUNCTION_OF(libedit, name)

// In a prompt, it stands on both sides of what takes no room on the screen.
constexpr wchar_t invisible_mark = L'\1';
// libedit copies each word of a binding to a buffer of 1,024, unchecked.
constexpr std::size_t longest_word = 1000;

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
    // These are for the line that is being read.
    Context* reader = nullptr;
    Value complete;
    std::wstring prompt;
    std::wstring typed_ahead;  // in reverse
};

std::wstring widen(const Str& text) {
    std::wstring wide(text.length, L'\0');
    copy_characters(wide.data(), sizeof(wchar_t), text.data, text.width, text.length);
    return wide;
}

New<Str> from_wide(Context& cx, const wchar_t* start, const wchar_t* end) {
    return make_str(cx, start, end - start, sizeof(wchar_t));
}

Editor& editor_of(EditLine* line) {
    Editor* editor = nullptr;
    LIBEDIT(el_get)(line, EL_CLIENTDATA, &editor);
    return *editor;
}

const wchar_t* prompt_of(EditLine* line) { return editor_of(line).prompt.c_str(); }

// These two are called by libedit. They leave an exception pending, for `read_line` to find once libedit has returned.

// Gives the number of characters read. It waits as any read does, so that other tasks run and Ctrl-C gets in.
int read_character(EditLine* line, wchar_t* character) {
    constexpr std::size_t invalid_sequence = SIZE_MAX;
    Editor& editor = editor_of(line);
    if (!editor.typed_ahead.empty()) {
        *character = editor.typed_ahead.back();
        editor.typed_ahead.pop_back();
        return 1;
    }
    Context& cx = *editor.reader;
    std::mbstate_t state{};
    while (cx.raised.empty()) {
        char byte = 0;
        Result<Size> count = read_descriptor(cx, STDIN_FILENO, &byte, 1);
        if (count.failed() || count.take() <= 0) return 0;
        const std::size_t outcome = std::mbrtowc(character, &byte, 1, &state);
        const bool is_complete = outcome <= 1;
        if (is_complete) return 1;
        if (outcome == invalid_sequence) state = {};
    }
    return 0;
}

// The function gives True if it has written to the terminal, so that the line must be drawn again.
unsigned char run_completion(EditLine* line, wint_t /*key*/) {
    const Editor& editor = editor_of(line);
    New<> answer = call(*editor.reader, editor.complete);
    if (answer.failed()) return CC_EOF;
    return answer.take() == true_value ? CC_REDISPLAY : CC_REFRESH;
}

void configure(Editor& editor) {
    const auto set = LIBEDIT(el_wset);
    set(editor.line, EL_CLIENTDATA, &editor);
    set(editor.line, EL_EDITOR, L"emacs");
    set(editor.line, EL_ADDFN, L"rl_complete", L"Complete the word before the cursor", run_completion);
    set(editor.line, EL_GETCFN, read_character);
    set(editor.line, EL_PROMPT_ESC, prompt_of, invisible_mark);
    set(editor.line, EL_HIST, LIBEDIT(history_w), editor.past);
}

New<> create(Context& cx, Type& /*type*/) {
    TRY(libedit.open(cx));
    Ref<Editor> made = TRY(make<Editor>(cx));
    std::setlocale(LC_CTYPE, "C.UTF-8");
    made->line = LIBEDIT(el_init)("skerry", stdin, stdout, stderr);
    made->past = LIBEDIT(history_winit)();
    if (made->line == nullptr || made->past == nullptr) return raise_no_memory(cx);
    configure(*made);
    return made;
}

Status check_idle(Context& cx, const Editor& self) {
    if (self.reader != nullptr) return raise<RuntimeError>(cx, "the editor is in use");
    return ok;
}

// The arguments of `bind` in editrc(5). False if libedit refused them.
Result<bool> bind_key(Context& cx, Editor& self, Values given) {
    TRY(check_idle(cx, self));
    std::vector<std::wstring> words{L"bind"};
    for (const Value word : given) {
        if (!is<Str>(word)) return raise<TypeError>(cx, "a binding is made of str, not {}", type_name(word));
        words.push_back(widen(word.as<Str>()));
        if (words.back().size() > longest_word) return false;
    }
    std::vector<const wchar_t*> pointers;
    for (const std::wstring& word : words) pointers.push_back(word.c_str());
    pointers.push_back(nullptr);
    return LIBEDIT(el_wparse)(self.line, static_cast<int>(words.size()), pointers.data()) == 0;
}

void load_history(Editor& self, const List& lines) {
    self.on_history(H_CLEAR);
    self.on_history(H_SETSIZE, static_cast<int>(smaller(lines.size() + 1, INT32_MAX)));
    for (const Value line : lines.items.values()) {
        if (is<Str>(line)) self.on_history(H_ENTER, widen(line.as<Str>()).c_str());
    }
}

// `keys` are taken as if they had been typed first.
New<> read_line(Context& cx, Editor& self, Str& prompt, Str& keys, List& history, Value complete) {
    TRY(check_idle(cx, self));
    load_history(self, history);
    const std::wstring first_keys = widen(keys);
    self.typed_ahead.assign(first_keys.rbegin(), first_keys.rend());
    self.prompt = widen(prompt);
    self.complete = complete;
    self.reader = &cx;
    // libedit would do this only after it has shown the prompt, and the terminal would act on a quick key itself.
    LIBEDIT(el_wset)(self.line, EL_PREP_TERM, 1);
    int count = 0;
    const wchar_t* text = LIBEDIT(el_wgets)(self.line, &count);
    self.reader = nullptr;
    if (!cx.raised.empty()) return Raised{};
    if (text == nullptr || count <= 0) return raise_with(cx, type_for<EOFError>);
    if (text[count - 1] == '\n') --count;
    return from_wide(cx, text, text + count);
}

// The text so far, and the place of the cursor in it.
New<> current_line(Context& cx, Editor& self) {
    const LineInfoW& line = *LIBEDIT(el_wline)(self.line);
    return pack(cx, from_wide(cx, line.buffer, line.lastchar), line.cursor - line.buffer);
}

// Puts the text in place of so many characters before the cursor.
Status replace(Context& cx, Editor& self, int count, Str& text) {
    if (self.reader != &cx) return raise<RuntimeError>(cx, "the line can be changed only while it is completed");
    if (count > 0) LIBEDIT(el_deletestr)(self.line, count);
    LIBEDIT(el_winsertstr)(self.line, widen(text).c_str());
    return ok;
}

void define_editor(TypeBuilder& type) {
    type.constructor("()", create);
    type.method("bind(*words)", bind_key);
    type.method("read_line(prompt, keys, history, complete, /)", read_line);
    type.method("current_line()", current_line);
    type.method("replace(count, text, /)", replace);
}

const BuiltinType<Editor> editor_type{"_line_editor.Editor", define_editor};
const BuiltinModule editor_module{"_line_editor", [](ModuleBuilder& module) { module.add_type<Editor>(); }};

}  // namespace
}  // namespace skerry::py
