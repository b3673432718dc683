/* Runs the tests of the C API. They free all that they are given, so a leak checker tests the rules of ownership. */
#include <stdio.h>
#include <stdlib.h>

#include "checks.h"

skerry_runtime* runtime;
skerry_interpreter* python;

void check(bool holds, const char* text, const char* file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    _Exit(1);
}

void check_error(skerry_error* error, const char* type, const char* text, const char* file, int line) {
    const bool is_expected = strcmp(skerry_error_type(error), type) == 0 && strstr(skerry_error_message(error), text);
    if (!is_expected) {
        fprintf(stderr, "%s:%d: expected '%s: %s', not '%s: %s'\n%s", file, line, type, text, skerry_error_type(error),
                skerry_error_message(error), skerry_error_traceback(error));
        _Exit(1);
    }
    skerry_error_free(error);
}

bool take_if_equal(skerry_value* actual, skerry_value* expected) {
    const bool are_equal = skerry_equal(actual, expected);
    skerry_value_free(actual);
    skerry_value_free(expected);
    return are_equal;
}

void run(const char* code) { SUCCEEDS(skerry_exec(python, code, NULL)); }

skerry_value* copy_of(const char* expression) {
    skerry_value* result;
    SUCCEEDS(skerry_eval(python, expression, SKERRY_COPY, &result));
    return result;
}

skerry_value* live(const char* expression) {
    skerry_value* result;
    SUCCEEDS(skerry_eval(python, expression, SKERRY_LIVE, &result));
    return result;
}

skerry_value* new_channel(size_t capacity) {
    skerry_value* channel;
    SUCCEEDS(skerry_channel_new(capacity, NULL, 0, &channel));
    return channel;
}

void count_release(void* counter) { ++*(int*)counter; }

static void run_each(const test* tests) {
    for (; *tests != NULL; ++tests) {
        SUCCEEDS(skerry_runtime_new(NULL, 0, &runtime));
        SUCCEEDS(skerry_interpreter_new(runtime, NULL, &python));
        (*tests)();
        skerry_runtime_free(runtime);
        skerry_interpreter_free(python);
    }
}

int main(void) {
    run_each(value_tests);
    run_each(call_tests);
    run_each(callback_tests);
    run_each(channel_tests);
    return 0;
}
