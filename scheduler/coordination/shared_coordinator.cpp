#include "scheduler/coordination/shared_coordinator.hpp"

#include <utility>

namespace perdure {
namespace {

constexpr Duration kHeartbeatInterval = std::chrono::seconds(1);

// So that the calls for one subject reach the store in order.
std::string order_of_subject(const std::string& subject) { return "subject/" + subject; }

}  // namespace

// A release that is still on its way names an earlier turn, and so leaves a new lock of that name alone.
class SharedCoordinator::StoredLock final : public Lock {
 public:
  StoredLock(Handle owner, std::string name, std::uint64_t turn)
      : owner_(std::move(owner)), release_{std::move(name), turn, SetLock::Change::kLeave} {}
  StoredLock(const StoredLock&) = delete;
  StoredLock& operator=(const StoredLock&) = delete;
  ~StoredLock() override {
    const auto owner = owner_.lock();
    if (!owner) return;
    (*owner)->locks_.erase(release_.name);
    (*owner)->commits_.write(std::move(release_));
  }

  void drop_on_release() override { release_.change = SetLock::Change::kDrop; }
  void offer_on_release(const Offer& offer) override {
    release_.change = SetLock::Change::kOffer;
    release_.offer = offer;
  }
  void drop_unless_offered() override {
    if (release_.change != SetLock::Change::kOffer) drop_on_release();
  }

 private:
  Handle owner_;
  SetLock release_;
};

class SharedCoordinator::StoredSubscription final : public Subscription {
 public:
  StoredSubscription(Handle owner, std::string subject)
      : owner_(std::move(owner)), subject_(std::move(subject)) {}
  StoredSubscription(const StoredSubscription&) = delete;
  StoredSubscription& operator=(const StoredSubscription&) = delete;
  ~StoredSubscription() override {
    const auto owner = owner_.lock();
    if (!owner) return;
    (*owner)->subscriptions_.erase(subject_);
    // If this fails, it goes with the lease.
    (*owner)->side_.request(
        [&membership = (*owner)->membership_, subject = subject_] { return membership.unwatch(subject); },
        [](const Result<void>& /*removed*/) {}, order_of_subject(subject_));
  }

