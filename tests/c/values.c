/* Values, on their way to Python and back. */
#include "checks.h"

/* The value is what Python writes so, in both directions. */
static void crosses_as(skerry_value* value, const char* literal) {
    skerry_value* text;
    SUCCEEDS(skerry_call(python, "repr", VALUES(skerry_value_copy(value)), SKERRY_COPY, &text));
    SAME(text, skerry_str(literal));
    SAME(copy_of(literal), value);
}

static void each_kind_crosses(void) {
    const uint64_t words[] = {0, 1, 0};
    const uint64_t top_bit = UINT64_C(1) << 63;
    crosses_as(skerry_none(), "None");
    crosses_as(skerry_bool(true), "True");
    crosses_as(skerry_int(INT64_MIN), "-9223372036854775808");
    crosses_as(skerry_uint(UINT64_MAX), "18446744073709551615");
    crosses_as(skerry_big_int(true, words, 3), "-18446744073709551616");
    crosses_as(skerry_big_int(true, &top_bit, 1), "-9223372036854775808");
    crosses_as(skerry_big_int(false, &top_bit, 1), "9223372036854775808");
    crosses_as(skerry_big_int(true, NULL, 0), "0");
    crosses_as(skerry_float(-1.5), "-1.5");
    crosses_as(skerry_str("caf\xc3\xa9"), "'caf\xc3\xa9'");
    crosses_as(skerry_str_sized("a\0b", 3), "'a\\x00b'");
    crosses_as(skerry_bytes("\xff\0", 2), "b'\\xff\\x00'");
    crosses_as(skerry_bytes(NULL, 0), "b''");
    crosses_as(skerry_list(VALUES(skerry_none(), skerry_tuple(NULL, 0))), "[None, ()]");
    crosses_as(skerry_dict(ARRAY(skerry_int(1)), VALUES(skerry_tuple(VALUES(skerry_int(2))))), "{1: (2,)}");
}

static void each_kind_is_named(void) {
    skerry_value* all = copy_of("[None, True, 1, 2**64, 1.0, '', b'', {1}, (), {}, __import__('csp').Channel(), len]");
    CHECK(skerry_size(all) == SKERRY_KIND_OBJECT);
    for (size_t index = 0; index < skerry_size(all); ++index)
        CHECK((size_t)skerry_kind_of(skerry_item(all, index)) == SKERRY_KIND_NONE + index);
    CHECK(skerry_kind_of(skerry_item(all, skerry_size(all))) == SKERRY_KIND_MISSING);
    skerry_value_free(all);
}

static void numbers_are_checked(void) {
    skerry_value* all = copy_of("{'flag': True, 'minus': -1, 'huge': -2**64, 'half': 0.5}");
    bool truth = false;
    int64_t number = 0;
    uint64_t natural = 0;
    double real = 0;
    const uint64_t* words = NULL;
    size_t count = 0;
    SUCCEEDS(skerry_to_bool(skerry_find(all, "flag"), &truth));
    SUCCEEDS(skerry_to_uint(skerry_find(all, "flag"), &natural));
    SUCCEEDS(skerry_to_int(skerry_find(all, "minus"), &number));
    SUCCEEDS(skerry_to_float(skerry_find(all, "huge"), &real));
    CHECK(truth && natural == 1 && number == -1 && real == -0x1p64);
    SUCCEEDS(skerry_to_big_int(skerry_find(all, "huge"), &truth, &words, &count));
    CHECK(truth && count == 2 && words[0] == 0 && words[1] == 1);
    FAILS(skerry_to_uint(skerry_find(all, "minus"), &natural), "OverflowError", "-1 does not fit");
    FAILS(skerry_to_int(skerry_find(all, "huge"), &number), "OverflowError", "does not fit");
    FAILS(skerry_to_int(skerry_find(all, "half"), &number), "TypeError", "expected an int, not float");
    FAILS(skerry_to_bool(skerry_find(all, "minus"), &truth), "TypeError", "expected a bool, not int");
    FAILS(skerry_to_int(skerry_find(all, "absent"), &number), "ValueError", "a value is NULL");
    FAILS(skerry_to_int(skerry_find(all, "minus"), NULL), "ValueError", "is NULL");
    CHECK(number == -1);
    skerry_value_free(all);
}

