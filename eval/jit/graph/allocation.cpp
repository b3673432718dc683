// A value's life is found by walking back from each use to its definition, which gives runs of positions with holes
// between them. Values then choose in order of how densely they are used, and each takes the first register that is
// free for all its runs. Barriers keep lives short, so little would be gained by splitting them.
#include "eval/jit/graph/allocation.hpp"

#include <algorithm>
#include <cmath>

namespace skerry::py::jit {
namespace {

constexpr int word_bits = 64;
constexpr int most_registers = 32;

// The bits of one word that lie in the run.
std::uint64_t bits_in(Positions::Run run, int word) {
    const int first = std::max(run.first - word * word_bits, 0);
    const int last = std::min(run.last - word * word_bits, word_bits - 1);
    return (UINT64_MAX << first) & (UINT64_MAX >> (word_bits - 1 - last));
}

double frequency_of(const Block& block) {
    constexpr int deepest = 6;
    return 1 << (3 * std::min(block.loop_depth, deepest));
}

bool meets_any(const Positions& positions, const Runs& runs) {
    return std::ranges::any_of(runs, [&](Positions::Run run) { return positions.meets(run); });
}

// Whether a value is there both before and after one of these nodes.
bool spans_any(const Positions& nodes, const Runs& runs) {
    return std::ranges::any_of(runs, [&](Positions::Run run) {
        return run.first < run.last && nodes.meets({run.first, run.last - 1});
    });
}

}  // namespace

bool Positions::meets(Run run) const {
    const int end = std::min(run.last / word_bits + 1, static_cast<int>(words_.size()));
    for (int word = run.first / word_bits; word < end; ++word) {
        if ((words_[word] & bits_in(run, word)) != 0) return true;
    }
    return false;
}

void Positions::add(Run run) {
    const int end = run.last / word_bits + 1;
    if (end > std::ssize(words_)) words_.resize(end);
    for (int word = run.first / word_bits; word < end; ++word) words_[word] |= bits_in(run, word);
}

Allocation::Allocation(const Graph& graph, const RegisterFile& registers)
    : registers_(registers), lives_(graph.node_count()), live_out_of_(graph.block_count(), -1) {
    for (auto& of_one_kind : taken_) of_one_kind.resize(std::max(registers.stack_slots, most_registers));
    for (const Block* block : graph.layout) note_uses(*block);
    std::vector<Life*> order;
    for (Life& life : lives_) {
        if (life.value == nullptr) continue;
        trace(life);
        order.push_back(&life);
    }
    std::ranges::stable_sort(order, std::greater(), &Life::weight);
    for (Life* life : order) place(*life);
}

void Allocation::note_use(Node& value, Use use, double weight) {
    if (!value.is_placed()) return;
    Life& life = lives_[value.id];
    life.value = &value;
    life.uses.push_back(use);
    life.weight += weight;
}

void Allocation::note_uses(const Block& block) {
    const double frequency = frequency_of(block);
    for (Node* phi : block.phis) {
        for (std::size_t way = 0; way < phi->inputs.size(); ++way) {
            const Block& from = *block.predecessors[way];
            Node& input = *phi->inputs[way];
            note_use(input, {&from, from.nodes.back()->position}, frequency_of(from));
            lives_[phi->id].kin.push_back(&input);
            lives_[input.id].kin.push_back(phi);
        }
    }
    for (Node* node : block.nodes) {
        if (node->is_barrier()) barriers_.add({node->position, node->position});
        if (node->operation == Operation::call) calls_.add({node->position, node->position});
        for (Node* input : node->inputs) note_use(*input, {&block, node->position}, frequency);
        if (node->form != Form::none) {
            note_use(*node, {&block, node->position + 1}, frequency);
            if (!node->inputs.empty()) lives_[node->id].kin.push_back(node->inputs[0]);
        }
        if (node->snapshot == nullptr) continue;
        // A node may exit after it has written its result.
        for (const Snapshot::Entry& entry : node->snapshot->entries)
            note_use(*entry.value, {&block, node->position + 1}, 0);
    }
}

void Allocation::extend_to(Life& life, Use use) {
    const Node& value = *life.value;
    const Block& block = *use.block;
    if (&block == value.block) {
        const int birth = value.operation == Operation::phi ? block.first_position : value.position + 1;
        life.runs.push_back({birth, use.position});
        return;
    }
    life.runs.push_back({block.first_position, use.position});
    if (block.predecessors.empty()) fault_ = "a value is used where it may not have been made";
    for (const Block* before : block.predecessors) {
        const bool is_new = std::exchange(live_out_of_[before->id], value.id) != value.id;
        if (is_new) life.uses.push_back({before, before->nodes.back()->position + 1});
    }
}

void Allocation::trace(Life& life) {
    while (!life.uses.empty()) {
        const Use use = life.uses.back();
        life.uses.pop_back();
        extend_to(life, use);
    }
    std::ranges::sort(life.runs, {}, &Positions::Run::first);
    Runs joined;
    for (const Positions::Run run : life.runs) {
        if (joined.empty() || run.first > joined.back().last + 1) joined.push_back(run);
        joined.back().last = std::max(joined.back().last, run.last);
    }
    life.runs = std::move(joined);
    if (spans_any(barriers_, life.runs)) fault_ = "a value lives across a barrier";
    int length = 0;
    for (const Positions::Run run : life.runs) length += run.last - run.first + 1;
    life.weight /= std::sqrt(length);
}

Positions& Allocation::taken(Location location) { return taken_[static_cast<int>(location.kind) - 1][location.index]; }

bool Allocation::try_location(Life& life, Location location) {
    Positions& positions = taken(location);
    if (meets_any(positions, life.runs)) return false;
    for (const Positions::Run run : life.runs) positions.add(run);
    life.value->location = location;
    return true;
}

void Allocation::place(Life& life) {
    const bool is_real = life.value->form == Form::real;
    const Location::Kind wanted = is_real ? Location::Kind::floating : Location::Kind::general;
    if (!is_real && spans_any(calls_, life.runs)) {
        for (const std::uint8_t index : registers_.general) {
            if ((registers_.kept_by_calls >> index & 1) != 0 && try_location(life, {wanted, index})) return;
        }
    }
    for (const Node* other : life.kin) {
        if (other->location.kind == wanted && try_location(life, other->location)) return;
    }
    for (const std::uint8_t index : is_real ? registers_.floating : registers_.general) {
        if (try_location(life, {wanted, index})) return;
    }
    for (const Node* other : life.kin) {
        if (other->location.kind == Location::Kind::stack && try_location(life, other->location)) return;
    }
    for (int index = 0; index < registers_.stack_slots; ++index) {
        if (try_location(life, {Location::Kind::stack, static_cast<std::uint8_t>(index)})) return;
    }
    is_out_of_room_ = true;
}

std::vector<Location> Allocation::live_across(const Node& node) const {
    std::vector<Location> live;
    const auto gather = [&](Location::Kind of_kind, std::span<const std::uint8_t> indices) {
        for (const std::uint8_t index : indices) {
            const Location location{of_kind, index};
            const bool is_taken = taken_[static_cast<int>(of_kind) - 1][index].contains(node.position + 1);
            if (is_taken && location != node.location) live.push_back(location);
        }
    };
    gather(Location::Kind::general, registers_.general);
    gather(Location::Kind::floating, registers_.floating);
    return live;
}

}  // namespace skerry::py::jit
