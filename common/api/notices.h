// Sentences that wait for the caller to take them.
#pragma once

#include <algorithm>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/api/cudah264.h"

namespace cudah264::api {

// Any thread may call.
class Notices {
 public:
  struct Notice {
    cudah264_notice_kind kind;
    std::string text;
    bool taken = false;
  };

  // A stream that is opened again and again says each thing about its settings once.
  void add(cudah264_notice_kind kind, std::string text) {
    const std::lock_guard lock(mutex_);
    const auto same = std::ranges::find(notices_, text, &Notice::text);
    if (same == notices_.end()) {
      notices_.push_back({kind, std::move(text)});
    } else if (kind == CUDAH264_NOTICE_NO_GPU) {
      same->taken = false;
    }
  }

  std::optional<Notice> take() {
    const std::lock_guard lock(mutex_);
    const auto next = std::ranges::find(notices_, false, &Notice::taken);
    if (next == notices_.end()) return std::nullopt;
    std::optional<Notice> notice = *next;
    next->taken = true;
    return notice;
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    notices_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<Notice> notices_;
};

}  // namespace cudah264::api
