/* Host functions, modules, writers and loaders. */
#include "checks.h"

#define CALLBACK(name) \
    static skerry_error* name(void* data, const skerry_value* const* arguments, size_t count, skerry_value** result)

/* A callback has all four parameters, whichever it needs. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

CALLBACK(add_up) {
    int64_t total = 0;
    for (size_t index = 0; index < count; ++index) {
        int64_t number;
        skerry_error* error = skerry_to_int(arguments[index], &number);
        if (error != NULL) return error;
        total += number;
    }
    *result = skerry_int(total);
    return NULL;
}

CALLBACK(do_nothing) { return NULL; }

CALLBACK(lose_result) {
    *result = NULL;
    return NULL;
}

/* Stores a result too, which Skerry must free. */
CALLBACK(fail_as) {
    const char* type;
    SUCCEEDS(skerry_to_str(arguments[0], &type, NULL));
    *result = skerry_pointer("Counter", data, count_release);
    return skerry_error_new(type, "as asked");
}

CALLBACK(call_back) { return skerry_object_call(arguments[0], "", NULL, 0, SKERRY_LIVE, result); }

CALLBACK(receive) { return skerry_channel_recv(arguments[0], SKERRY_FOREVER, NULL, result); }

CALLBACK(wait_for_task) {
    skerry_future* future;
    SUCCEEDS(skerry_spawn(python, "abs", VALUES(skerry_int(-7)), SKERRY_COPY, &future));
    skerry_error* error = skerry_future_wait(future, SKERRY_FOREVER, NULL, result);
    skerry_future_free(future);
    return error;
}

CALLBACK(free_interpreter) {
    skerry_interpreter_free(python);
    python = NULL;
    return NULL;
}

static void define(const char* name, size_t count, unsigned flags, skerry_callback callback, void* data) {
    SUCCEEDS(skerry_set(python, name, skerry_function(name, count, flags, callback, data, NULL)));
}

static void a_module_holds_functions(void) {
    int released = 0;
    skerry_module* module;
    SUCCEEDS(skerry_module_new("sums", &module));
    SUCCEEDS(skerry_module_set(module, "two", skerry_function("two", 2, 0, add_up, &released, count_release)));
    SUCCEEDS(skerry_module_set(module, "many", skerry_function("many", 255, 0, add_up, NULL, NULL)));
    SUCCEEDS(skerry_module_set(module, "BASE", skerry_int(10)));
    SUCCEEDS(skerry_runtime_add(runtime, module));
    skerry_module_free(module);
    run("import sums");
    SAME(copy_of("sums.two(sums.BASE, 5), sums.many(*range(255))"), copy_of("15, 32385"));
    FAILS(skerry_exec(python, "sums.two(1)", NULL), "TypeError", "two()");
    FAILS(skerry_exec(python, "sums.two(1, '2')", NULL), "TypeError", "expected an int, not str");
    CHECK(released == 0);
    skerry_interpreter_free(python);
    skerry_runtime_free(runtime);
    python = NULL;
    runtime = NULL;
    CHECK(released == 1);
}

static void a_function_that_cannot_be_made_releases_its_data(void) {
    int released = 0;
    CHECK(skerry_function("f", 256, 0, add_up, &released, count_release) == NULL);
    CHECK(skerry_function("f", 1, 8, add_up, &released, count_release) == NULL);
    CHECK(skerry_function("f", 1, 0, NULL, &released, count_release) == NULL);
    CHECK(skerry_function(NULL, 1, 0, add_up, &released, count_release) == NULL);
    FAILS(skerry_options_set_stdout(NULL, NULL, &released, count_release), "ValueError", "options is NULL");
    CHECK(released == 5);
}

