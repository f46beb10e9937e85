#include "scheduler/runtime/cluster_slots.hpp"

#include <algorithm>
#include <set>

#include "scheduler/runtime/run_summary.hpp"

namespace perdure {
namespace {

// The DAG's runs that have a place under its max_active_runs and no slot of it, since they are changing
// hands. They are running, or they sleep or wait for a child.
Result<std::set<std::string>> runs_between_owners(const Store& store, const std::string& dag) {
  PERDURE_ASSIGN(const auto placed, store.metadata_under(kPlacedPrefix));
  PERDURE_ASSIGN(const auto running, store.list({.dag = dag, .states = {RunState::kRunning}}));
  PERDURE_ASSIGN(auto use, store.membership()->slot_use());
  const auto lacks_slot = [&](const std::string& id) {
    return use[Dispatcher::semaphore_of_run(id)].used == 0;
  };
  std::set<std::string> between;
  for (const RunSummary& run : running) {
    if (lacks_slot(run.id) && is_for_daemons(run) && has_place(run)) between.insert(run.id);
  }
  for (const auto& row : placed) {
    const std::string id = row.first.substr(kPlacedPrefix.size());
    if (!lacks_slot(id)) continue;
    PERDURE_ASSIGN(const std::optional<StoredRun> run, store.find(id));
    if (run && run->summary.dag == dag && is_for_daemons(run->summary) && has_place(run->summary))
      between.insert(id);
  }
  return between;
}

// Asks for a slot that none of those runs needs. An owner may go between the count and the request, which
// then gets its slot. So a grant holds only once a second count has found no other run, and else is asked for
// again.
Result<bool> share_after_runs_of(const Store& store, const std::string& dag, SlotShare share) {
  const std::uint64_t size = share.request->size;
  PERDURE_ASSIGN(std::set<std::string> first, runs_between_owners(store, dag));
  while (true) {
    share.request->size = size - std::min<std::uint64_t>(size, first.size());
    PERDURE_ASSIGN(const bool is_granted, store.membership()->share(share));
    if (!is_granted) return false;
    PERDURE_ASSIGN(std::set<std::string> second, runs_between_owners(store, dag));
    if (std::ranges::includes(first, second)) return true;
    first = std::move(second);
  }
}

}  // namespace

ClusterSlots::ClusterSlots(const Store& store, EventLoop& loop, Commits& commits, SideWork& side,
                           Coordinator& coordinator, Dispatcher& dispatcher, std::function<void()> on_news)
    : store_(store),
      loop_(loop),
      commits_(commits),
      side_(side),
      coordinator_(coordinator),
      dispatcher_(dispatcher),
      on_news_(std::move(on_news)),
      next_try_(loop) {
  coordinator.on({topics::kSlots, topics::kMembers, topics::kGap},
                 [this](const std::string&) { try_soon(); });
  coordinator.on({topics::kHeartbeat}, [this](const std::string&) {
    count_queues();
    try_again();
  });
  dispatcher.share_with(*this);
}

bool ClusterSlots::take(const std::string& semaphore, const Request& request) {
  Semaphore& own = semaphores_[semaphore];
  if (std::exchange(own.has_spare, false) && own.granted.size == request.size &&
      own.granted.after_runs_of == request.after_runs_of) {
    ++own.used;
    return true;
  }
  own.is_refused = false;
  if (own.is_asked) {
    own.has_news = true;
  } else {
    own.wanted = request;
    exchange_soon();
  }
  return false;
}

void ClusterSlots::put_back(const std::string& semaphore) {
  Semaphore& own = semaphores_[semaphore];
  --own.used;
  own.has_spare = own.keeps_spare = true;
}

void ClusterSlots::release(const std::string& semaphore) {
  --semaphores_[semaphore].used;
  ++semaphores_[semaphore].leaving;
  loop_.post([this, semaphore] {
    commits_.when_durable([this, semaphore] {
      Semaphore& own = semaphores_[semaphore];
      --own.leaving;
      if (own.is_refused) return try_soon();
      own.is_stale = own.has_news = true;
      exchange_soon();
    });
  });
}

bool ClusterSlots::is_closed(const std::string& semaphore) const {
  const auto own = semaphores_.find(semaphore);
  return own != semaphores_.end() && (own->second.is_refused || own->second.is_asked || own->second.wanted);
}

// Not at once: a try can free a slot in passing, and so cause another notification.
void ClusterSlots::try_soon() {
  if (!std::exchange(will_try_, true)) next_try_.start(std::chrono::milliseconds(1), [this] { try_again(); });
}

void ClusterSlots::try_again() {
  will_try_ = false;
  for (auto& [name, own] : semaphores_) {
    own.is_stale |= std::exchange(own.is_refused, false);
    own.has_news = true;
  }
  dispatcher_.ask_others_again();
  on_news_();
  exchange_soon();
}

void ClusterSlots::count_queues() {
  for (const auto& [name, use] : dispatcher_.pools()) {
    Semaphore& own = semaphores_[Dispatcher::semaphore_of_pool(name)];
    own.is_stale |= std::exchange(own.queued, use.queued) != use.queued;
  }
}

void ClusterSlots::exchange_soon() {
  if (!std::exchange(is_exchanging_, true)) loop_.post([this] { exchange(); });
}

// A process may use again a slot that it is releasing, since its own commits are made in order.
void ClusterSlots::exchange() {
  std::vector<Exchange> sent;
  for (auto& [name, own] : semaphores_) {
    if (!std::exchange(own.is_stale, false) && !own.wanted) continue;
    Exchange& next = sent.emplace_back(Exchange{
        {name, own.used + own.leaving + (own.has_spare ? 1 : 0), own.queued}, std::exchange(own.wanted, {})});
    own.is_asked = next.request.has_value();
    own.has_news = false;
    if (next.request)
      next.share.request = {next.request->size + own.leaving, next.request->rank, next.request->age};
  }
  std::erase_if(semaphores_, [](const auto& entry) {
    const Semaphore& own = entry.second;
    return own.used + own.leaving + own.queued == 0 && !own.has_spare && !own.is_asked && !own.is_refused;
  });
  is_exchanging_ = !sent.empty() && !commits_.has_failed();
  if (!is_exchanging_) return;
  // Without a daemon, nobody would take on a run that is between owners.
  const auto ask = [&store = store_, sent,
                    has_daemon = coordinator_.has_daemon()]() -> Result<std::vector<bool>> {
    std::vector<bool> granted;
    for (const auto& [share, request] : sent) {
      const bool leaves_room = request && has_daemon && !request->after_runs_of.empty();
      PERDURE_ASSIGN(const bool is_granted, leaves_room
                                                ? share_after_runs_of(store, request->after_runs_of, share)
                                                : store.membership()->share(share));
      granted.push_back(is_granted);
    }
    return granted;
  };
  side_.request(ask, [this, sent](const Result<std::vector<bool>>& granted) {
    if (!granted) commits_.fail(granted.error());
    if (!commits_.has_failed()) take_answers(sent, *granted);
  });
}

void ClusterSlots::take_answers(const std::vector<Exchange>& sent, const std::vector<bool>& granted) {
  for (std::size_t i = 0; i < sent.size(); ++i) {
    if (!sent[i].request) continue;
    Semaphore& own = semaphores_[sent[i].share.semaphore];
    own.is_asked = false;
    own.has_spare = granted[i];
    own.granted = *sent[i].request;
    own.is_refused = !granted[i] && !own.has_news;
    own.is_stale |= !granted[i] && own.has_news;
  }
  for (auto& [name, own] : semaphores_) own.keeps_spare = false;
  dispatcher_.ask_others_again();
  on_news_();
  for (auto& [name, own] : semaphores_) {
    if (!own.keeps_spare) own.is_stale |= std::exchange(own.has_spare, false);
  }
  exchange();
}

void ClusterSlots::add_up(const std::map<std::string, SlotUse>& all,
                          ByName<Dispatcher::PoolUse>& pools) const {
  const std::string prefix = Dispatcher::semaphore_of_pool("");
  for (const auto& [name, use] : all) {
    if (!name.starts_with(prefix)) continue;
    Dispatcher::PoolUse& pool =
        pools.try_emplace(name.substr(prefix.size()), Dispatcher::PoolUse{Dispatcher::kDefaultPoolSize})
            .first->second;
    const auto own = semaphores_.find(name);
    pool.running = use.used;
    pool.queued += use.queued - std::min(use.queued, own == semaphores_.end() ? 0 : own->second.queued);
  }
}

}  // namespace perdure
