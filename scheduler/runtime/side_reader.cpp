#include "scheduler/runtime/side_reader.hpp"

namespace perdure {

void read_now(Runtime& runtime, SideReader* threads, SideReader::Read read, std::string key) {
  if (threads != nullptr) return threads->submit(std::move(read), std::move(key));
  runtime.side().submit(std::move(key),
                        [&reader = runtime.reader(), read = std::move(read)] { return read(reader); });
}

void read_when_durable(Runtime& runtime, SideReader* threads, SideReader::Read read, std::string key) {
  runtime.when_durable([&runtime, threads, read = std::move(read), key = std::move(key)] {
    read_now(runtime, threads, read, key);
  });
}

}  // namespace perdure
