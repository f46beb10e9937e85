#include "tests/simulation/owners/database.hpp"

#include <algorithm>

namespace perdure {
namespace {

using namespace std::chrono_literals;

Error lease_over() { return {errors::kStore, "this process has lost its lease"}; }

}  // namespace

MemberId SimulatedDatabase::join() {
  const MemberId id = ++last_member_;
  seats[id] = {{id, MemberKind::kDaemon, fmt::format("member {}", id)}, clock.now() + kSimulatedLease};
  send(kNoMember, {topics::kMembers});
  return id;
}

void SimulatedDatabase::remove(MemberId id) {
  seats.erase(id);
  std::erase_if(holds, [&](const auto& hold) {
    return hold.second.member == id && !hold.first.starts_with(kRunLockPrefix);
  });
  for (auto& [name, hold] : holds) {
    if (hold.member == id) hold = {kNoMember, hold.turn};
  }
  std::erase_if(slots, [&](const auto& slot) { return slot.first.second == id; });
  std::erase_if(watches, [&](const auto& watch) { return watch.first == id; });
  send(kNoMember, {topics::kMembers});
}

void SimulatedDatabase::remove_expired() {
  for (auto seat = seats.begin(); seat != seats.end();) {
    if (const MemberId id = (seat++)->first; !is_member(id)) {
      remove(id);
      send(kNoMember, {topics::kGap});
    }
  }
}

// Late, but in order.
void SimulatedDatabase::send(MemberId to, const Notice& notice) {
  last_delivery_ = std::max(last_delivery_, clock.now() + dice.up_to(5ms));
  clock.at(last_delivery_, [this, to, notice] {
    for (const auto& [id, seat] : seats) {
      if ((to == kNoMember || to == id) && seat.listener && !seat.is_deaf) seat.listener(notice);
    }
  });
}

void SimulatedDatabase::change(MemberId by, const SetLock& hold) {
  if (hold.change == SetLock::Change::kTake)
    PERDURE_CHECK(holds.try_emplace(hold.name, Held{by, hold.turn}).second);
  const auto held = holds.find(hold.name);
  if (hold.change == SetLock::Change::kTake || held == holds.end() || held->second.member != by ||
      held->second.turn != hold.turn)
    return;
  if (hold.change == SetLock::Change::kDrop || !hold.name.starts_with(kRunLockPrefix)) {
    holds.erase(held);
    return;
  }
  held->second.member = kNoMember;
  if (hold.change == SetLock::Change::kOffer) held->second.offer = hold.offer;
  chronicle.count("a run on offer");
  send(kNoMember, {topics::kWork});
}

Result<std::vector<WriteOutcome>> SimulatedDatabase::commit(MemberId by, const std::vector<Write>& writes) {
  if (!is_member(by)) return lease_over();
  for (const Write& write : writes) {
    if (std::holds_alternative<PostMessage>(write)) chronicle.count("a request in a mailbox");
    const auto* own = std::get_if<ClusterWrite>(&write);
    if (const auto* hold = std::get_if<SetLock>(own)) change(by, *hold);
    if (const auto* announce = std::get_if<Announce>(own)) send(announce->to, announce->notice);
  }
  auto outcomes = store->commit(writes);
  if (on_commit) on_commit(writes);
  return outcomes;
}

SimulatedMember::SimulatedMember(SimulatedDatabase& database, FakeLoop& own_loop, Duration longest_commit)
    : database_(database),
      loop_(own_loop),
      longest_commit_(longest_commit),
      id_(database.join()),
      own_deadline_(database.clock.now() + (kSimulatedLease * 4 / 5)) {}

void SimulatedMember::check_is_aside() const {
  if (is_on_loop)
    database_.chronicle.violate(Guarantee::kEnding, "the loop of member {} waited for the store", id_);
}

void SimulatedMember::renew() {
  if (!has_lease() || !database_.is_member(id_)) return;
  database_.seats.at(id_).expires_at = database_.clock.now() + kSimulatedLease;
  own_deadline_ = database_.clock.now() + (kSimulatedLease * 4 / 5);
  database_.remove_expired();
}

bool SimulatedMember::has_lease() const {
  return database_.sabotage == Sabotage::kHidesExpiry || database_.clock.now() < own_deadline_;
}

void SimulatedMember::listen(std::function<void(Notice)> listener) {
  if (database_.seats.contains(id_)) database_.seats.at(id_).listener = std::move(listener);
}

Result<std::vector<Member>> SimulatedMember::members() const {
  if (!has_lease()) return lease_over();
  check_is_aside();
  std::vector<Member> all;
  all.reserve(database_.seats.size());
  for (const auto& seat : database_.seats) all.push_back(seat.second.member);
  return all;
}

Result<MemberId> SimulatedMember::take(const std::string& name, std::uint64_t turn) {
  check_is_aside();
  if (!database_.is_member(id_)) return lease_over();
  SimulatedDatabase::Held& held = database_.holds[name];
  const bool is_stolen = database_.sabotage == Sabotage::kSharesHolds && name.starts_with("key/");
  if (held.member == kNoMember || held.member == id_ || is_stolen) held = {id_, turn, held.offer};
  if (held.member != id_ && name.starts_with("key/"))
    database_.chronicle.count("a key that another member held");
  return held.member;
}

Result<MemberId> SimulatedMember::holder(const std::string& name) const {
  check_is_aside();
  const auto held = database_.holds.find(name);
  return held == database_.holds.end() ? kNoMember : held->second.member;
}

Result<std::vector<RunOffer>> SimulatedMember::offers(const std::vector<std::string>& except_lanes,
                                                      std::size_t limit) const {
  check_is_aside();
  std::multimap<Timestamp, RunOffer> by_age;
  for (const auto& [name, held] : database_.holds) {
    if (held.member == kNoMember && std::ranges::count(except_lanes, held.offer.lane) == 0)
      by_age.emplace(held.offer.age, RunOffer{name.substr(kRunLockPrefix.size()), held.offer.lane});
  }
  std::vector<RunOffer> oldest;
  for (auto next = by_age.begin(); next != by_age.end() && oldest.size() < limit; ++next)
    oldest.push_back(next->second);
  return oldest;
}

Result<bool> SimulatedMember::share(const SlotShare& share) {
  check_is_aside();
  if (!database_.is_member(id_)) return lease_over();
  std::uint64_t taken = share.used;
  bool others_request = false;
  for (const auto& [place, other] : database_.slots) {
    if (place.first != share.semaphore || place.second == id_) continue;
    const bool goes_first = share.request && other.request &&
                            std::tie(other.request->rank, other.request->age, place.second) <
                                std::tie(share.request->rank, share.request->age, id_);
    taken += other.used + (goes_first ? 1 : 0);
    others_request |= other.request.has_value();
  }
  const bool granted =
      share.request && (taken < share.request->size || database_.sabotage == Sabotage::kGrantsAllSlots);
  SlotShare& own = database_.slots[{share.semaphore, id_}];
  const SlotShare before =
      std::exchange(own, granted ? SlotShare{share.semaphore, share.used + 1, share.queued} : share);
  if (others_request && (before.used > own.used ||
                         (before.request && (!own.request || own.request->age != before.request->age))))
    database_.send(kNoMember, {topics::kSlots});
  return granted;
}

Result<std::map<std::string, SlotUse>> SimulatedMember::slot_use() const {
  check_is_aside();
  std::map<std::string, SlotUse> use;
  for (const auto& [place, share] : database_.slots) {
    use[place.first].used += share.used;
    use[place.first].queued += share.queued;
  }
  return use;
}

Result<void> SimulatedMember::watch(const std::string& subject, bool /*exact*/) {
  check_is_aside();
  if (!database_.is_member(id_)) return lease_over();
  database_.watches.emplace(id_, subject);
  return {};
}

Result<void> SimulatedMember::unwatch(const std::string& subject) {
  check_is_aside();
  database_.watches.erase({id_, subject});
  return {};
}

std::vector<Watch> SimulatedMember::watches() const {
  std::vector<Watch> others;
  for (const auto& [member, subject] : database_.watches) {
    if (member != id_) others.push_back({member, subject});
  }
  return others;
}

void SimulatedMember::submit(Write write, std::function<void(Result<WriteOutcome>)> done) {
  gathering_.push_back(std::move(write));
  wait([done = std::move(done), index = gathering_.size() - 1](const Outcomes& outcomes) {
    done(outcomes ? Result<WriteOutcome>((*outcomes)[index]) : outcomes.error());
  });
}

void SimulatedMember::barrier(std::function<void(Result<void>)> done) {
  wait([done = std::move(done)](const Outcomes& outcomes) {
    done(outcomes ? Result<void>() : outcomes.error());
  });
}

void SimulatedMember::wait(std::function<void(const Outcomes&)> done) {
  waiters_.push_back(std::move(done));
  if (!std::exchange(is_busy_, true)) loop_.post([this] { send_batch(); });
}

void SimulatedMember::send_batch() {
  auto report = [this, waiters = std::exchange(waiters_, {})](const Outcomes& outcomes) {
    for (const auto& done : waiters) done(outcomes);
    is_busy_ = !waiters_.empty();
    if (is_busy_) loop_.post([this] { send_batch(); });
  };
  if (gathering_.empty()) {
    report(std::vector<WriteOutcome>());
    return;
  }
  // What the waiters own must go with the process, and not with the commit.
  const auto kept = std::make_shared<decltype(report)>(std::move(report));
  const EventLoop::TimerId keeper = loop_.at(Timestamp::max(), [kept] {});
  SimulatedDatabase& database = database_;
  database.clock.at(database.clock.now() + database.dice.up_to(longest_commit_),
                    [this, &database, id = id_, keeper, writes = std::exchange(gathering_, {}),
                     waiting = std::weak_ptr(kept)] {
                      const Outcomes outcomes = database.commit(id, writes);
                      if (waiting.expired()) return;
                      loop_.post([still = waiting.lock(), outcomes] { (*still)(outcomes); });
                      loop_.cancel(keeper);
                    });
}

}  // namespace perdure
