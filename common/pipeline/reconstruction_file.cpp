#include "common/pipeline/reconstruction_file.h"

#include <cerrno>
#include <system_error>
#include <utility>

#include "common/support/error.h"

namespace cudah264 {

ReconstructionFile::ReconstructionFile(std::string path)
    : path_(std::move(path)), file_(path_, std::ios::binary) {
  check();
}

void ReconstructionFile::restart() {
  next_index_ = 0;
  waiting_.clear();
}

void ReconstructionFile::add(int64_t display_index, std::vector<uint8_t> picture) {
  waiting_.emplace(display_index, std::move(picture));
  while (const auto next = waiting_.extract(next_index_)) {
    file_.write(reinterpret_cast<const char*>(next.mapped().data()), std::ssize(next.mapped())).flush();
    check();
    ++next_index_;
  }
}

void ReconstructionFile::check() const {
  if (!file_)
    throw Error(Error::Kind::File, "Cannot write the reconstruction to " + path_ + ": " +
                                       std::generic_category().message(errno));
}

}  // namespace cudah264
