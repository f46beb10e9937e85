#include "scheduler/runtime/side_reader.hpp"

namespace perdure {

void SideReader::submit(Read read) {
  const std::scoped_lock lock(mutex_);
  reads_.push_back(std::move(read));
  if (!thread_.joinable()) thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
  wake_.notify_one();
}

void SideReader::work(const std::stop_token& stop) {
  for (;;) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, stop, [this] { return !reads_.empty(); });
    if (stop.stop_requested()) return;
    Read read = std::exchange(reads_.front(), nullptr);
    reads_.pop_front();
    lock.unlock();
    EventLoop::Job next = read(reader_);
    // What the read holds, such as its responder, belongs to the loop's thread and must be let go there.
    loop_.post([spent = std::exchange(read, nullptr), next = std::exchange(next, nullptr)] { next(); });
  }
}

void read_when_durable(Runtime& runtime, SideReader* thread, SideReader::Read read) {
  runtime.when_durable([&runtime, thread, read = std::move(read)] {
    if (thread != nullptr) {
      thread->submit(read);
    } else {
      read(runtime.reader())();
    }
  });
}

}  // namespace perdure
