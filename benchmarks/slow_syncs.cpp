// Preloaded into a process, it adds PERDURE_BENCH_SYNC_MS to every sync, as a network disk would.

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

namespace {

int sync_slowly(long call, int descriptor) {
  const char* added = std::getenv("PERDURE_BENCH_SYNC_MS");
  if (added == nullptr) std::abort();
  std::this_thread::sleep_for(std::chrono::milliseconds(std::strtol(added, nullptr, 10)));
  return static_cast<int>(::syscall(call, descriptor));
}

}  // namespace

extern "C" int fsync(int fd) { return sync_slowly(SYS_fsync, fd); }
extern "C" int fdatasync(int fildes) { return sync_slowly(SYS_fdatasync, fildes); }
