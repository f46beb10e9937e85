// The functions of include/perdure/run.hpp. Here the engine's errors become the library's, and exceptions
// end.

#include <thread>

#include "journal/memory/memory_store.hpp"
#include "perdure/run.hpp"
#include "scheduler/library/caught.hpp"
#include "scheduler/library/driving.hpp"
#include "scheduler/library/state_json.hpp"

namespace perdure {

struct v1::Store::Impl {
  std::unique_ptr<EmbeddedHost> host;

  static EmbeddedHost& host_of(const v1::Store& store) { return *store.impl_->host; }
  static perdure::Result<v1::Store> around(perdure::Result<std::unique_ptr<EmbeddedHost>> opened) {
    PERDURE_TRY(opened);
    return v1::Store(std::make_shared<Impl>(Impl{*std::move(opened)}));
  }
};

struct v1::State::Impl {
  static v1::State of(std::string json) { return v1::State(std::move(json)); }
};

namespace {

template <class T>
v1::Result<T> at_the_edge(const std::function<Result<T>()>& work) {
  std::optional<Result<T>> made;
  const auto returned = caught([&] { return made.emplace(work()), true; });
  if (!returned)
    return v1::Error{returned.error().type, "the library could not go on, since " + returned.error().message};
  if (!*made) return v1::Error{made->error().type, made->error().message};
  return *std::move(*made);
}

// A command that only looks at the store holds it for a moment.
Result<std::unique_ptr<EmbeddedHost>> open_patiently(const std::string& folder,
                                                     std::chrono::milliseconds patience) {
  constexpr std::chrono::milliseconds kPause(10);
  if (folder.empty()) return Error{errors::kUsage, "Store::open needs the name of a folder"};
  const auto start = std::chrono::steady_clock::now();
  for (;;) {
    const std::size_t end = is_postgres_url(folder) ? folder.size() : folder.find_last_not_of('/') + 1;
    auto opened = EmbeddedHost::open(folder.substr(0, std::max<std::size_t>(end, 1)), nullptr);
    const auto waited =
        std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
    if (opened || opened.error().type != errors::kStoreBusy || waited >= patience) return opened;
    std::this_thread::sleep_for(kPause);
  }
}

Result<v1::RunResult> without_state(Result<SettledRun> settled) {
  PERDURE_TRY(settled);
  return std::move(settled->result);
}

Result<v1::RunResult> with_state(Result<SettledRun> settled) {
  PERDURE_TRY(settled);
  settled->result.state = v1::State::Impl::of(encode_state(settled->history));
  return std::move(settled->result);
}

Result<SettledRun> resume_undecided(EmbeddedHost& host, const v1::Agent& agent, const std::string& run_id) {
  return resume_agent(host, agent, run_id, std::nullopt);
}

Result<v1::RunResult> go_on_from(const v1::State& state, const v1::Agent& agent,
                                 decltype(retry_agent)& go_on) {
  PERDURE_ASSIGN(const RunHistory history, decode_state(state.to_json()));
  PERDURE_ASSIGN(auto store, store_holding(history));
  PERDURE_ASSIGN(const auto host, EmbeddedHost::open({}, std::move(store)));
  return with_state(go_on(*host, agent, history.run->id));
}

}  // namespace

v1::Result<v1::Store> v1::Store::open(const std::string& folder, std::chrono::milliseconds patience) {
  return at_the_edge<Store>([&] { return Impl::around(open_patiently(folder, patience)); });
}

v1::Result<v1::Store> v1::Store::in_memory() {
  return at_the_edge<Store>([] { return Impl::around(EmbeddedHost::open({}, make_memory_store())); });
}

v1::Result<v1::State> v1::State::from_json(const std::string& json) {
  return at_the_edge<State>([&]() -> perdure::Result<State> {
    PERDURE_ASSIGN(const RunHistory history, decode_state(json));
    return State(encode_state(history));
  });
}

v1::Result<v1::RunResult> v1::run(const Agent& agent, const Input& input, const Store& store,
                                  const std::string& run_id) {
  return at_the_edge<RunResult>(
      [&] { return without_state(start_agent(Store::Impl::host_of(store), agent, input.items, run_id)); });
}

v1::Result<v1::RunResult> v1::resume(const std::string& run_id, const Store& store, const Agent& agent,
                                     const std::optional<Decision>& decision) {
  return at_the_edge<RunResult>(
      [&] { return without_state(resume_agent(Store::Impl::host_of(store), agent, run_id, decision)); });
}

v1::Result<v1::RunResult> v1::retry(const std::string& run_id, const Store& store, const Agent& agent) {
  return at_the_edge<RunResult>(
      [&] { return without_state(retry_agent(Store::Impl::host_of(store), agent, run_id)); });
}

v1::Result<v1::RunResult> v1::undo(const std::string& run_id, const Store& store, const Agent& agent) {
  return at_the_edge<RunResult>(
      [&] { return without_state(undo_agent(Store::Impl::host_of(store), agent, run_id)); });
}

v1::Result<v1::RunResult> v1::inspect(const std::string& run_id, const Store& store) {
  return at_the_edge<RunResult>([&]() -> perdure::Result<RunResult> {
    PERDURE_ASSIGN(const RunHistory history, read_history(Store::Impl::host_of(store).store(), run_id));
    return result_of_run(history);
  });
}

v1::Result<v1::RunResult> v1::run(const Agent& agent, const Input& input) {
  return at_the_edge<RunResult>([&]() -> perdure::Result<RunResult> {
    PERDURE_ASSIGN(const auto host, EmbeddedHost::open({}, make_memory_store()));
    return with_state(start_agent(*host, agent, input.items, {}));
  });
}

v1::Result<v1::RunResult> v1::run(const Agent& agent, const State& state) {
  return at_the_edge<RunResult>([&] { return go_on_from(state, agent, resume_undecided); });
}

v1::Result<v1::RunResult> v1::retry(const Agent& agent, const State& state) {
  return at_the_edge<RunResult>([&] { return go_on_from(state, agent, retry_agent); });
}

v1::Result<v1::RunResult> v1::undo(const Agent& agent, const State& state) {
  return at_the_edge<RunResult>([&] { return go_on_from(state, agent, undo_agent); });
}

v1::Result<v1::RunResult> v1::inspect(const State& state) {
  return at_the_edge<RunResult>([&]() -> perdure::Result<RunResult> {
    PERDURE_ASSIGN(const RunHistory history, decode_state(state.to_json()));
    PERDURE_ASSIGN(RunResult result, result_of_run(history));
    result.state = state;
    return result;
  });
}

v1::Result<v1::State> v1::decide(const State& state, const Decision& decision) {
  return at_the_edge<State>([&]() -> perdure::Result<State> {
    PERDURE_ASSIGN(std::string json, state_after(state.to_json(), decision));
    return State::Impl::of(std::move(json));
  });
}

}  // namespace perdure
