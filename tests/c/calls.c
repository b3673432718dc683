/* Running code, its errors and its limits. */
#include <math.h>
#include <pthread.h>

#include "checks.h"

static void use_options(skerry_options* options) {
    skerry_interpreter_free(python);
    SUCCEEDS(skerry_interpreter_new(runtime, options, &python));
    skerry_options_free(options);
}

static void names_are_set_got_and_called(void) {
    skerry_value* value;
    run("import json\ndef area(width, height): return width * height");
    SUCCEEDS(skerry_call(python, "area", VALUES(skerry_int(2), skerry_float(1.5)), SKERRY_COPY, &value));
    /* The result may take the place of an argument. */
    SUCCEEDS(skerry_call(python, "json.dumps", &value, 1, SKERRY_COPY, &value));
    SUCCEEDS(skerry_set(python, "text", value));
    SUCCEEDS(skerry_get(python, "text", SKERRY_COPY, &value));
    SAME(value, skerry_str("3.0"));
    SUCCEEDS(skerry_call(python, "dict", NULL, 0, SKERRY_COPY, &value));
    SAME(value, skerry_dict(NULL, NULL, 0));
    FAILS(skerry_get(python, "absent", SKERRY_COPY, &value), "NameError", "absent");
    CHECK(value == NULL);
    FAILS(skerry_exec_file(python, "/absent/script.py"), "FileNotFoundError", "script.py");
}

static void an_error_outlives_its_interpreter(void) {
    skerry_error* error = skerry_exec(python, "x = 1\n{}['key']", "plugin.py");
    skerry_interpreter_close(python);
    CHECK(strstr(skerry_error_traceback(error), "\"plugin.py\", line 2") &&
          skerry_error_stop(error) == SKERRY_STOP_NONE);
    CHECK(strcmp(skerry_error_file(error), "plugin.py") == 0 && skerry_error_line(error) == 2);
    FAILS(error, "KeyError", "'key'");
    error = skerry_exec(python, "pass", NULL);
    CHECK(skerry_error_stop(error) == SKERRY_STOP_CLOSED);
    FAILS(error, "Stopped", "closed");
}

static void objects_stay_in_python(void) {
    skerry_value* value;
    int64_t number;
    run("class Box: items = [1]\nbox = Box()");
    skerry_value* box = copy_of("box");
    skerry_value* items = live("box.items");
    CHECK(strcmp(skerry_object_type(box), "Box") == 0 && skerry_object_type(skerry_none()) == NULL);
    SUCCEEDS(skerry_object_call(items, "append", VALUES(skerry_int(2)), SKERRY_COPY, NULL));
    SUCCEEDS(skerry_object_get(items, "", SKERRY_COPY, &value));
    SAME(value, copy_of("[1, 2]"));
    SUCCEEDS(skerry_object_set(box, "other", skerry_value_copy(items)));
    SUCCEEDS(skerry_object_get(box, "other", SKERRY_LIVE, &value));
    SAME(value, live("Box.items"));
    FAILS(skerry_to_int(items, &number), "TypeError", "expected an int, not a live list object");
    FAILS(skerry_object_call(box, "", NULL, 0, SKERRY_COPY, NULL), "TypeError", "not callable");
    FAILS(skerry_object_get(skerry_none(), "x", SKERRY_COPY, NULL), "TypeError", "expected a live object");

    skerry_interpreter_free(python);
    SUCCEEDS(skerry_interpreter_new(runtime, NULL, &python));
    FAILS(skerry_object_get(box, "items", SKERRY_COPY, NULL), "Stopped", "closed");
    FAILS(skerry_set(python, "box", box), "TypeError", "another interpreter");
    skerry_value_free(items);
}

