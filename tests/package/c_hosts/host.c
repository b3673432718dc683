/* Prints sys.executable and the file of each module that a small job has used. An argument names the library. */
#include <skerry/skerry.h>
#include <stdio.h>

static const char job[] =
    "import csp, json, sys, threading\n"
    "assert list(csp.pmap(json.loads, ['1', '2'])) == [1, 2]\n"
    "files = [getattr(module, '__file__', None) for module in sys.modules.values()]\n"
    "print(sys.executable, *filter(None, files), sep='\\n')\n";

int main(int count, char** arguments) {
    skerry_runtime* runtime = NULL;
    skerry_interpreter* python = NULL;
    skerry_error* error = skerry_runtime_new(count > 1 ? arguments[1] : NULL, 0, &runtime);
    if (error == NULL) error = skerry_interpreter_new(runtime, NULL, &python);
    if (error == NULL) error = skerry_exec(python, job, NULL);
    if (error != NULL) fprintf(stderr, "%s: %s\n", skerry_error_type(error), skerry_error_message(error));
    const int status = error != NULL;
    skerry_error_free(error);
    skerry_interpreter_free(python);
    skerry_runtime_free(runtime);
    return status;
}
