// Bound objects: their identity, their classes, and who keeps them alive.
#include "fixture.hpp"

namespace {

using Catch::StartsWith;

struct Vector {
    double x = 0;
};
struct Tagged {
    virtual ~Tagged() = default;
    int tag = 5;
};
struct Entity {
    Entity() { ++alive; }
    Entity(const Entity&) = delete;
    virtual ~Entity() { --alive; }
    virtual int think(int step) { return step; }
    Vector& place() { return position; }
    [[nodiscard]] const Vector& seen_place() const { return position; }
    Entity* partner() { return other.get(); }

    Vector position;
    std::unique_ptr<Entity> other;
    std::shared_ptr<Vector> goal;
    static inline std::atomic<int> alive = 0;
};
// Its Entity does not lie at its start.
struct Player : Tagged, Entity {
    explicit Player(std::string own_name) : name(std::move(own_name)) {}
    int think(int step) override { return -step; }
    std::string name;
};
struct ScriptedEntity : skerry::Overridable<Entity> {
    int think(int step) override {
        return forward_or([&] { return Entity::think(step); }, "think", step);
    }
};
struct Rule {
    explicit Rule(int own_weight) : weight(own_weight) {}
    virtual ~Rule() = default;
    [[nodiscard]] virtual bool allows(const Entity& entity) const = 0;
    int weight;
};
struct ScriptedRule : skerry::Overridable<Rule> {
    using Overridable::Overridable;
    [[nodiscard]] bool allows(const Entity& entity) const override { return forward<bool>("allows", std::ref(entity)); }
};

Module world_module() {
    Module host("host");
    host.type<Vector>("Vector").init<double>().field("x", &Vector::x).rebuilt_from([](const Vector& self) {
        return std::tuple(self.x);
    });
    host.type<Entity, ScriptedEntity>("Entity")
        .init<>()
        .method("think", &Entity::think)
        .method("place", &Entity::place)
        .method("seen_place", &Entity::seen_place)
        .method("partner", &Entity::partner)
        .method("adopt", [](Entity& self, std::unique_ptr<Entity> other, int) { self.other = std::move(other); })
        .method("during", [](Entity&, const std::function<void()>& action) { action(); })
        .field("position", &Entity::position, skerry::by_reference)
        .method("is_there", [](const Entity* self) { return self != nullptr; })
        .field("goal", &Entity::goal)
        .field("copy", &Entity::position);
    host.type<Player, Entity>("Player").init<std::string>().field("name", &Player::name).field("tag", &Player::tag);
    host.type<Rule, ScriptedRule>("Rule").init<int>();
    host.def("think", [](Entity* entity) { return entity != nullptr ? entity->think(1) : 0; });
    host.def(
        "think_slowly", [](Entity& entity) { return entity.think(1); }, skerry::release_gil);
    host.def("partner_of_second", [](Entity&, Entity& second) { return second.partner(); });
    host.def("share", [](std::shared_ptr<Entity> entity) { return entity; });
    host.def("recruit", []() -> std::unique_ptr<Entity> { return std::make_unique<Player>("new"); });
    return host;
}

constexpr const char* keeper = "def keep(value):\n global kept\n kept = value\n return value";

}  // namespace

TEST_CASE("a part is the member itself, and keeps its owner alive") {
    const Interpreter python = importing(world_module());
    python.exec(R"(
entity = host.Entity()
entity.position.x = 2
entity.copy.x = 3
part = entity.place()
assert part is entity.position is entity.seen_place() and entity.partner() is None
del entity)");
    CHECK(Entity::alive == 1);
    CHECK(python.eval<double>("part.x") == 2);
    python.exec("del part");
    CHECK(Entity::alive == 0);
    CHECK_THAT(failure_in(python, "host.Entity().seen_place().x = 1"), Contains("is const"));
}

TEST_CASE("a function's reference keeps all that it may belong to") {
    const Interpreter python = importing(world_module());
    python.exec("second = host.Entity(); second.adopt(host.recruit(), 0)");
    python.exec("part = host.partner_of_second(host.Entity(), second); second.__init__(); del second");
    CHECK(python.eval<std::string>("part.name") == "new");
    python.exec("del part");
    CHECK(Entity::alive == 0);
}

TEST_CASE("None empties a shared field, but is never self") {
    const Interpreter python = importing(world_module());
    python.exec("entity = host.Entity(); entity.goal = goal = host.Vector(1); assert entity.goal is goal");
    python.exec("entity.goal = None; assert entity.goal is None and entity.is_there()");
    CHECK_THAT(failure_in(python, "host.Entity.is_there(None)"), StartsWith("TypeError"));
}

TEST_CASE("making an object anew leaves no part or call without it") {
    const Interpreter python = importing(world_module());
    python.exec("entity = host.Entity(); part = entity.position; part.x = 4; entity.__init__()");
    CHECK(python.eval<bool>("(part.x, entity.position.x) == (4, 0)"));
    CHECK_THAT(failure_in(python, "entity.during(entity.__init__)"), Contains("in use"));
}