static void mistakes_are_errors(void) {
    int released = 0;
    skerry_runtime* other = runtime;
    skerry_value* pointer = skerry_pointer("Counter", &released, count_release);
    FAILS(skerry_call(NULL, "print", &pointer, 1, SKERRY_COPY, NULL), "ValueError", "interpreter is NULL");
    pointer = skerry_pointer("Counter", &released, count_release);
    FAILS(skerry_call(python, "print", &pointer, 1, 7, NULL), "ValueError", "SKERRY_COPY or SKERRY_LIVE");
    CHECK(released == 2);
    FAILS(skerry_call(python, "print", NULL, 1, SKERRY_COPY, NULL), "ValueError", "array of values is NULL");
    FAILS(skerry_exec(python, NULL, NULL), "ValueError", "code is NULL");
    FAILS(skerry_exec(python, "def", NULL), "SyntaxError", "");
    FAILS(skerry_exec(python, "raise SystemExit(3)", NULL), "SystemExit", "3");
    FAILS(skerry_runtime_new(NULL, 64, &other), "ValueError", "unknown flags: 64");
    CHECK(other == NULL);
    FAILS(skerry_interpreter_new(runtime, NULL, NULL), "ValueError", "is NULL");
    FAILS(skerry_options_set_sandbox(NULL, true), "ValueError", "options is NULL");
    FAILS(skerry_error_new(NULL, NULL), "ValueError", "type is NULL");
    skerry_interpreter_close(NULL);
    skerry_interpreter_free(NULL);
    skerry_value_free(NULL);
}

static void options_apply(void) {
    const char* const argv[] = {"host", "-x"};
    skerry_options* options;
    SUCCEEDS(skerry_options_new(&options));
    SUCCEEDS(skerry_options_set_argv(options, argv, 2));
    SUCCEEDS(skerry_options_add_search_path(options, "/plugins"));
    SUCCEEDS(skerry_options_set_memory_limit(options, 16 << 20));
    SUCCEEDS(skerry_options_set_sandbox(options, true));
    SUCCEEDS(skerry_options_set_jit(options, false));
    SUCCEEDS(skerry_options_set_site_packages(options, false));
    use_options(options);
    run("import sys; assert sys.argv == ['host', '-x'] and sys.path[0] == '/plugins'");
    FAILS(skerry_exec(python, "bytes(32 << 20)", NULL), "MemoryError", "");
    FAILS(skerry_exec(python, "open('/dev/null')", NULL), "PermissionError", "");
}

static void a_time_limit_stops_a_call(void) {
    skerry_options* options;
    skerry_interpreter* refused;
    SUCCEEDS(skerry_options_new(&options));
    FAILS(skerry_options_set_time_limit(options, NAN), "ValueError", "NaN");
    SUCCEEDS(skerry_options_set_time_limit(options, -INFINITY));
    FAILS(skerry_interpreter_new(runtime, options, &refused), "ValueError", "must be positive");
    SUCCEEDS(skerry_options_set_time_limit(options, 0.02));
    use_options(options);
    FAILS(skerry_exec(python, "while True: pass", NULL), "Stopped", "time limit");
}

static void a_handle_may_have_its_own_limit(void) {
    skerry_interpreter* limited;
    SUCCEEDS(skerry_interpreter_within(python, 0.005, &limited));
    skerry_error* error = skerry_exec(limited, "while True: pass", NULL);
    CHECK(skerry_error_stop(error) == SKERRY_STOP_TIME_LIMIT);
    skerry_error_free(error);
    skerry_interpreter_free(limited);
    SUCCEEDS(skerry_interpreter_within(python, SKERRY_FOREVER, &limited));
    SUCCEEDS(skerry_exec(limited, "x = 1", NULL));
    skerry_interpreter_free(limited);
    SAME(copy_of("x"), skerry_int(1));
}

