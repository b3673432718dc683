/* Checks for the tests of the C API. The first that fails ends the program. */
#ifndef CHECKS_H
#define CHECKS_H

#include <skerry/skerry.h>
#include <string.h>

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define SUCCEEDS(call) check_error((call), "", "", __FILE__, __LINE__)
/* With an error of this type, whose message holds this text. */
#define FAILS(call, type, text) check_error((call), (type), (text), __FILE__, __LINE__)
/* Frees both values. */
#define SAME(actual, expected) check(take_if_equal((actual), (expected)), #actual, __FILE__, __LINE__)

/* An array of values, and then its count. Each is evaluated once. */
#define ARRAY(...) ((skerry_value*[]){__VA_ARGS__})
#define VALUES(...) ARRAY(__VA_ARGS__), sizeof ARRAY(__VA_ARGS__) / sizeof(skerry_value*)

void check(bool holds, const char* text, const char* file, int line);
void check_error(skerry_error* error, const char* type, const char* text, const char* file, int line);
bool take_if_equal(skerry_value* actual, skerry_value* expected);

/* Each test gets these afresh. */
extern skerry_runtime* runtime;
extern skerry_interpreter* python;

/* These use `python`, and must succeed. */
void run(const char* code);
skerry_value* copy_of(const char* expression);
skerry_value* live(const char* expression);
skerry_value* new_channel(size_t capacity);

/* A skerry_release that adds one to an int. */
void count_release(void* counter);

typedef void (*test)(void);
/* Each ends with NULL. */
extern const test value_tests[], call_tests[], callback_tests[], channel_tests[];

#endif
