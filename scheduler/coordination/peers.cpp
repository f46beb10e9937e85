#include "scheduler/coordination/peers.hpp"

#include <algorithm>

#include "scheduler/runtime/runtime.hpp"

namespace perdure {

template <class T>
T Peers::or_stop(Result<T> result) {
  if (!result) runtime_.fail(result.error());
  if constexpr (!std::is_void_v<T>) return result ? *std::move(result) : T();
}

Peers::Peers(Runtime& runtime, Membership& membership)
    : runtime_(runtime), membership_(membership), next_beat_(runtime.loop()) {
  membership_.listen([&loop = runtime.loop(), alive = std::weak_ptr(alive_)](Notice notice) {
    loop.post([alive, notice = std::move(notice)] {
      if (const auto peers = alive.lock()) (*peers)->hear(notice);
    });
  });
  // After an error the first beat finds the lease gone.
  if (auto members = membership_.members()) members_ = *std::move(members);
  next_beat_.start(std::chrono::seconds(1), [this] { beat(); });
}

Peers::~Peers() { membership_.listen(nullptr); }

bool Peers::has_daemon() const {
  return std::ranges::count(members_, MemberKind::kDaemon, &Member::kind) > 0;
}

const Member* Peers::find(MemberId id) {
  if (std::ranges::count(members_, id, &Member::id) == 0) members_ = or_stop(membership_.members());
  const auto found = std::ranges::find(members_, id, &Member::id);
  return found == members_.end() ? nullptr : &*found;
}

bool Peers::check_lease() {
  if (membership_.has_lease()) return true;
  const auto refused = membership_.members();  // Its error says why.
  runtime_.fail(refused ? Error{errors::kStore, "this process has lost its lease"} : refused.error());
  return false;
}

void Peers::on(std::initializer_list<std::string_view> some_topics, const Handler& handler) {
  for (const std::string_view topic : some_topics) handlers_.emplace(topic, handler);
}

void Peers::tell(MemberId to, std::string topic, std::string text) {
  runtime_.write(Announce{to, {std::move(topic), std::move(text)}});
}

void Peers::hear(const Notice& notice) {
  if (notice.topic == topics::kLost) runtime_.fail({errors::kStore, notice.text});
  if (!check_lease()) return;
  if (notice.topic == topics::kMembers || notice.topic == topics::kGap)
    members_ = or_stop(membership_.members());
  const auto [first, last] = handlers_.equal_range(notice.topic);
  for (auto handler = first; handler != last && !runtime_.has_failed(); ++handler)
    handler->second(notice.text);
}

void Peers::beat() {
  hear({topics::kBeat});
  if (!runtime_.has_failed()) next_beat_.start(std::chrono::seconds(1), [this] { beat(); });
}

HoldPtr Peers::held(std::string_view name) const {
  const auto found = holds_.find(name);
  return found == holds_.end() ? nullptr : found->second.lock();
}

// An ending that is still on its way names an earlier turn, and so leaves a new hold of that name alone.
HoldPtr Peers::keep(const std::string& name) {
  const auto let_go = [alive = std::weak_ptr(alive_)](ClusterHold* last) {
    const std::unique_ptr<ClusterHold> hold(last);
    const auto peers = alive.lock();
    if (!peers) return;
    (*peers)->holds_.erase(hold->ending.name);
    (*peers)->runtime_.write(std::move(hold->ending));
  };
  HoldPtr hold(new ClusterHold{{name, turns_, SetHold::Change::kLeave}}, let_go);
  holds_[name] = hold;
  return hold;
}

HoldPtr Peers::take(const std::string& name) {
  if (HoldPtr hold = held(name)) return hold;
  return or_stop(membership_.take(name, ++turns_)) == self() ? keep(name) : nullptr;
}

HoldPtr Peers::take_new(const std::string& name) {
  if (HoldPtr hold = held(name)) return hold;
  runtime_.write(SetHold{name, ++turns_, SetHold::Change::kTake});
  return keep(name);
}

MemberId Peers::other_holder(const std::string& name) {
  const MemberId holder = held(name) ? self() : or_stop(membership_.holder(name));
  return holder == self() ? kNoMember : holder;
}

std::shared_ptr<void> Peers::watch(const std::string& subject, bool exact) {
  if (auto known = watches_[subject].lock()) return known;
  or_stop(membership_.watch(subject, exact));
  std::shared_ptr<void> watch(this, [subject, alive = std::weak_ptr(alive_)](Peers* peers) {
    if (alive.expired()) return;
    peers->watches_.erase(subject);
    // If this fails, the watch goes with the lease.
    if (!peers->runtime_.has_failed()) static_cast<void>(peers->membership_.unwatch(subject));
  });
  watches_[subject] = watch;
  return watch;
}

// Kept for one turn of the loop. The job that drops them comes before the news of any later commit.
const ByName<std::vector<MemberId>>& Peers::watchers() {
  if (watchers_) return *watchers_;
  runtime_.loop().post([alive = std::weak_ptr(alive_)] {
    if (const auto peers = alive.lock()) (*peers)->watchers_.reset();
  });
  watchers_.emplace();
  for (const Watch& watch : membership_.watches()) (*watchers_)[watch.subject].push_back(watch.member);
  return *watchers_;
}

}  // namespace perdure
