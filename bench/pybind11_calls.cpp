// The work of host_calls.cpp, on CPython through pybind11. usage: pybind11_calls in|out|method|property|construct COUNT
#include <pybind11/embed.h>

#include "host_work.hpp"

PYBIND11_EMBEDDED_MODULE(host, host) {
    host.def("host_add", [](long left, long right) { return left + right; });
    pybind11::class_<Counter>(host, "Counter")
        .def(pybind11::init<>())
        .def("add", &Counter::add)
        .def_property("total", &Counter::get, &Counter::set);
}

int main(int word_count, char** arguments) {
    const std::vector<std::string> words(arguments, arguments + word_count);
    const bool inwards = words.at(1) == "in";
    const long count = std::stol(words.at(2));
    const pybind11::scoped_interpreter python;
    pybind11::exec(script);
    const pybind11::object function = pybind11::globals()[inwards ? "add" : words.at(1).c_str()];
    report(count, [&] {
        long total = inwards ? 0 : function(count).cast<long>();
        for (long number = 0; inwards && number < count; ++number) total = function(total, number).cast<long>();
        return total;
    });
}
