#include "operators/process/child_streams.hpp"

#include <fcntl.h>

#include <cerrno>

namespace perdure {
namespace {

constexpr std::size_t kPipeReadBytes = std::size_t{64} * 1024;

}  // namespace

ChildStreams::ChildStreams(AsioLoop& loop, Reader on_output, Reader on_errors)
    : loop_(loop), sources_{Source{std::move(on_output)}, Source{std::move(on_errors)}} {}

Result<std::array<int, 3>, Errno> ChildStreams::open() {
  PERDURE_ASSIGN(input_pipe_, open_pipe());
  for (Source& source : sources_) {
    PERDURE_ASSIGN(source.pipe, open_pipe());
  }
  return std::array{input_pipe_.read_end.number(), sources_[0].pipe.write_end.number(),
                    sources_[1].pipe.write_end.number()};
}

void ChildStreams::start(std::optional<std::string> input) {
  for (Source& source : sources_) {
    source.pipe.write_end.close();
    watch(source);
  }
  input_stays_open_ = !input;
  input_ = std::move(input).value_or("");
  fcntl(input_pipe_.write_end.number(), F_SETFL, O_NONBLOCK);
  begin_writing();
}

void ChildStreams::watch(Source& source) {
  loop_.watch(source.pipe.read_end.number(), AsioLoop::Readiness::kReadable,
              [this, &source](AsioLoop::Readiness) { read_from(source); });
}

void ChildStreams::pause_output(bool paused) {
  Source& output = sources_[0];
  if (output.pipe.read_end) paused ? loop_.unwatch(output.pipe.read_end.number()) : watch(output);
}

void ChildStreams::write(std::string_view bytes) {
  if (!input_pipe_.write_end) return;
  const bool was_idle = backlog() == 0;
  if (written_ > backlog()) input_.erase(0, std::exchange(written_, 0));
  input_ += bytes;
  if (was_idle) begin_writing();
}

void ChildStreams::begin_writing() {
  write_input();
  if (backlog() == 0) return;
  loop_.watch(input_pipe_.write_end.number(), AsioLoop::Readiness::kWritable,
              [this](AsioLoop::Readiness) { write_input(); });
}

// We keep the read end open meanwhile, so a child that stops reading stalls the input instead of breaking it.
void ChildStreams::write_input() {
  const ssize_t count = ::write(input_pipe_.write_end.number(), input_.data() + written_, backlog());
  if (count > 0) {
    written_ += static_cast<std::size_t>(count);
    written_in_all_ += static_cast<std::size_t>(count);
  }
  if (backlog() > 0) return;
  drop_backlog();
  if (!input_stays_open_) close_input();
}

void ChildStreams::drop_backlog() {
  loop_.unwatch(input_pipe_.write_end.number());
  std::string().swap(input_);
  written_ = 0;
}

void ChildStreams::close_input() {
  if (input_pipe_.read_end) input_read_ = written_in_all_;
  drop_backlog();
  input_pipe_.write_end.close();
  input_pipe_.read_end.close();
}

bool ChildStreams::read_from(Source& source) {
  if (!source.pipe.read_end) return false;
  std::array<char, kPipeReadBytes> buffer;
  const ssize_t count = read(source.pipe.read_end.number(), buffer.data(), buffer.size());
  if (count > 0) {
    source.reader({buffer.data(), static_cast<std::size_t>(count)});
  } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
    close_watched(source.pipe.read_end);
  }
  return count > 0;
}

bool ChildStreams::drain() {
  // Twice the most that a pipe can be made to hold. Beyond it, a straggler is still writing.
  constexpr std::size_t kMostReads = 2 * Limits::kMiB / kPipeReadBytes;
  for (Source& source : sources_) {
    for (std::size_t reads = 0; reads < kMostReads && read_from(source);) ++reads;
  }
  return !sources_[0].pipe.read_end && !sources_[1].pipe.read_end;
}

void ChildStreams::close() {
  // Only what is taken back is certainly unread: a process that has left the session could still read the
  // rest.
  ssize_t taken_back = 0;
  if (input_stays_open_ && input_pipe_.read_end) {
    std::string unread(Limits::kMiB, '\0');
    fcntl(input_pipe_.read_end.number(), F_SETFL, O_NONBLOCK);
    taken_back = read(input_pipe_.read_end.number(), unread.data(), unread.size());
  }
  close_input();
  if (taken_back > 0) input_read_ -= static_cast<std::size_t>(taken_back);
  for (Source& source : sources_) close_watched(source.pipe.read_end);
}

void ChildStreams::close_watched(Descriptor& descriptor) {
  loop_.unwatch(descriptor.number());
  descriptor.close();
}

}  // namespace perdure
