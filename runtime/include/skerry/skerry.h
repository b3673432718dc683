/* Skerry's C API, for C99 and for other languages. docs/c-api.md is its manual. These rules hold throughout:
 *
 * - A function that can fail gives a skerry_error, or NULL for success. Nothing is thrown, and no callback may throw
 *   or longjmp through Skerry.
 * - A handle that comes to you without `const` is yours to free. One with `const`, and all text, is borrowed from the
 *   handle that it was read from.
 * - A `skerry_value*` that you pass without `const` is taken over, even by a call that fails. So is each one in an
 *   array, but not the array.
 * - A callback's `data` is taken over likewise: its `release` is called once, on any thread, unless that is NULL.
 * - Any thread may use any handle, and they may be freed in any order. Freeing NULL does nothing.
 * - Text is UTF-8, and times are in seconds.
 *
 * An FFI that reads declarations can take this file, less the lines for the preprocessor and for C++. */
#ifndef SKERRY_SKERRY_H
#define SKERRY_SKERRY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct skerry_error skerry_error;
typedef struct skerry_value skerry_value;
typedef struct skerry_module skerry_module;
typedef struct skerry_options skerry_options;
typedef struct skerry_runtime skerry_runtime;
typedef struct skerry_interpreter skerry_interpreter;
typedef struct skerry_future skerry_future;

typedef void (*skerry_release)(void* data);

/* Of the library, as in "0.1.0". */
const char* skerry_version(void);

/* ---- Errors ---- */

/* For a callback to return. `type` names a built-in exception, or one of csp's. Never NULL. */
skerry_error* skerry_error_new(const char* type, const char* message);
void skerry_error_free(skerry_error* error);

/* Each gives "" or 0 for NULL. */
const char* skerry_error_type(const skerry_error* error);
const char* skerry_error_message(const skerry_error* error);
const char* skerry_error_traceback(const skerry_error* error);
/* Where it was raised, or where a stopped script was. They are "" and 0 if no Python code was running. */
const char* skerry_error_file(const skerry_error* error);
int skerry_error_line(const skerry_error* error);

typedef enum skerry_stop {
    SKERRY_STOP_NONE, /* it is an ordinary error */
    SKERRY_STOP_TIME_LIMIT,
    SKERRY_STOP_INTERRUPTED,
    SKERRY_STOP_CLOSED
} skerry_stop;

/* Why the call was stopped. */
skerry_stop skerry_error_stop(const skerry_error* error);

/* ---- Values ---- */

/* A value never changes. It is plain data, which belongs to no interpreter, or else it refers to something. */
typedef enum skerry_kind {
    SKERRY_KIND_MISSING, /* the value is NULL */
    SKERRY_KIND_NONE,
    SKERRY_KIND_BOOL,
    SKERRY_KIND_INT,
    SKERRY_KIND_BIG_INT, /* an int that does not fit int64_t */
    SKERRY_KIND_FLOAT,
    SKERRY_KIND_STR,
    SKERRY_KIND_BYTES,
    SKERRY_KIND_LIST, /* also the copy of a set */
    SKERRY_KIND_TUPLE,
    SKERRY_KIND_DICT,
    SKERRY_KIND_CHANNEL,
    SKERRY_KIND_OBJECT, /* it lives in an interpreter */
    SKERRY_KIND_POINTER,
    SKERRY_KIND_FUNCTION
} skerry_kind;

/* These give NULL if memory runs out, a part is NULL, or the nesting passes 200. Whatever is then given that NULL
 * fails too, so one check serves for a whole expression. */
skerry_value* skerry_none(void);
skerry_value* skerry_bool(bool truth);
skerry_value* skerry_int(int64_t number);
skerry_value* skerry_uint(uint64_t number);
/* The least significant word comes first. */
skerry_value* skerry_big_int(bool negative, const uint64_t* words, size_t count);
skerry_value* skerry_float(double number);
skerry_value* skerry_str(const char* text);
skerry_value* skerry_str_sized(const char* text, size_t size);
skerry_value* skerry_bytes(const void* bytes, size_t size);
skerry_value* skerry_list(skerry_value* const* items, size_t count);
skerry_value* skerry_tuple(skerry_value* const* items, size_t count);
skerry_value* skerry_dict(skerry_value* const* keys, skerry_value* const* items, size_t count);
/* Something of the host's, which Python can hold and pass back, but not look into. `type` is a name of your choice. */
skerry_value* skerry_pointer(const char* type, void* data, skerry_release release);
/* Copies plain data. Of anything else, it gives another reference. */
skerry_value* skerry_value_copy(const skerry_value* value);
void skerry_value_free(skerry_value* value);

skerry_kind skerry_kind_of(const skerry_value* value);
/* Whether they have the same kind and parts, in the same order. For objects it is Python's `is`. */
bool skerry_equal(const skerry_value* left, const skerry_value* right);

/* A value of another kind is a TypeError, and a number that does not fit is an OverflowError. As in Python, a bool
 * will do for an int, and an int for a float. */
