#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/dag/definition.hpp"
#include "journal/membership.hpp"
#include "operators/scoped_timer.hpp"

namespace perdure {

class Runtime;

// A hold that this process has. When the last owner lets go, `ending` is committed, after all that was
// decided under it.
struct ClusterHold {
  SetHold ending;
};
using HoldPtr = std::shared_ptr<ClusterHold>;

namespace topics {
// Comes every second from this process itself, so that a notice that was missed only delays things.
inline constexpr const char* kBeat = "beat";
}  // namespace topics

// The other processes of a shared store, as the loop sees them. An error of the store stops the runtime, and
// the method then answers as if it had got nothing.
class Peers {
 public:
  using Handler = std::function<void(const std::string& text)>;

  Peers(Runtime& runtime, Membership& membership);
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;
  ~Peers();

  MemberId self() const { return membership_.id(); }
  Membership& membership() { return membership_; }
  // As the notices so far have left them.
  const std::vector<Member>& members() const { return members_; }
  bool has_daemon() const;
  // Asks the store about one that it does not know.
  const Member* find(MemberId id);
  // Stops the runtime unless the lease still lasts.
  bool check_lease();

  // What the handler uses must last for as long as the loop runs.
  void on(std::initializer_list<std::string_view> some_topics, const Handler& handler);
  // With the commit of the present job.
  void tell(MemberId to, std::string topic, std::string text);

  // Null if another process has it.
  HoldPtr take(const std::string& name);
  // For a name that nobody else can know. It costs no commit of its own.
  HoldPtr take_new(const std::string& name);
  // Null unless this process has it.
  HoldPtr held(std::string_view name) const;
  // kNoMember if that is nobody, or this process.
  MemberId other_holder(const std::string& name);

  // The other processes find the subject among their watchers() for as long as the result is kept.
  std::shared_ptr<void> watch(const std::string& subject, bool exact);
  const ByName<std::vector<MemberId>>& watchers();

 private:
  template <class T>
  T or_stop(Result<T> result);
  HoldPtr keep(const std::string& name);
  void hear(const Notice& notice);
  void beat();

  Runtime& runtime_;
  Membership& membership_;
  std::vector<Member> members_;
  std::multimap<std::string, Handler, std::less<>> handlers_;
  ByName<std::weak_ptr<ClusterHold>> holds_;
  std::uint64_t turns_ = 0;
  ByName<std::weak_ptr<void>> watches_;
  std::optional<ByName<std::vector<MemberId>>> watchers_;
  ScopedTimer next_beat_;
  std::shared_ptr<Peers*> alive_ = std::make_shared<Peers*>(this);
};

}  // namespace perdure
