#pragma once

#include <stdexcept>
#include <string>

namespace cudah264 {

// The one exception that the library throws, besides std::bad_alloc. Its text names the cause for the user.
class Error : public std::runtime_error {
 public:
  enum class Kind { Argument, Settings, Input, OutOfTurn, NoDevice, OutOfMemory, Device, File, Cancelled };

  Error(Kind kind, const std::string& cause) : std::runtime_error(cause), kind_(kind) {}
  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace cudah264
