#include "common/support/process_wide.h"

#include <pthread.h>

namespace cudah264 {
namespace {

// A process id would not do: a child in a new namespace can have the same one as its parent.
constinit std::atomic<int> forks = 0;

// This runs when the library is loaded, before any state exists that a child could inherit.
[[maybe_unused]] const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

int fork_depth() { return forks; }

}  // namespace cudah264
