// The options that have been set on one encoder.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/api/options/option_table.h"

namespace cudah264::api {

// Any thread may call. A call that throws changes nothing.
class OptionValues {
 public:
  // A null value unsets the option.
  void set(const char* name, const char* value);
  [[nodiscard]] std::string get(const char* name) const;

  [[nodiscard]] std::shared_ptr<const Wishes> wishes() const;

  // The same, but with the options that are not live as they were at the last put_in_force().
  [[nodiscard]] std::shared_ptr<const Wishes> live_wishes() const;
  void put_in_force();

 private:
  using Values = std::vector<std::optional<Value>>;  // In the table's order.

  static std::shared_ptr<const Wishes> combine(const Values& values);

  mutable std::mutex mutex_;
  Values values_ = Values(all_options().size());
  Values in_force_ = values_;
  std::shared_ptr<const Wishes> wishes_ = combine(values_);
  std::shared_ptr<const Wishes> live_wishes_ = wishes_;
};

}  // namespace cudah264::api
