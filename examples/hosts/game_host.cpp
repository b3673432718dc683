// A game loop whose entities are moved by a script. The script has a budget for each frame, is loaded again whenever
// its file changes, and leaves path-finding to interpreters on other cores.
//
// `game_host` plays a short scene in which the script is edited three times. `game_host FILE` runs your own script
// until you stop it, and `game_host --stub` prints game.pyi for your editor.
#include <unistd.h>

#include <fstream>
#include <iostream>
#include <skerry/skerry.hpp>
#include <thread>

using namespace std::chrono_literals;
namespace fs = std::filesystem;

namespace {

constexpr auto frame_time = 10ms;
constexpr auto script_budget = 2ms;  // for each entity, in each frame
constexpr auto loading_budget = 30s;
constexpr int path_finders = 2;

constexpr int width = 8;
constexpr std::string_view ground =
    "...#...."
    ".#.#.##."
    ".#...#.."
    ".####..."
    "........";

using Cell = std::pair<int, int>;
using Route = std::vector<Cell>;
using Request = std::tuple<std::size_t, Cell, Cell>;  // the entity's number, its place and its goal
using Answer = std::pair<std::size_t, Route>;

enum class Team { red, blue };

struct Position {
    int x;
    int y;
};

struct Entity {
    std::size_t number;
    std::string name;
    Team team;
    Position position;
    Route route = {};  // the next step is last
    bool awaits_route = false;
};

constexpr const char* path_finder_source = R"(
from collections import deque

def find(ground: str, width: int, start: tuple[int, int], goal: tuple[int, int]) -> list[tuple[int, int]]:
    came_from, edge = {start: start}, deque([start])
    while edge and goal not in came_from:
        x, y = here = edge.popleft()
        for step in (x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1):
            is_inside = 0 <= step[0] < width and 0 <= step[1] < len(ground) // width
            if is_inside and ground[step[1] * width + step[0]] == "." and step not in came_from:
                came_from[step] = here
                edge.append(step)
    route = []
    while goal in came_from and goal != start:
        route.append(goal)
        goal = came_from[goal]
    return route

def serve(ground, width, requests, answers) -> None:
    for number, start, goal in requests:
        answers.send((number, find(ground, width, start, goal)))
)";

class Game {
public:
    explicit Game(fs::path script) : script_(std::move(script)), python_(start_scripting()) {
        for (int count = 0; count < path_finders; ++count) {
            const skerry::Interpreter& finder = finders_.emplace_back(runtime_.create({.name = "paths"}));
            finder.exec(path_finder_source, "paths.py");
            finder.spawn<void>("serve", ground, width, requests_, answers_);
        }
    }

    skerry::Module bindings() {
        using skerry::arg, skerry::doc;
        const auto head_for = [this](Entity& self, int x, int y) {
            const Cell here(self.position.x, self.position.y);
            if (self.awaits_route || here == Cell(x, y)) return;
            requests_.send({self.number, here, {x, y}});
            self.awaits_route = true;
        };
        const auto next_step = [](Entity& self) -> std::optional<Cell> {
            if (self.route.empty()) return std::nullopt;
            const Cell step = self.route.back();
            self.route.pop_back();
            return step;
        };
        skerry::Module game("game");
        game.constant("WIDTH", width);
        game.enumeration<Team>("Team").value("RED", Team::red).value("BLUE", Team::blue);
        game.type<Position>("Position").field("x", &Position::x).field("y", &Position::y);
        game.type<Entity>("Entity")
            .field("team", &Entity::team)
            .field("position", &Entity::position, skerry::by_reference)
            .method("head_for", head_for, arg("x"), arg("y"), doc("Asks for a route, which comes in a later frame."))
            .method("next_step", next_step, doc("Takes the next cell off the route."));
        return game;
    }

    void play_frame() {
        const auto end = std::chrono::steady_clock::now() + frame_time;
        reload_if_changed();
        while (std::optional<Answer> answer = answers_.try_recv()) {
            Entity& entity = entities.at(answer->first);
            entity.route = std::move(answer->second);
            entity.awaits_route = false;
        }
        for (Entity& entity : entities) update(entity);
        std::this_thread::sleep_until(end);
    }

