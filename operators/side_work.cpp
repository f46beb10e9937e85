#include "operators/side_work.hpp"

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace perdure {
namespace {

class SideThreads final : public SideWork {
 public:
  SideThreads(EventLoop& loop, std::size_t most_threads) : loop_(loop), most_threads_(most_threads) {}
  SideThreads(const SideThreads&) = delete;
  SideThreads& operator=(const SideThreads&) = delete;
  ~SideThreads() override {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  void submit(std::string key, Work work) override {
    const std::scoped_lock lock(mutex_);
    if (!key.empty()) {
      const auto [queue, is_first] = behind_.try_emplace(key);
      if (!is_first) return queue->second.push_back(std::move(work));
    }
    ready_.emplace_back(std::move(key), std::move(work));
    if (ready_.size() > idle_threads_ && threads_.size() < most_threads_)
      threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
    wake_.notify_one();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    for (;;) {
      ++idle_threads_;
      wake_.wait(lock, stop, [this] { return !ready_.empty(); });
      --idle_threads_;
      if (stop.stop_requested()) return;
      std::string key = std::move(ready_.front().first);
      Work work = std::exchange(ready_.front().second, nullptr);
      ready_.pop_front();
      lock.unlock();
      EventLoop::Job next = work();
      loop_.post([spent = std::exchange(work, nullptr), next = std::exchange(next, nullptr)] { next(); });
      lock.lock();
      if (!key.empty()) let_next_go(std::move(key));
    }
  }

  void let_next_go(std::string key) {
    const auto queue = behind_.find(key);
    if (queue->second.empty()) {
      behind_.erase(queue);
      return;
    }
    ready_.emplace_back(std::move(key), std::exchange(queue->second.front(), nullptr));
    queue->second.pop_front();
  }

  EventLoop& loop_;
  const std::size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<std::pair<std::string, Work>> ready_;
  std::map<std::string, std::deque<Work>> behind_;  // Has each key whose work is ready or under way.
  std::size_t idle_threads_ = 0;
  std::vector<std::jthread> threads_;  // Last, so that they end first.
};

class SideJobs final : public SideWork {
 public:
  explicit SideJobs(EventLoop& loop) : loop_(loop) {}

  void submit(std::string /*key*/, Work work) override {
    loop_.post([&loop = loop_, work = std::move(work)]() mutable {
      EventLoop::Job next = work();
      loop.post([spent = std::move(work), next = std::move(next)] { next(); });
    });
  }

 private:
  EventLoop& loop_;
};

}  // namespace

std::unique_ptr<SideWork> make_side_threads(EventLoop& loop, std::size_t most_threads) {
  return std::make_unique<SideThreads>(loop, most_threads);
}

std::unique_ptr<SideWork> make_side_jobs(EventLoop& loop) { return std::make_unique<SideJobs>(loop); }

}  // namespace perdure