TEST_CASE("an object is the same each time, and of its most derived class") {
    const Interpreter python = importing(world_module());
    const auto player = std::make_shared<Player>("Ada");
    python.set("first", std::shared_ptr<Entity>(player));
    python.set("second", player);
    python.exec(R"(
assert first is second is host.share(first) and type(first) is host.Player and isinstance(first, host.Entity)
assert (first.name, first.tag, first.think(2), host.think(first), host.think(None)) == ("Ada", 5, -2, -1, 0)
first.position.x = 8
many = [host.Entity() for _ in range(1000)]
assert all(host.share(each) is each for each in many))");
    CHECK(player->position.x == 8);
    CHECK(python.get<std::shared_ptr<Entity>>("second") == player);
    CHECK_THAT(failure_in(python, "host.Player.name.fget(host.Entity())"), StartsWith("TypeError"));
}

TEST_CASE("a lent object and its parts are gone when the call ends") {
    const Interpreter python = importing(world_module());
    python.exec(
        "def move(entity):\n global kept\n kept = entity, entity.position, entity.think\n"
        " entity.position.x += 1\n return entity.position");
    Entity entity;
    CHECK(python.call<Vector>("move", std::ref(entity)).x == 1);
    python.spawn<void>("move", &entity).get();
    CHECK(entity.position.x == 2);
    for (const char* use :
         {"kept[0].position", "kept[1].x", "kept[2](1)", "host.think(kept[0])", "host.share(kept[0])"})
        CHECK_THAT(failure_in(python, use), StartsWith("ReferenceError") && Contains("lent for a call that has ended"));
    CHECK_THAT(failure_of([&] { python.get<Entity*>("kept"); }), StartsWith("TypeError"));
    CHECK_THAT(failure_of([&] { python.call("move", std::cref(entity)); }), Contains("is const"));
    CHECK_THAT(failure_in(python, "kept[1].x"), StartsWith("ReferenceError"));
    CHECK_THAT(failure_of([&] { python.call("host.share", std::ref(entity)); }), Contains("cannot be shared"));
    CHECK_THAT(failure_of([&] { python.set("name", std::ref(entity)); }), Contains("only as an argument"));
}

TEST_CASE("lending an object that Python already has takes nothing away") {
    const Interpreter python = importing(world_module());
    python.exec(keeper);
    const auto owned = std::make_shared<Entity>();
    python.set("owned", owned);
    python.call<void>("keep", std::ref(*owned));
    CHECK(python.eval<bool>("kept is owned and kept.think(1) == 1"));

    Entity lent;
    python.exec("def nest(entity, inner):\n inner()\n return kept is entity and entity.think(1) == 1");
    CHECK(python.call<bool>("nest", std::ref(lent), std::function([&] { python.call<void>("keep", std::ref(lent)); })));
    CHECK_THAT(failure_in(python, "kept.think(1)"), StartsWith("ReferenceError"));
}

TEST_CASE("a weak handle and its parts end with the object") {
    const Interpreter python = importing(world_module());
    auto entity = std::make_shared<Entity>();
    python.set("weak", std::weak_ptr(entity));
    python.set("drop", std::function([&] { entity.reset(); }));
    python.call<void>("id", entity);
    python.exec("part = weak.position; assert part is weak.position; part.x = 1");
    CHECK(python.get<std::weak_ptr<Entity>>("weak").lock() == entity);
    // The call keeps it for as long as it runs.
    python.exec("weak.during(lambda: (drop(), weak.think(1)))");
    CHECK(Entity::alive == 0);
    python.set("never", std::weak_ptr<Entity>());
    for (const char* use : {"weak.think(1)", "part.x", "host.share(weak)", "never.position"})
        CHECK_THAT(failure_in(python, use), StartsWith("ReferenceError"));
}

TEST_CASE("a unique_ptr moves the object either way") {
    const Interpreter python = importing(world_module());
    python.exec(keeper);
    python.call<void>("keep", std::make_unique<Entity>());
    python.exec("recruit = host.recruit()");
    CHECK_THAT(failure_in(python, "kept.adopt(recruit, '')"), StartsWith("TypeError"));
    CHECK_THAT(failure_in(python, "kept.adopt(kept, 0)"), Contains("cannot be given away"));
    CHECK_THAT(failure_in(python, "part = recruit.position; kept.adopt(recruit, 0)"), Contains("cannot be given away"));
    python.exec("del part; kept.adopt(recruit, 0); assert kept.partner().name == 'new'");
    CHECK_THAT(failure_in(python, "recruit.name"), Contains("given to the host"));
    CHECK_THAT(failure_in(python, "host.Entity().adopt(kept.partner(), 0)"), Contains("Python does not own it"));
    python.exec("del kept");
    CHECK(Entity::alive == 0);
}