skerry_error* skerry_to_bool(const skerry_value* value, bool* truth);
skerry_error* skerry_to_int(const skerry_value* value, int64_t* number);
skerry_error* skerry_to_uint(const skerry_value* value, uint64_t* number);
skerry_error* skerry_to_big_int(const skerry_value* value, bool* negative, const uint64_t** words, size_t* count);
skerry_error* skerry_to_float(const skerry_value* value, double* number);
/* The text ends with a zero, which `size` does not count. If `size` is NULL, a zero within it is a ValueError. */
skerry_error* skerry_to_str(const skerry_value* value, const char** text, size_t* size);
skerry_error* skerry_to_bytes(const skerry_value* value, const void** bytes, size_t* size);
skerry_error* skerry_to_pointer(const skerry_value* value, const char* type, void** data);

/* The parts of a list, a tuple or a dict. These give 0 or NULL if there is no such part. */
size_t skerry_size(const skerry_value* container);
const skerry_value* skerry_item(const skerry_value* container, size_t index);
const skerry_value* skerry_key(const skerry_value* dict, size_t index);
const skerry_value* skerry_find(const skerry_value* dict, const char* key);

/* ---- Host functions ---- */

/* `*result` is None at first. Skerry takes over what is stored there, and the error that is returned. */
typedef skerry_error* (*skerry_callback)(void* data, const skerry_value* const* arguments, size_t count,
                                         skerry_value** result);

enum {
    SKERRY_RELEASE_GIL = 1,   /* it is slow, and runs without the GIL */
    SKERRY_LIVE_ARGUMENTS = 2 /* each argument comes as an object, not as a copy */
};

/* A callable that takes exactly `count` positional arguments, at most 255. NULL as for other values, or if the count
 * or a flag is not allowed. Several interpreters may be in it at once. */
skerry_value* skerry_function(const char* name, size_t count, unsigned flags, skerry_callback callback, void* data,
                              skerry_release release);

/* A module and options are the only handles that change, so only one thread at a time may fill them. */
skerry_error* skerry_module_new(const char* name, skerry_module** module);
skerry_error* skerry_module_set(skerry_module* module, const char* name, skerry_value* member);
void skerry_module_free(skerry_module* module);

/* ---- Runtimes ---- */

enum {
    SKERRY_DETECT_DEADLOCKS = 1, /* raise csp.Deadlock when every task waits */
    SKERRY_BUFFER_OUTPUT = 2,    /* buffer descriptor 1 as Python does */
    SKERRY_TRACE = 4,            /* record for skerry_runtime_trace */
    SKERRY_STATISTICS = 8        /* record for skerry_runtime_statistics */
};

/* `standard_library` is the folder of Python 3.11's library, or NULL for the one that came with Skerry. */
skerry_error* skerry_runtime_new(const char* standard_library, unsigned flags, skerry_runtime** runtime);
/* Every interpreter of the runtime can import a copy of it from now on. */
skerry_error* skerry_runtime_add(const skerry_runtime* runtime, const skerry_module* module);
/* A str: the timeline so far, as a page or as JSON. */
skerry_error* skerry_runtime_trace(const skerry_runtime* runtime, bool as_html, skerry_value** trace);
/* A list, with a dict for each interpreter. */
skerry_error* skerry_runtime_statistics(const skerry_runtime* runtime, skerry_value** statistics);
void skerry_runtime_free(skerry_runtime* runtime);

/* ---- Interpreters ---- */

/* Takes one write at a time, without the GIL. The text has no zero after it. */
typedef void (*skerry_writer)(void* data, const char* text, size_t size);
/* Stores the source of the module with this full name, as a str or bytes, or leaves the None that is there. */
typedef skerry_error* (*skerry_loader)(void* data, const char* name, skerry_value** source);

skerry_error* skerry_options_new(skerry_options** options);
/* For traces, statistics and reports. */
skerry_error* skerry_options_set_name(skerry_options* options, const char* name);
skerry_error* skerry_options_set_memory_limit(skerry_options* options, size_t bytes);
/* For each call from the host. */
skerry_error* skerry_options_set_time_limit(skerry_options* options, double seconds);
skerry_error* skerry_options_set_sandbox(skerry_options* options, bool is_on);
skerry_error* skerry_options_set_jit(skerry_options* options, bool is_on);
skerry_error* skerry_options_set_site_packages(skerry_options* options, bool is_on);
skerry_error* skerry_options_set_argv(skerry_options* options, const char* const* arguments, size_t count);
skerry_error* skerry_options_add_search_path(skerry_options* options, const char* folder);
skerry_error* skerry_options_set_stdout(skerry_options* options, skerry_writer writer, void* data,
                                        skerry_release release);
skerry_error* skerry_options_set_stderr(skerry_options* options, skerry_writer writer, void* data,
                                        skerry_release release);
skerry_error* skerry_options_set_loader(skerry_options* options, skerry_loader loader, void* data,
                                        skerry_release release);
void skerry_options_free(skerry_options* options);