static void results_and_errors_reach_python(void) {
    int released = 0;
    define("do_nothing", 0, 0, do_nothing, NULL);
    define("lose_result", 0, 0, lose_result, NULL);
    define("fail_as", 1, 0, fail_as, &released);
    run("assert do_nothing() is None");
    FAILS(skerry_exec(python, "lose_result()", NULL), "ValueError", "a value is NULL");
    run("try: fail_as('KeyError')\nexcept KeyError as error: assert error.args == ('as asked',)");
    FAILS(skerry_exec(python, "fail_as('Unheard')", NULL), "RuntimeError", "Unheard: as asked");
    CHECK(released == 2);
}

static void an_exception_passes_through_c_as_itself(void) {
    define("call_back", 1, SKERRY_LIVE_ARGUMENTS, call_back, NULL);
    run("class Own(Exception): pass\n"
        "own, items = Own(), []\n"
        "def fail(): raise own\n"
        "def recurse(): return call_back(recurse)\n"
        "assert call_back(lambda: items) is items\n"
        "try: call_back(fail)\n"
        "except Own as error: caught = error\n"
        "assert caught is own");
    FAILS(skerry_exec(python, "recurse()", NULL), "RecursionError", "");
}

static void a_function_may_wait(void) {
    define("receive", 1, 0, receive, NULL);
    define("wait_for_task", 0, SKERRY_RELEASE_GIL, wait_for_task, NULL);
    run("import csp; channel = csp.Channel(); task = csp.go(receive, channel); channel.send(5)");
    SAME(copy_of("task.join(), wait_for_task()"), copy_of("5, 7"));
}

static void a_function_may_free_its_interpreter(void) {
    define("free_interpreter", 0, 0, free_interpreter, NULL);
    FAILS(skerry_exec(python, "free_interpreter()\nwhile True: pass", NULL), "Stopped", "");
}

typedef char line[32];

static void collect(void* data, const char* text, size_t size) {
    CHECK(strlen(data) + size < sizeof(line));
    strncat(data, text, size);
}

static skerry_error* load(void* data, const char* name, skerry_value** source) {
    if (strcmp(name, "broken") == 0) return skerry_error_new("OSError", "the archive is damaged");
    if (strcmp(name, "plugin") == 0) *source = skerry_str("answer = 42");
    if (strcmp(name, "raw") == 0) *source = skerry_bytes("\xef\xbb\xbfx = 1\r\n", 10);
    if (strcmp(name, "number") == 0) *source = skerry_int(1);
    return NULL;
}

static void output_and_imports_go_through_the_host(void) {
    line output = "";
    line errors = "";
    int released = 0;
    skerry_options* options;
    skerry_interpreter* own;
    SUCCEEDS(skerry_options_new(&options));
    SUCCEEDS(skerry_options_set_stdout(options, collect, output, NULL));
    SUCCEEDS(skerry_options_set_stderr(options, collect, errors, NULL));
    SUCCEEDS(skerry_options_set_loader(options, load, &released, count_release));
    SUCCEEDS(skerry_interpreter_new(runtime, options, &own));
    skerry_options_free(options);
    SUCCEEDS(skerry_exec(own, "import plugin, raw, sys; print(plugin.answer); print(raw.x, file=sys.stderr)", NULL));
    CHECK(strcmp(output, "42\n") == 0 && strcmp(errors, "1\n") == 0);
    FAILS(skerry_exec(own, "import broken", NULL), "OSError", "damaged");
    FAILS(skerry_exec(own, "import number", NULL), "TypeError", "from the loader, not int");
    FAILS(skerry_exec(own, "import absent", NULL), "ModuleNotFoundError", "absent");
    CHECK(released == 0);
    skerry_interpreter_free(own);
    CHECK(released == 1);
}

const test callback_tests[] = {a_module_holds_functions,
                               a_function_that_cannot_be_made_releases_its_data,
                               results_and_errors_reach_python,
                               an_exception_passes_through_c_as_itself,
                               a_function_may_wait,
                               a_function_may_free_its_interpreter,
                               output_and_imports_go_through_the_host,
                               NULL};