    std::vector<Entity> entities{{0, "scout", Team::red, {0, 0}}, {1, "guard", Team::blue, {7, 4}}};
    std::string last_complaint;

private:
    skerry::Interpreter start_scripting() {
        runtime_.add(bindings());
        return runtime_.create({.sandbox = true, .name = "scripts"});
    }

    // A script that does not compile changes nothing, so the game goes on with the one before.
    void reload_if_changed() {
        std::error_code missing;
        const fs::file_time_type changed = fs::last_write_time(script_, missing);
        if (missing || changed == loaded_) return;
        loaded_ = changed;
        try {
            python_.within(loading_budget).exec_file(script_);
        } catch (const skerry::Error& error) {
            complain(error);
        }
    }

    // The entity and the map are lent, not copied. A script that keeps either gets an exception when it uses it.
    void update(Entity& entity) {
        try {
            python_.within(script_budget).call<void>("update", std::ref(entity), std::span(ground));
        } catch (const skerry::Error& error) {
            complain(error);
        }
    }

    void complain(const skerry::Error& error) {
        const std::string place = fs::path(error.file()).filename().string() + ":" + std::to_string(error.line());
        const std::string complaint = place + ": " + error.what();
        if (std::exchange(last_complaint, complaint) != complaint) std::cout << complaint << std::endl;
    }

    const fs::path script_;
    std::optional<fs::file_time_type> loaded_;
    const skerry::Channel<Request> requests_{skerry::unbounded, "requests"};
    const skerry::Channel<Answer> answers_{skerry::unbounded, "answers"};
    const skerry::Runtime runtime_;
    const skerry::Interpreter python_;
    std::vector<skerry::Interpreter> finders_;
};

std::string script_heading_for(std::string_view red_goal, std::string_view blue_goal) {
    return "import game\nGOALS = {game.Team.RED: " + std::string(red_goal) +
           ", game.Team.BLUE: " + std::string(blue_goal) + R"(}
def update(entity: game.Entity, ground: memoryview) -> None:
    step = entity.next_step()
    if step is None:
        entity.head_for(*GOALS[entity.team])
    elif ground[step[1] * game.WIDTH + step[0]] == ord("."):
        entity.position.x, entity.position.y = step
)";
}

// Two edits may come within one tick of the file system's clock, so each is dated after the one before.
void save(const fs::path& file, std::string_view source) {
    const fs::file_time_type before = fs::exists(file) ? fs::last_write_time(file) : fs::file_time_type::clock::now();
    std::ofstream(file) << source;
    fs::last_write_time(file, before + 2s);
}

void play_scene(const fs::path& script) {
    Game game(script);
    const auto play_until_at = [&](Cell red_goal, Cell blue_goal) {
        const auto has_arrived = [&](const Entity& entity) {
            return Cell(entity.position.x, entity.position.y) == (entity.team == Team::red ? red_goal : blue_goal);
        };
        while (!std::ranges::all_of(game.entities, has_arrived)) game.play_frame();
        for (const Entity& entity : game.entities)
            std::cout << entity.name << " is at " << entity.position.x << ", " << entity.position.y << '\n';
    };
    save(script, script_heading_for("(7, 0)", "(2, 1)"));
    play_until_at({7, 0}, {2, 1});
    save(script, "def update(entity, ground):\n    entity.head_for(0, 0\n");
    game.play_frame();
    save(script, "def update(entity, ground):\n    while True: pass\n");
    game.play_frame();
    save(script, script_heading_for("(0, 4)", "(4, 0)"));
    play_until_at({0, 4}, {4, 0});
}

}  // namespace

int main(int count, char** arguments) {
    if (count == 1) {
        const fs::path folder = fs::temp_directory_path() / ("game_host-" + std::to_string(getpid()));
        fs::create_directory(folder);
        play_scene(folder / "rules.py");
        fs::remove_all(folder);
        return 0;
    }
    Game game(arguments[1]);
    if (arguments[1] == std::string_view("--stub")) {
        std::cout << game.bindings().stub();
        return 0;
    }
    if (!fs::is_regular_file(arguments[1])) {
        std::cerr << "game_host: there is no script " << arguments[1] << '\n';
        return 1;
    }
    while (true) game.play_frame();
}
