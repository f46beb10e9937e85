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

void ChildStreams::start(std::string input) {
  for (Source& source : sources_) {
    source.pipe.write_end.close();
    loop_.watch(source.pipe.read_end.number(), AsioLoop::Readiness::kReadable,
                [this, &source](AsioLoop::Readiness) { read_from(source); });
  }
  input_ = std::move(input);
  fcntl(input_pipe_.write_end.number(), F_SETFL, O_NONBLOCK);
  write_input();
  if (!input_pipe_.write_end) return;
  loop_.watch(input_pipe_.write_end.number(), AsioLoop::Readiness::kWritable,
              [this](AsioLoop::Readiness) { write_input(); });
}

// We keep the read end open meanwhile, so a child that stops reading stalls the input instead of breaking it.
void ChildStreams::write_input() {
  const std::string_view rest = std::string_view(input_).substr(written_);
  const ssize_t count = write(input_pipe_.write_end.number(), rest.data(), rest.size());
  if (count > 0) written_ += static_cast<std::size_t>(count);
  if (written_ < input_.size()) return;
  close_watched(input_pipe_.write_end);
  input_pipe_.read_end.close();
  std::string().swap(input_);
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
  close_watched(input_pipe_.write_end);
  input_pipe_.read_end.close();
  for (Source& source : sources_) close_watched(source.pipe.read_end);
}

void ChildStreams::close_watched(Descriptor& descriptor) {
  loop_.unwatch(descriptor.number());
  descriptor.close();
}

}  // namespace perdure
