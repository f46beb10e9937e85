#pragma once

#include <array>
#include <functional>
#include <optional>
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
  // Once the child has them. Its input ends after this text, or if there is none stays open for write().
  void start(std::optional<std::string> input);
  void write(std::string_view bytes);
  // Bytes that wait for room in the pipe.
  std::size_t backlog() const { return input_.size() - written_; }
  // Drops the backlog.
  void close_input();
  // How many bytes of an input that stayed open the child had read when it was closed.
  std::size_t input_read() const { return input_read_; }
  // While it is paused, a child that fills the pipe waits.
  void pause_output(bool paused);
  // Reads what is there already. Returns whether all writers have gone.
  bool drain();
  void close();

 private:
  struct Source {
    Reader reader;
    Pipe pipe;
  };

  void begin_writing();
  void write_input();
  void drop_backlog();
  void watch(Source& source);
  bool read_from(Source& source);
  void close_watched(Descriptor& descriptor);

  AsioLoop& loop_;
  Pipe input_pipe_;
  std::string input_;
  std::size_t written_ = 0;  // Of input_.
  std::size_t written_in_all_ = 0;
  std::size_t input_read_ = 0;
  bool input_stays_open_ = false;
  std::array<Source, 2> sources_;
};

}  // namespace perdure
