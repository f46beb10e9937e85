#pragma once

// Several processes may share a PostgreSQL store, and must then agree on who owns a run, a key or the
// schedules. A data folder has one process, which owns everything. The rest of the scheduler is written once,
// against this interface, and never waits for it: an answer that needs the database comes back as a later job
// of the loop. If the database fails, the process's commits fail too, and no answer comes.

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/dag/definition.hpp"
#include "journal/store.hpp"
#include "operators/side_work.hpp"
#include "scheduler/coordination/commits.hpp"

namespace perdure {

// Keeps other processes from a name. Within a process it is shared. It is released by the commit that follows
// its destruction, and so after all that was decided under it.
class Lock {
 public:
  virtual ~Lock() = default;

  // A run's lock stays on offer to the daemons as it was, unless one of these says otherwise.
  virtual void drop_on_release() {}
  virtual void offer_on_release(const Offer& /*offer*/) {}
  // For one who has only read the run's row. Whoever has had the run under this lock knows better.
  virtual void drop_unless_offered() {}
};
using LockPtr = std::shared_ptr<Lock>;

// While it lasts, the other processes find its subject among their watchers.
class Subscription {
 public:
  virtual ~Subscription() = default;
};

namespace topics {
// Comes every second from this process itself, so that a notification that was missed only delays things.
inline constexpr const char* kHeartbeat = "heartbeat";
}  // namespace topics

class Coordinator {
 public:
  using Handler = std::function<void(const std::string& text)>;

  virtual ~Coordinator() = default;

  virtual bool is_shared() const = 0;
  virtual MemberId self() const = 0;
  // As the notifications so far have left them. None in a data folder.
  virtual const std::vector<Member>& members() const = 0;
  bool has_daemon() const { return std::ranges::count(members(), MemberKind::kDaemon, &Member::kind) > 0; }
  // Null if it has gone.
  const Member* find(MemberId id) const {
    const auto found = std::ranges::find(members(), id, &Member::id);
    return found == members().end() ? nullptr : &*found;
  }
  // Fails the process's commits unless its lease still lasts.
  virtual bool check_lease() = 0;

  // What the handler uses must last for as long as the loop runs.
  virtual void on(std::initializer_list<std::string_view> some_topics, const Handler& handler) = 0;
  // To one member, or with kNoMember to all, with the commit of the present job.
  virtual void tell(MemberId to, std::string topic, std::string text) = 0;

  // `done` gets null if another process has the lock. It may run at once.
  virtual void lock(const std::string& name, std::function<void(LockPtr)> done) = 0;
  // For a name that no other process can know, or whose lock this one has.
  virtual LockPtr lock_at_once(const std::string& name) = 0;

  // When `done` runs, the subject is in the store. With `exact`, every commit that this process cannot read
  // by then finds it.
  virtual std::shared_ptr<Subscription> subscribe(const std::string& subject, bool exact,
                                                  std::function<void()> done) = 0;
  virtual const ByName<std::vector<MemberId>>& subscribers() = 0;
};

// The store, the loop and both others must outlive it. It reads the store once, so the loop must not be
// running.
std::unique_ptr<Coordinator> make_coordinator(const Store& store, EventLoop& loop, Commits& commits,
                                              SideWork& side);

// The process that has the lock, unless that is this one. It waits for the store, so it belongs beside the
// loop.
Result<std::optional<Member>> other_holder(const Store& store, const std::string& name);

}  // namespace perdure
