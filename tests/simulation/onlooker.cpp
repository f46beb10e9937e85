#include "tests/simulation/onlooker.hpp"

#include "engine/base/text.hpp"
#include "engine/replay/protocol.hpp"
#include "tests/simulation/evidence.hpp"
#include "tests/stories/fake_world.hpp"

namespace perdure {
namespace {

class ListeningClient final : public Responder,
                              public EventStream,
                              public std::enable_shared_from_this<ListeningClient> {
 public:
  explicit ListeningClient(ApiListener listener) : listener_(std::move(listener)) {}

  void send(ApiResponse response) override {
    listener_.on_reply(response.status, *parse_json(response.body));
  }
  std::shared_ptr<EventStream> open_stream(std::function<void()> /*on_closed*/) override {
    return shared_from_this();
  }
  void send(std::string_view /*type*/, std::string_view json) override {
    listener_.on_event(*parse_json(json));
  }
  void close() override {}
  bool is_open() const override { return true; }

 private:
  ApiListener listener_;
};

}  // namespace

void send_to_api(Router& router, std::string method, std::string_view path, std::string body,
                 ApiListener listener, std::string user) {
  router.handle({.method = std::move(method),
                 .path = split(std::string("api/v1/").append(path), '/'),
                 .body = std::move(body),
                 .local_user = std::move(user)},
                std::make_shared<ListeningClient>(std::move(listener)));
}

struct Onlooker::Process {
  explicit Process(Store& store) : committer(loop, store), runtime(loop, store, committer, operators, {}) {}

  FakeLoop loop{Timestamp()};
  FakeCommitter committer;
  World world;
  FakeOperators operators{loop, world};
  Runtime runtime;
  Service service{runtime};
  Router router{service};
};

Onlooker::Onlooker(Chronicle& chronicle) : chronicle_(chronicle) {}
Onlooker::~Onlooker() = default;

void Onlooker::watch(Store& store) { process_ = std::make_unique<Process>(store); }
const Store& Onlooker::store() const { return process_->runtime.store(); }

Json Onlooker::get(std::string_view path) {
  Json reply;
  const auto keep = [&](int status, Json body) {
    if (status == 200) {
      reply = std::move(body);
    } else {
      chronicle_.violate(Guarantee::kAcknowledged, "{} cannot be read: {}", path, to_json(body));
    }
  };
  send_to_api(process_->router, "GET", path, "", {keep});
  process_->loop.run_for({});
  return reply;
}

Json Onlooker::journal(std::string_view task) {
  Json reply = get(fmt::format("runs/{}/tasks/{}/journal", run_of(task), id_of(task)));
  if (!reply.is_null()) return reply;
  return JsonObject{{"steps", JsonArray()}, {"supersessions", JsonArray()}, {"interrupts", JsonArray()}};
}

std::string Onlooker::idempotency_key_of(const Json& interrupt) {
  RunReader& reader = process_->runtime.reader();
  const auto run = reader.snapshot(json_text(interrupt, "run_id"));
  if (!run) return "";
  const auto task = (*run)->find_task(json_text(interrupt, "task"));
  const auto step = interrupt.at("step").to_number<StepNumber>();
  if (!task || !reader.load_steps(**run, **task) || step > (*task)->steps->steps().size()) return "";
  return idempotency_key(**run, **task, (*task)->steps->step(step));
}

}  // namespace perdure