/* `options` may be NULL. */
skerry_error* skerry_interpreter_new(const skerry_runtime* runtime, const skerry_options* options,
                                     skerry_interpreter** interpreter);
/* Another handle to the same interpreter, with this time limit for each call made through it. Freeing that closes
 * nothing. */
skerry_error* skerry_interpreter_within(const skerry_interpreter* interpreter, double seconds,
                                        skerry_interpreter** limited);
/* Stops the calls in progress. The interpreter stays usable. */
skerry_error* skerry_interpreter_interrupt(const skerry_interpreter* interpreter);
/* Stops the calls in progress, and ends the interpreter as a program ends. Later calls are stopped too. */
void skerry_interpreter_close(const skerry_interpreter* interpreter);
/* Closes it first. */
void skerry_interpreter_free(skerry_interpreter* interpreter);

/* ---- Running code ---- */

/* How a result comes. Where `result` is NULL, it is dropped and never copied. After a failure, `*result` is NULL. */
enum {
    SKERRY_COPY = 0, /* plain data is copied, and only what is not plain comes as an object */
    SKERRY_LIVE = 1  /* as an object, whatever it is */
};

/* Code runs in `__main__`. `filename` is for tracebacks, and may be NULL. */
skerry_error* skerry_exec(const skerry_interpreter* interpreter, const char* code, const char* filename);
skerry_error* skerry_exec_file(const skerry_interpreter* interpreter, const char* path);
skerry_error* skerry_eval(const skerry_interpreter* interpreter, const char* expression, int form,
                          skerry_value** result);

/* A name is a global of `__main__` or a built-in, perhaps followed by attributes: "json.dumps". */
skerry_error* skerry_get(const skerry_interpreter* interpreter, const char* name, int form, skerry_value** result);
skerry_error* skerry_set(const skerry_interpreter* interpreter, const char* name, skerry_value* value);
skerry_error* skerry_call(const skerry_interpreter* interpreter, const char* name, skerry_value* const* arguments,
                          size_t count, int form, skerry_value** result);

/* For a value of SKERRY_KIND_OBJECT. To get or call, an attribute of "" means the object itself. */
skerry_error* skerry_object_get(const skerry_value* object, const char* attribute, int form, skerry_value** result);
skerry_error* skerry_object_set(const skerry_value* object, const char* attribute, skerry_value* value);
skerry_error* skerry_object_call(const skerry_value* object, const char* attribute, skerry_value* const* arguments,
                                 size_t count, int form, skerry_value** result);
/* NULL if it is no object. */
const char* skerry_object_type(const skerry_value* object);

/* ---- Waiting ---- */

/* A timeout of zero or less does not wait, and one of SKERRY_FOREVER or more has no end. If the time passes first,
 * nothing has happened, and `*timed_out` says so. Where `timed_out` is NULL, that is a TimeoutError. */
#define SKERRY_FOREVER 1e9

/* Runs the function as a task, on the interpreter's own thread. `future` may be NULL. */
skerry_error* skerry_spawn(const skerry_interpreter* interpreter, const char* name, skerry_value* const* arguments,
                           size_t count, int form, skerry_future** future);
/* Gives the task's result or its error, as often as it is asked. */
skerry_error* skerry_future_wait(const skerry_future* future, double timeout, bool* timed_out, skerry_value** result);
/* The task goes on. */
void skerry_future_free(skerry_future* future);

/* ---- Channels ---- */

#define SKERRY_UNBOUNDED SIZE_MAX

enum { SKERRY_UNORDERED = 1 };

/* A channel is a value, and belongs to no runtime. Capacity 0 is a rendezvous. `name` may be NULL. */
skerry_error* skerry_channel_new(size_t capacity, const char* name, unsigned flags, skerry_value** channel);
/* If the channel is closed, the error's type is "ChannelClosed". */
skerry_error* skerry_channel_send(const skerry_value* channel, skerry_value* message, double timeout, bool* timed_out);
/* `*message` is NULL once the channel is closed and drained, or if nothing came in time. */
skerry_error* skerry_channel_recv(const skerry_value* channel, double timeout, bool* timed_out, skerry_value** message);
skerry_error* skerry_channel_close(const skerry_value* channel);
skerry_error* skerry_channel_closed(const skerry_value* channel, bool* is_closed);
skerry_error* skerry_channel_size(const skerry_value* channel, size_t* size);
/* For poll or epoll: readable while a receive would not wait. The channel owns it; do not read from it. */
skerry_error* skerry_channel_descriptor(const skerry_value* channel, int* descriptor);

typedef struct skerry_case {
    const skerry_value* channel;
    const skerry_value* message; /* to send; NULL for a receive */
} skerry_case;

/* Performs exactly one case, chosen evenly among those that are ready. `*message` is as for skerry_channel_recv, and
 * NULL after a send. If no case was performed, `*index` is `count`. */
skerry_error* skerry_select(const skerry_case* cases, size_t count, double timeout, bool* timed_out, size_t* index,
                            skerry_value** message);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
