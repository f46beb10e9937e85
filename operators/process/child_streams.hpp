#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "operators/asio_loop.hpp"
#include "operators/process/spawn.hpp"

namespace perdure {

// Our side of a child's standard streams. Never blocks, and never raises SIGPIPE.
class ChildStreams {
 public:
  using Reader = std::function<void(std::string_view bytes)>;

  ChildStreams(AsioLoop& loop, Reader on_output, Reader on_errors);
  ChildStreams(const ChildStreams&) = delete;
  ChildStreams& operator=(const ChildStreams&) = delete;
  ~ChildStreams() { close(); }

  // Returns the child's ends.
  Result<std::array<int, 3>, Errno> open();
  // Once the child has them.
  void start(std::string input);
  // Reads what is there already. Returns whether all writers have gone.
  bool drain();
  void close();

 private:
  struct Source {
    Reader reader;
    Pipe pipe;
  };

  void write_input();
  bool read_from(Source& source);
  void close_watched(Descriptor& descriptor);

  AsioLoop& loop_;
  Pipe input_pipe_;
  std::string input_;
  std::size_t written_ = 0;
  std::array<Source, 2> sources_;
};

}  // namespace perdure
