#include "scheduler/runtime/side_reader.hpp"

namespace perdure {

void read_when_durable(Runtime& runtime, SideReader* threads, SideReader::Read read, std::string key) {
  runtime.when_durable([&runtime, threads, read = std::move(read), key = std::move(key)] {
    if (threads != nullptr) return threads->submit(read, key);
    runtime.side().submit(key, [&reader = runtime.reader(), read] { return read(reader); });
  });
}

}  // namespace perdure
