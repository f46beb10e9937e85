#pragma once

#include <cstddef>
#include <list>
#include <memory>

#include "engine/base/json.hpp"
#include "operators/side_work.hpp"

namespace perdure {

// To parse and mask a reply of 30 MiB takes up to a second, in which the loop would serve nobody. A hop to
// another thread costs more than a small reply does. So a call does such work as pieces of a sequence: large
// pieces beside the loop, small ones on it, and all in the order given.
//
// A piece and the job that it returns never overlap with another piece. Pieces may therefore use their
// owner's members, provided that the owner's other code leaves those alone while is_busy(), and that the
// sequence is the owner's last member. A piece's job may destroy the sequence.
class SideSequence {
 public:
  static constexpr std::size_t kLargeBytes = std::size_t{256} * 1024;

  // The threads outlive it.
  SideSequence(EventLoop& loop, SideWork& threads) : loop_(loop), threads_(threads) {}
  SideSequence(const SideSequence&) = delete;
  SideSequence& operator=(const SideSequence&) = delete;
  // Waits for a piece that is running, and drops its job and the other pieces.
  ~SideSequence();

  // If the piece is small and none is before it, it and its job run at once.
  void run(std::size_t bytes, SideWork::Work piece);
  // For a piece that may block, such as one that reads a file.
  void run_aside(SideWork::Work piece) { run(kLargeBytes, std::move(piece)); }
  // Runs the job on the loop when the pieces before it are done.
  void then(EventLoop::Job job);

  bool is_busy() const { return is_busy_; }
  // The bytes of the pieces that have not begun.
  std::size_t backlog() const { return backlog_; }

 private:
  struct Piece {
    std::size_t bytes;
    SideWork::Work work;
  };
  struct Link;

  void proceed();
  void hand_over(SideWork::Work piece);

  EventLoop& loop_;
  SideWork& threads_;
  std::list<Piece> waiting_;
  std::size_t backlog_ = 0;
  bool is_busy_ = false;
  std::shared_ptr<Link> link_;  // Made for the first large piece.
};

// About how long the value's text is. Counting stops at SideSequence::kLargeBytes.
std::size_t size_up_to_large(const Json& value);
std::size_t size_up_to_large(const JsonObject& value);

}  // namespace perdure