 private:
  Handle owner_;
  std::string subject_;
};

SharedCoordinator::SharedCoordinator(Membership& membership, EventLoop& loop, Commits& commits,
                                     SideWork& side)
    : membership_(membership), loop_(loop), commits_(commits), side_(side), heartbeat_(loop) {
  membership_.listen([&loop, alive = Handle(alive_)](Notice notice) {
    loop.post([alive, notice = std::move(notice)] {
      if (const auto self = alive.lock()) (*self)->hear(notice);
    });
  });
  // After an error the first heartbeat finds the lease gone.
  if (auto members = membership_.members()) members_ = *std::move(members);
  heartbeat_.start(kHeartbeatInterval, [this] { beat(); });
}

SharedCoordinator::~SharedCoordinator() { membership_.listen(nullptr); }

bool SharedCoordinator::check_lease() {
  if (membership_.has_lease()) return true;
  const auto refused = membership_.members();  // Without a lease it fails at once, and says why.
  commits_.fail(refused ? Error{errors::kStore, "this process has lost its lease"} : refused.error());
  return false;
}

void SharedCoordinator::on(std::initializer_list<std::string_view> some_topics, const Handler& handler) {
  for (const std::string_view topic : some_topics) handlers_.emplace(topic, handler);
}

void SharedCoordinator::tell(MemberId to, std::string topic, std::string text) {
  commits_.write(Announce{to, {std::move(topic), std::move(text)}});
}

void SharedCoordinator::hear(Notice notice) {
  if (notice.topic == topics::kLost) commits_.fail({errors::kStore, notice.text});
  notices_.push_back(std::move(notice));
  if (notices_.size() == 1) hand_on_notices();
}

// A handler must find the members as they were at its notification, or later.
void SharedCoordinator::hand_on_notices() {
  for (; !notices_.empty() && check_lease(); notices_.pop_front()) {
    if (const std::string& topic = notices_.front().topic;
        topic != topics::kMembers && topic != topics::kGap) {
      tell_handlers(notices_.front());
      continue;
    }
    return side_.request([&membership = membership_] { return membership.members(); },
                         [this](Result<std::vector<Member>> members) {
                           if (!members) return commits_.fail(members.error());
                           members_ = *std::move(members);
                           if (check_lease()) tell_handlers(notices_.front());
                           notices_.pop_front();
                           hand_on_notices();
                         });
  }
}

void SharedCoordinator::tell_handlers(const Notice& notice) {
  const auto [first, last] = handlers_.equal_range(notice.topic);
  for (auto handler = first; handler != last && !commits_.has_failed(); ++handler)
    handler->second(notice.text);
}

void SharedCoordinator::beat() {
  if (check_lease()) tell_handlers({topics::kHeartbeat});
  if (!commits_.has_failed()) heartbeat_.start(kHeartbeatInterval, [this] { beat(); });
}

LockPtr SharedCoordinator::held(std::string_view name) const {
  const auto found = locks_.find(name);
  return found == locks_.end() ? nullptr : found->second.lock();
}

LockPtr SharedCoordinator::keep(const std::string& name, std::uint64_t turn) {
  LockPtr kept = std::make_shared<StoredLock>(alive_, name, turn);
  locks_[name] = kept;
  return kept;
}

void SharedCoordinator::lock(const std::string& name, std::function<void(LockPtr)> done) {
  if (LockPtr own = held(name)) return done(std::move(own));
  auto& waiters = locking_[name];
  waiters.push_back(std::move(done));
  if (waiters.size() > 1) return;
  const std::uint64_t turn = ++turns_;
  side_.request([&membership = membership_, name, turn] { return membership.take(name, turn); },
                [this, name, turn](const Result<MemberId>& holder) {
                  if (!holder) commits_.fail(holder.error());
                  if (commits_.has_failed() || !check_lease()) return;
                  const LockPtr taken = *holder == self() ? keep(name, turn) : nullptr;
                  const auto waiting = locking_.extract(name);
                  for (const auto& waiter : waiting.mapped()) waiter(taken);
                });
}

LockPtr SharedCoordinator::lock_at_once(const std::string& name) {
  if (LockPtr own = held(name)) return own;
  commits_.write(SetLock{name, ++turns_, SetLock::Change::kTake});
  return keep(name, turns_);
}

std::shared_ptr<Subscription> SharedCoordinator::subscribe(const std::string& subject, bool exact,
                                                           std::function<void()> done) {
  std::shared_ptr<Subscription> subscription = subscriptions_[subject].lock();
  const bool is_new = !subscription;
  if (is_new) subscriptions_[subject] = subscription = std::make_shared<StoredSubscription>(alive_, subject);
  // A later subscriber only waits for the first one's call.
  side_.request([&membership = membership_, subject, exact,
                 is_new] { return is_new ? membership.watch(subject, exact) : Result<void>(); },
                [this, done = std::move(done)](const Result<void>& stored) {
                  if (!stored) commits_.fail(stored.error());
                  if (!commits_.has_failed()) done();
                },
                order_of_subject(subject));
  return subscription;
}

// Kept for one turn of the loop. The job that drops them comes before the news of any later commit.
const ByName<std::vector<MemberId>>& SharedCoordinator::subscribers() {
  if (subscribers_) return *subscribers_;
  loop_.post([alive = Handle(alive_)] {
    if (const auto self = alive.lock()) (*self)->subscribers_.reset();
  });
  subscribers_.emplace();
  for (const Watch& watch : membership_.watches()) (*subscribers_)[watch.subject].push_back(watch.member);
  return *subscribers_;
}

}  // namespace perdure
