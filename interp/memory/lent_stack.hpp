// Hands Boost.Context a stack that stays ours.
#pragma once

#include <boost/context/stack_context.hpp>
#include <cstddef>

namespace skerry::interp {

struct LentStack {
    [[nodiscard]] boost::context::stack_context allocate() const {
        boost::context::stack_context context;
        context.size = size;
        context.sp = bottom + size;
        return context;
    }
    void deallocate(boost::context::stack_context& /*context*/) const {}

    char* bottom;
    std::size_t size;
};

}  // namespace skerry::interp
