// How calls fail. An Error holds plain copies, so it may outlive its interpreter.
#pragma once

#if __cplusplus < 202002L
#error "Skerry's C++ API needs C++20: compile with -std=c++20 or later, or use the C API in <skerry/skerry.h>"
#endif

#include <exception>
#include <memory>
#include <string>

#define SKERRY_API [[gnu::visibility("default")]]

namespace skerry {

// A Python exception. Thrown from a host function, it becomes the built-in exception that `type` names.
class SKERRY_API Error : public std::exception {
public:
    Error(std::string type, std::string message, std::string traceback = {}, std::string file = {}, int line = 0);
    Error(const Error&) = default;
    Error& operator=(const Error&) = default;
    ~Error() override;

    [[nodiscard]] const std::string& type() const;  // such as "KeyError"
    [[nodiscard]] const std::string& message() const;
    [[nodiscard]] const std::string& traceback() const;  // all that Python would print
    // Where it was raised. They are empty and zero if no Python code was running.
    [[nodiscard]] const std::string& file() const;
    [[nodiscard]] int line() const;
    [[nodiscard]] const char* what() const noexcept override;

private:
    struct Details;
    std::shared_ptr<const Details> details_;
};

// The call passed its time limit or was interrupted, or its interpreter is closed. Its traceback, file and line say
// where the script was.
class SKERRY_API Stopped : public Error {
public:
    enum class Reason { time_limit, interrupted, closed };

    explicit Stopped(std::string message, Reason reason = Reason::closed, std::string traceback = {},
                     std::string file = {}, int line = 0);
    ~Stopped() override;

    [[nodiscard]] Reason reason() const { return reason_; }

private:
    Reason reason_;
};

}  // namespace skerry
