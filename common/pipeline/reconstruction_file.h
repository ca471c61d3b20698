// The file behind recon-location.
#pragma once

#include <cstdint>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace cudah264 {

// Throws an Error when it fails.
class ReconstructionFile {
 public:
  explicit ReconstructionFile(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }

  // A new encoder counts from 0 again. Pictures that wait for one that was flushed are dropped.
  void restart();

  // Takes pictures in any order, and writes them in display order.
  void add(int64_t display_index, std::vector<uint8_t> picture);

 private:
  void check() const;

  std::string path_;
  std::ofstream file_;
  int64_t next_index_ = 0;
  std::map<int64_t, std::vector<uint8_t>> waiting_;
};

}  // namespace cudah264
