#include "eval/jit/graph/graph.hpp"

#include <algorithm>
#include <bit>

#include "eval/object/bytes/byte_array.hpp"
#include "eval/object/prelude.hpp"
#include "eval/object/protocols/iterators.hpp"
#include "eval/object/sequences/range.hpp"
#include "eval/object/tables/set.hpp"
#include "eval/vm/frames/generator.hpp"

namespace skerry::py::jit {
namespace {

// In the order of their bits, from kind::big.
Type* const object_types[] = {
    &type_for<Int>,           &type_for<Str>,         &type_for<Bytes>,         &type_for<ByteArray>,
    &type_for<Tuple>,         &type_for<List>,        &type_for<Dict>,          &type_for<Set>,
    &type_for<FrozenSet>,     &type_for<Cell>,        &type_for<RangeIterator>, &type_for<ListIterator>,
    &type_for<TupleIterator>, &type_for<StrIterator>, &type_for<Function>,      &type_for<Generator>};
static_assert(kind::big << std::size(object_types) == kind::other);

#define SKERRY_SPELL(name) #name,
const char* const operation_names[] = {SKERRY_OPERATIONS(SKERRY_SPELL)};
const char* const condition_names[] = {SKERRY_CONDITIONS(SKERRY_SPELL)};
#undef SKERRY_SPELL

bool has_condition(Operation operation) {
    using enum Operation;
    return operation == select || operation == guard || operation == guard_field || operation == branch;
}

bool has_offset(Operation operation) {
    using enum Operation;
    return operation == load || operation == store || operation == increase || operation == guard_field;
}

// Addresses and versions differ from run to run, so large numbers are not shown.
std::string describe_operand(const Node& node) {
    if (node.operation == Operation::context) return "cx";
    if (node.operation == Operation::frame) return "frame";
    if (!node.is_constant()) return "v" + std::to_string(node.position / 2);
    if (node.form == Form::real) return std::to_string(std::bit_cast<double>(node.number));
    return std::abs(node.number / 2) <= INT16_MAX ? std::to_string(node.number) : "K";
}

std::string describe_node(const Node& node) {
    static const char* const forms[] = {"", ":tagged = ", ":integer = ", ":real = ", ":natural = "};
    std::string text = "    ";
    if (node.form != Form::none) text += describe_operand(node) + forms[static_cast<int>(node.form)];
    text += operation_names[static_cast<int>(node.operation)];
    if (has_condition(node.operation)) {
        text += node.is_negated ? " not " : " ";
        text += condition_names[static_cast<int>(node.condition)];
    }
    for (const Node* input : node.inputs) text += " " + describe_operand(*input);
    if (has_offset(node.operation)) text += " at " + std::to_string(node.number);
    if (node.snapshot != nullptr) {
        text += std::string(" [") + name_of(node.snapshot->reason);
        text += " " + std::to_string(node.snapshot->frames.back().instruction) + "]";
    }
    if (node.ends_block()) {
        for (const Block* successor : node.block->successors) text += " b" + std::to_string(successor->id);
    }
    return text + "\n";
}

const char* find_fault_in_edges(const Block& block) {
    if (block.nodes.empty() || !block.nodes.back()->ends_block()) return "it has no end";
    const Operation end = block.nodes.back()->operation;
    const std::size_t ways_out = (end == Operation::jump ? 1 : 0) + (end == Operation::branch ? 2 : 0);
    if (block.successors.size() != ways_out) return "its successors do not suit its end";
    for (const Block* successor : block.successors) {
        if (successor->nodes.empty() || !successor->nodes.back()->ends_block()) return "a successor has no end";
        if (std::ranges::count(successor->predecessors, &block) != 1) return "a successor does not know of it";
        if (ways_out == 2 && successor->predecessors.size() != 1) return "it has a critical edge";
    }
    for (const Node* phi : block.phis) {
        if (phi->inputs.size() != block.predecessors.size()) return "a phi lacks an input";
        for (const Node* input : phi->inputs) {
            if (input->form != phi->form) return "a phi mixes forms";
        }
    }
    return nullptr;
}

// That each definition dominates its uses is checked by the register allocator, which walks between the two anyway.
const char* find_fault_in_node(const Node& node) {
    if (node.ends_block() && &node != node.block->nodes.back()) return "it ends early";
    const char* fault = nullptr;
    for_each_use(node, [&](const Node& used) {
        if (used.form == Form::none) fault = "a node that gives nothing is used";
        if (used.is_placed() && used.position >= node.position) fault = "a value is used before it is made";
    });
    const bool is_guard = node.operation == Operation::guard || node.operation == Operation::guard_field;
    if ((is_guard || node.operation == Operation::exit) && node.snapshot == nullptr) return "an exit has no snapshot";
    const bool counts = node.operation == Operation::retain || node.operation == Operation::release;
    if (counts && node.inputs[0]->form != Form::tagged) return "what is unboxed is counted";
    return fault;
}

}  // namespace

Kinds kind_of(Value value) {
    if (value.is_small()) return kind::small;
    if (value.is_real()) return kind::real;
    if (value.is_object()) {
        if (value.object().type->has(Type::is_class)) return kind::other;
        const auto* const found = std::ranges::find(object_types, value.object().type);
        return kind::big << (found - std::begin(object_types));
    }
    if (value.is_bool()) return kind::boolean;
    if (value.is_none()) return kind::none;
    return value.empty() ? kind::empty : kind::singleton;
}

Type& type_of_kind(Kinds one) { return *object_types[std::countr_zero(one / kind::big)]; }

const char* name_of(ExitReason reason) {
    static const char* const names[] = {"wrong guess", "never ran", "stale names", "expected", "raised", "finalizers"};
    return names[static_cast<int>(reason)];
}

Node& Graph::add_node(Operation operation, Form form) {
    Node& node = nodes_.emplace_back();
    node.operation = operation;
    node.form = form;
    node.id = node_count() - 1;
    return node;
}

Block& Graph::add_block(int loop_depth) {
    Block& block = blocks_.emplace_back();
    block.id = block_count() - 1;
    block.loop_depth = loop_depth;
    return block;
}

void Graph::prune() {
    std::vector<Node*> unseen;
    const auto mark = [&](Node& node) {
        if (!std::exchange(node.is_used, true)) unseen.push_back(&node);
    };
    for (const Block* block : layout) {
        for (Node* node : block->nodes) {
            if (node->has_effect()) mark(*node);
        }
    }
    while (!unseen.empty()) {
        const Node& node = *unseen.back();
        unseen.pop_back();
        for_each_use(node, mark);
    }
    // What leaves for the dispatch loop is rare, and goes last.
    const auto stays = [](const Block* block) {
        const Operation end = block->nodes.back()->operation;
        return end != Operation::exit && end != Operation::depart;
    };
    const auto first_rare = std::stable_partition(layout.begin(), layout.end(), stays);
    std::for_each(first_rare, layout.end(), [](Block* rare) { rare->loop_depth = 0; });
    // A node reads at its position, and writes at the next.
    for (Block* block : layout) {
        block->first_position = position_count;
        position_count += 2;
        for (std::vector<Node*>* nodes : {&block->phis, &block->nodes}) {
            std::erase_if(*nodes, [](const Node* node) { return !node->is_used; });
            for (Node* node : *nodes) {
                node->position = position_count;
                position_count += 2;
            }
        }
    }
}

std::string Graph::find_fault() const {
    for (const Block* block : layout) {
        const char* fault = find_fault_in_edges(*block);
        for (const Node* node : block->nodes) {
            if (fault == nullptr) fault = find_fault_in_node(*node);
        }
        if (fault != nullptr) return "in block " + std::to_string(block->id) + ", " + fault;
    }
    return {};
}

std::string Graph::describe() const {
    std::string text;
    for (const Block* block : layout) {
        text += "  b" + std::to_string(block->id) + ": depth " + std::to_string(block->loop_depth) + "\n";
        for (const Node* phi : block->phis) text += describe_node(*phi);
        for (const Node* node : block->nodes) text += describe_node(*node);
    }
    return text;
}

}  // namespace skerry::py::jit
