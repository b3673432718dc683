// C++ threads feed lines of a log to Python workers, one interpreter each, and the main thread sums up their answers.
#include <iostream>
#include <skerry/skerry.hpp>
#include <thread>

namespace {

constexpr const char* worker_source = R"(
import re

def parse(lines, results):
    for line in lines:
        found = re.fullmatch(r"GET /(\w+) took (\d+) ms", line)
        results.send((found[1], int(found[2])))
)";

std::string log_line(const std::string& page, int number) {
    const std::size_t milliseconds = number % 10 * page.size();
    return std::string("GET /").append(page).append(" took ").append(std::to_string(milliseconds)).append(" ms");
}

}  // namespace

int main() {
    constexpr int lines_for_each_page = 10'000;
    const std::vector<std::string> pages{"cart", "home", "search"};
    const skerry::Runtime runtime;
    const skerry::Channel<std::string> lines(256);
    const skerry::Channel<std::pair<std::string, int>> results(256);

    std::vector<skerry::Interpreter> workers;
    std::vector<std::future<void>> running;
    for (int count = 0; count < 4; ++count) {
        workers.push_back(runtime.create());
        workers.back().exec(worker_source);
        running.push_back(workers.back().spawn<void>("parse", lines, results));
    }
    const std::jthread supervisor([&] {
        std::vector<std::jthread> feeders;
        for (const std::string& page : pages) {
            feeders.emplace_back([&] {
                for (int number = 0; number < lines_for_each_page; ++number) lines.send(log_line(page, number));
            });
        }
        feeders.clear();  // waits for them
        lines.close();
        for (std::future<void>& worker : running) worker.get();
        results.close();
    });

    std::map<std::string, long> totals;
    for (const auto& [page, milliseconds] : results) totals[page] += milliseconds;
    for (const auto& [page, total] : totals) std::cout << page << ' ' << total << " ms\n";
}
