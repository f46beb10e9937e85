#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "operators/scoped_timer.hpp"
#include "scheduler/runtime/key_reader.hpp"

namespace perdure {

// The tasks that wait for a call with their key to end. To wake them all at its end would cost the square of
// their number, since the first may take the key again. So one is woken, and then twice as many each time,
// until one of them finds the key in use. The rest then wait with that one.
class KeyWaiters {
 public:
  // Wakes the task, and returns whether it now looks the key up.
  using Wake = std::function<bool(const TaskAddress&, const std::string& key)>;
  using Call = std::pair<TaskAddress, StepNumber>;

  KeyWaiters(EventLoop& loop, Wake wake) : wake_(std::move(wake)), next_look_(loop) {}

  // Without a call, it is another process's, whose end nobody tells of.
  void add(TaskAddress task, const std::string& key, const std::optional<Call>& busy);
  bool is_empty() const { return by_call_.empty(); }
  bool awaits(const Call& call) const { return by_call_.contains(call); }
  void on_call_ended(const Call& call);
  // That many tasks have learnt of the key.
  void on_looked_up(const std::string& key, std::size_t tasks) { wake_some(key, 2 * tasks); }

 private:
  using Queues = ByName<std::set<TaskAddress>>;  // By key.

  void release(Queues queues);
  void wake_some(const std::string& key, std::size_t count);

  Wake wake_;
  std::map<Call, Queues> by_call_;
  Queues of_others_;
  Queues released_;  // Their call has ended, and their turn has not come.
  ScopedTimer next_look_;
};

}  // namespace perdure