static void text_is_never_cut_short(void) {
    skerry_value* all = copy_of("{'plain': 'a\\0b', 2: b'xy'}");
    const char* text = NULL;
    const void* bytes = NULL;
    size_t size = 0;
    SUCCEEDS(skerry_to_str(skerry_key(all, 0), &text, NULL));
    CHECK(strcmp(text, "plain") == 0);
    FAILS(skerry_to_str(skerry_item(all, 0), &text, NULL), "ValueError", "embedded null");
    SUCCEEDS(skerry_to_str(skerry_item(all, 0), &text, &size));
    CHECK(size == 3 && memcmp(text, "a\0b", 4) == 0);
    SUCCEEDS(skerry_to_bytes(skerry_item(all, 1), &bytes, &size));
    CHECK(size == 2 && memcmp(bytes, "xy", 2) == 0);
    FAILS(skerry_to_str(skerry_item(all, 1), &text, &size), "TypeError", "expected a str, not bytes");
    CHECK(skerry_key(all, 2) == NULL && skerry_size(skerry_item(all, 0)) == 0 && skerry_find(all, NULL) == NULL);
    FAILS(skerry_set(python, "x", skerry_str("\xff")), "UnicodeDecodeError", "0xff");
    skerry_value_free(all);
}

static void a_failure_to_make_spreads_and_leaks_nothing(void) {
    int released = 0;
    skerry_value* before = skerry_pointer("Counter", &released, count_release);
    skerry_value* after = skerry_pointer("Counter", &released, count_release);
    FAILS(skerry_set(python, "x", skerry_list(VALUES(before, skerry_str(NULL), after))), "ValueError", "is NULL");
    CHECK(released == 2);
    CHECK(skerry_dict(NULL, VALUES(skerry_pointer("Counter", &released, count_release))) == NULL);
    CHECK(skerry_pointer(NULL, &released, count_release) == NULL);
    CHECK(released == 4);
    CHECK(skerry_bytes(NULL, 1) == NULL && skerry_value_copy(NULL) == NULL && !skerry_equal(NULL, NULL));
}

static void nesting_has_a_limit(void) {
    skerry_value* nested = skerry_int(1);
    for (int depth = 0; depth < 200; ++depth) nested = skerry_list(&nested, 1);
    SUCCEEDS(skerry_set(python, "nested", skerry_value_copy(nested)));
    SAME(copy_of("nested"), skerry_value_copy(nested));
    CHECK(skerry_list(&nested, 1) == NULL);
    run("cycle = []; cycle.append(cycle)");
    FAILS(skerry_eval(python, "cycle", SKERRY_COPY, &nested), "RecursionError", "cycle");
    SUCCEEDS(skerry_eval(python, "cycle", SKERRY_COPY, NULL));
}

static void a_pointer_comes_back_as_itself(void) {
    int released = 0;
    void* data = NULL;
    SUCCEEDS(skerry_set(python, "door", skerry_pointer("Door", &released, count_release)));
    SAME(copy_of("repr(door)"), skerry_str("<host pointer to Door>"));
    FAILS(skerry_exec(python, "type(door)()", NULL), "TypeError", "");
    skerry_value* back = copy_of("(door, 1)");
    run("del door");
    CHECK(skerry_kind_of(skerry_item(back, 0)) == SKERRY_KIND_POINTER);
    FAILS(skerry_to_pointer(skerry_item(back, 0), "Key", &data), "TypeError", "a pointer to Key, not to Door");
    FAILS(skerry_to_pointer(skerry_item(back, 1), "Key", &data), "TypeError", "a pointer to Key, not int");
    SUCCEEDS(skerry_to_pointer(skerry_item(back, 0), "Door", &data));
    CHECK(data == &released && released == 0);
    skerry_value_free(back);
    CHECK(released == 1);
}

const test value_tests[] = {each_kind_crosses,
                            each_kind_is_named,
                            numbers_are_checked,
                            text_is_never_cut_short,
                            a_failure_to_make_spreads_and_leaks_nothing,
                            nesting_has_a_limit,
                            a_pointer_comes_back_as_itself,
                            NULL};