TEST_CASE("a Python subclass overrides virtual functions, and lives while the host shares it") {
    const Interpreter python = importing(world_module());
    python.exec(R"(
class Boss(host.Entity):
    def __init__(self, rage):
        super().__init__()
        self.rage = rage
    def think(self, step): return super().think(step) + self.rage
class Plain(host.Entity): pass
class Idle(host.Rule): pass
class Near(host.Rule):
    def allows(self, entity): return entity.position.x < 1
assert host.think(Boss(10)) == host.think_slowly(Boss(10)) == Boss(10).think(1) == 11 and host.think(Plain()) == 1)");
    auto boss = python.eval<std::shared_ptr<Entity>>("Boss(20)");
    python.exec("import gc; gc.collect()");
    std::atomic<int> total = 0;
    on_threads(3, [&](int step) { total += boss->think(step); });
    CHECK(total == 63);
    CHECK(python.call<int>("getattr", boss, "rage") == 20);
    CHECK(python.eval<std::shared_ptr<Rule>>("Near(1)")->allows(*boss));
    CHECK_THAT(failure_of([&] { return python.eval<std::shared_ptr<Rule>>("Idle(1)")->allows(*boss); }),
               StartsWith("NotImplementedError: allows()"));
    boss.reset();
    python.exec("pass");
    CHECK(Entity::alive == 0);

    boss = python.eval<std::shared_ptr<Entity>>("Boss(0)");
    python.close();
    CHECK_THROWS_AS(boss->think(1), skerry::Stopped);
}

TEST_CASE("a cycle through a part is collected") {
    const Interpreter python = importing(world_module());
    python.exec("import gc\nclass Own(host.Entity): pass\nown = Own(); own.part = own.position; del own; gc.collect()");
    CHECK(Entity::alive == 0);
}

TEST_CASE("an object crosses to another interpreter only if its class says how") {
    const Interpreter python = importing(world_module());
    python.exec(R"(
import copy, csp
def shift(vector):
    vector.x += 1
    return vector
start = host.Vector(1)
assert csp.spawn(shift, start).join().x == 2 and copy.copy(start).x == 1)");
    CHECK_THAT(failure_in(python, "csp.spawn(id, host.Entity())"), StartsWith("NotShareableError"));
}

TEST_CASE("a lent span is the host's memory, and no way to it outlasts the call") {
    const Interpreter python = Runtime().create();
    python.exec(R"(
import csp, pickle, re, struct
def scribble(view):
    global ways, copies
    view[1] = len(view)
    raw = view.cast("B")
    ways = [view, view[1:], raw, memoryview(view), view.toreadonly()]
    copies = iter(view), struct.iter_unpack("f", view), re.finditer(b".", raw, re.S), pickle.PickleBuffer(view)
    assert view.format == "f" and view.obj is None)");
    {
        std::vector<float> heights{1, 0, 0};
        python.call<void>("scribble", std::span(heights));
        CHECK(heights[1] == 3);
        CHECK_THAT(failure_of([&] { python.call("scribble", std::span<const float>(heights)); }),
                   Contains("read-only"));
        CHECK_THAT(failure_of([&] { python.call("csp.spawn", python.get<Object>("len"), std::span(heights)); }),
                   StartsWith("NotShareableError"));
        CHECK(python.call<skerry::Bytes>("bytes", std::span<float>()).data.empty());
        std::ranges::fill(heights, -1);
    }
    python.exec(R"(
for way in ways:
    for use in len, bytes, memoryview, list, lambda view: view[0], lambda view: view[:1]:
        try: use(way)
        except ValueError: continue
        raise AssertionError((way, use))
assert list(copies[1]) == [(1,), (3,), (0,)] and len(list(copies[2])) == 12 and bytes(copies[3])[8:] == bytes(4))");
    CHECK_THAT(failure_in(python, "next(copies[0])"), StartsWith("ValueError"));
}

TEST_CASE("a loan ends only when no other task is inside it") {
    const Channel<int> started(1);
    std::atomic<bool> has_finished = false;
    Module host = world_module();
    const auto work = [&](std::span<int> numbers) {
        started.send(0);
        std::this_thread::sleep_for(5ms);
        numbers[0] = 1;
        has_finished = true;
    };
    host.def("work", work, skerry::release_gil);
    const Interpreter python = importing(host);
    python.set("started", started);
    python.exec(R"(
import csp
def leave_working(view):
    csp.go(host.work, view)
    started.recv()
def leave_waiting(entity):
    global task
    task = csp.go(entity.during, lambda: (started.send(0), csp.Channel().recv()))
    started.recv())");
    std::array numbers{0};
    python.call<void>("leave_working", std::span(numbers));
    CHECK(has_finished);
    Entity entity;
    python.call<void>("leave_waiting", std::ref(entity));
    CHECK_THAT(failure_in(python, "task.join()"), Contains("was cancelled"));
}