static void a_task_gives_a_future(void) {
    skerry_future* future;
    skerry_value* value;
    skerry_value* channel = new_channel(0);
    bool timed_out = false;
    run("def halve(channel): return [channel.recv() / 2]");
    SUCCEEDS(skerry_spawn(python, "halve", VALUES(skerry_value_copy(channel)), SKERRY_COPY, &future));
    SUCCEEDS(skerry_future_wait(future, 0.001, &timed_out, &value));
    CHECK(timed_out && value == NULL);
    FAILS(skerry_future_wait(future, 0, NULL, &value), "TimeoutError", "timed out");
    SUCCEEDS(skerry_channel_send(channel, skerry_int(3), SKERRY_FOREVER, NULL));
    for (int round = 0; round < 2; ++round) {
        SUCCEEDS(skerry_future_wait(future, INFINITY, &timed_out, &value));
        CHECK(!timed_out);
        SAME(value, copy_of("[1.5]"));
    }
    skerry_future_free(future);

    SUCCEEDS(skerry_spawn(python, "list", NULL, 0, SKERRY_LIVE, &future));
    SUCCEEDS(skerry_future_wait(future, SKERRY_FOREVER, NULL, &value));
    CHECK(skerry_kind_of(value) == SKERRY_KIND_OBJECT);
    skerry_value_free(value);
    skerry_future_free(future);

    SUCCEEDS(skerry_spawn(python, "halve", &channel, 1, SKERRY_COPY, &future));
    SUCCEEDS(skerry_interpreter_interrupt(python));
    skerry_error* error = skerry_future_wait(future, SKERRY_FOREVER, NULL, NULL);
    CHECK(skerry_error_stop(error) == SKERRY_STOP_INTERRUPTED);
    FAILS(error, "Stopped", "interrupted");
    skerry_future_free(future);
}

static void* append_many(void* list) {
    for (int number = 0; number < 100; ++number)
        SUCCEEDS(skerry_object_call(list, "append", VALUES(skerry_int(number)), SKERRY_COPY, NULL));
    return NULL;
}

static void threads_share_handles(void) {
    pthread_t threads[4];
    run("numbers = []");
    skerry_value* list = live("numbers");
    for (int index = 0; index < 4; ++index) CHECK(pthread_create(&threads[index], NULL, append_many, list) == 0);
    for (int index = 0; index < 4; ++index) CHECK(pthread_join(threads[index], NULL) == 0);
    SAME(copy_of("sum(numbers)"), skerry_int(4 * 4950));
    skerry_value_free(list);
}

static void a_runtime_reports(void) {
    skerry_options* options;
    skerry_value* report;
    const char* text;
    FAILS(skerry_runtime_statistics(runtime, &report), "ValueError", "statistics");
    skerry_runtime_free(runtime);
    SUCCEEDS(skerry_runtime_new(NULL, SKERRY_TRACE | SKERRY_STATISTICS | SKERRY_DETECT_DEADLOCKS, &runtime));
    SUCCEEDS(skerry_options_new(&options));
    SUCCEEDS(skerry_options_set_name(options, "plugin"));
    use_options(options);
    run("import csp; channel = csp.Channel(1); channel.send(1); channel.recv()");
    FAILS(skerry_exec(python, "channel.recv()", NULL), "Deadlock", "");
    SUCCEEDS(skerry_runtime_statistics(runtime, &report));
    SAME(skerry_value_copy(skerry_find(skerry_item(report, 0), "messages_sent")), skerry_int(1));
    SAME(skerry_value_copy(skerry_find(skerry_item(report, 0), "name")), skerry_str("plugin"));
    skerry_value_free(report);
    SUCCEEDS(skerry_runtime_trace(runtime, false, &report));
    SUCCEEDS(skerry_to_str(report, &text, NULL));
    CHECK(strstr(text, "\"traceEvents\"") != NULL);
    skerry_value_free(report);
}

const test call_tests[] = {names_are_set_got_and_called,
                           an_error_outlives_its_interpreter,
                           objects_stay_in_python,
                           mistakes_are_errors,
                           options_apply,
                           a_time_limit_stops_a_call,
                           a_handle_may_have_its_own_limit,
                           a_task_gives_a_future,
                           threads_share_handles,
                           a_runtime_reports,
                           NULL};
