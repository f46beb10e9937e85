#include "operators/socket_set.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <span>

#include "engine/base/check.hpp"

namespace perdure {
namespace {

constexpr std::size_t kSocketsPerTurn = 32;
constexpr auto kWantsInput = static_cast<unsigned>(AsioLoop::Readiness::kReadable);
constexpr auto kWantsOutput = static_cast<unsigned>(AsioLoop::Readiness::kWritable);

unsigned readiness_in(std::uint32_t events) {
  if ((events & (EPOLLERR | EPOLLHUP)) != 0) return kWantsInput | kWantsOutput;
  return ((events & EPOLLIN) != 0 ? kWantsInput : 0) | ((events & EPOLLOUT) != 0 ? kWantsOutput : 0);
}

}  // namespace

SocketSet::~SocketSet() { loop_.unwatch(poller_.number()); }

bool SocketSet::set_up() {
  if (poller_) return true;
  poller_ = Descriptor(::epoll_create1(EPOLL_CLOEXEC));
  if (!poller_) return false;
  loop_.watch(poller_.number(), AsioLoop::Readiness::kReadable,
              [this](AsioLoop::Readiness) { serve_some(); });
  return true;
}

void SocketSet::watch(int socket, AsioLoop::Readiness wanted, Ready ready) {
  const auto index = static_cast<std::size_t>(socket);
  if (index >= watches_.size()) watches_.resize(index + 1);
  watches_[index] = {std::move(ready), static_cast<unsigned>(wanted)};
  arm(socket);
}

// The kernel is not told. It reports the socket once more at most, and forgets it when it is closed.
void SocketSet::unwatch(int socket) {
  if (const auto index = static_cast<std::size_t>(socket); index < watches_.size()) watches_[index] = {};
}

void SocketSet::arm(int socket) {
  Watch& watch = watches_[static_cast<std::size_t>(socket)];
  epoll_event event{.events = EPOLLONESHOT, .data = {.fd = socket}};
  if ((watch.wanted & kWantsInput) != 0) event.events |= EPOLLIN;
  if ((watch.wanted & kWantsOutput) != 0) event.events |= EPOLLOUT;
  // It fails only when the kernel has no memory left.
  PERDURE_CHECK(::epoll_ctl(poller_.number(), EPOLL_CTL_MOD, socket, &event) == 0 ||
                ::epoll_ctl(poller_.number(), EPOLL_CTL_ADD, socket, &event) == 0);
  watch.is_armed = true;
}

void SocketSet::serve_some() {
  std::array<epoll_event, kSocketsPerTurn> events{};
  const int count = ::epoll_wait(poller_.number(), events.data(), kSocketsPerTurn, 0);
  for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    const int socket = event.data.fd;
    const auto index = static_cast<std::size_t>(socket);
    watches_[index].is_armed = false;
    if (const unsigned readiness = readiness_in(event.events) & watches_[index].wanted; readiness != 0) {
      const Ready ready = watches_[index].ready;  // It may replace itself, or move the watches.
      ready(socket, readiness);
    }
    if (watches_[index].wanted != 0 && !watches_[index].is_armed) arm(socket);
  }
}

}  // namespace perdure
