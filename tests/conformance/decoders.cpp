#include "tests/conformance/decoders.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wels/codec_api.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>

namespace cudah264::conformance {
namespace {

namespace fs = std::filesystem;

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = fs::temp_directory_path() / "cudah264-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make a temporary folder");
    path_ = name;
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] std::string file(size_t index, const char* extension) const {
    return path_ / (std::to_string(index) + extension);
  }

 private:
  fs::path path_;
};

// Returns what the program wrote to stderr, which is kept in the file `log`.
std::string run(std::vector<std::string> arguments, const std::string& log) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  if (error != 0 || waitpid(child, &status, 0) != child)
    throw std::runtime_error("cannot run " + arguments[0]);
  std::ifstream file(log);
  std::string messages(std::istreambuf_iterator<char>(file), {});
  EXPECT_EQ(status, 0) << arguments[0] << " failed: " << messages;
  return messages;
}

Pictures read_pictures(const std::string& name, const h264::VideoFormat& format) {
  std::ifstream file(name, std::ios::binary);
  Pictures pictures;
  Bytes picture(format.samples());
  while (file.read(reinterpret_cast<char*>(picture.data()), std::ssize(picture))) pictures.push_back(picture);
  return pictures;
}

Bytes copy_picture(const SBufferInfo& info) {
  const SSysMEMBuffer& layout = info.UsrData.sSystemBuffer;
  Bytes picture;
  for (int plane = 0; plane < 3; ++plane) {
    const int shift = plane == 0 ? 0 : 1;
    for (int y = 0; y < layout.iHeight >> shift; ++y) {
      const uint8_t* row = info.pDst[plane] + y * layout.iStride[shift];
      picture.insert(picture.end(), row, row + (layout.iWidth >> shift));
    }
  }
  return picture;
}

std::string name_of_sample(const h264::VideoFormat& format, int offset) {
  const int luma = format.width * format.height;
  const int plane = offset < luma ? 0 : 1 + (offset - luma) / format.plane_samples(1);
  const int shift = format.plane_shift(plane);
  const int within = plane == 0 ? offset : (offset - luma) % format.plane_samples(1);
  const int x = within % (format.width >> shift);
  const int y = within / (format.width >> shift);
  const int side = 16 >> shift;
  const char* const names[] = {"Y", "Cb", "Cr"};
  return (testing::Message() << "macroblock (" << x / side << ", " << y / side << "), " << names[plane]
                             << " sample (" << x % side << ", " << y % side << ")")
      .GetString();
}

}  // namespace

std::vector<Pictures> decode_with_ffmpeg(const std::vector<Stream>& streams, bool damaged) {
  const TemporaryFolder folder;
  std::vector<std::string> command = {"ffmpeg", "-nostdin", "-v", "error"};
  for (size_t i = 0; i < streams.size(); ++i) {
    std::ofstream file(folder.file(i, ".264"), std::ios::binary);
    for (const Bytes& unit : streams[i].access_units) {
      file.write(reinterpret_cast<const char*>(unit.data()), std::ssize(unit));
    }
    command.insert(command.end(),
                   {"-threads", "1", "-probesize", "32", "-f", "h264", "-i", folder.file(i, ".264")});
  }
  for (size_t i = 0; i < streams.size(); ++i) {
    command.insert(command.end(), {"-map", std::to_string(i), "-vsync", "passthrough", "-threads", "1", "-f",
                                   "rawvideo", folder.file(i, ".yuv")});
  }
  const std::string complaints = run(command, folder.file(0, ".log"));
  EXPECT_TRUE(damaged || complaints.empty()) << "FFmpeg says: " << complaints.substr(0, 1000);

  std::vector<Pictures> decoded;
  decoded.reserve(streams.size());
  for (const Stream& stream : streams) {
    decoded.push_back(read_pictures(folder.file(decoded.size(), ".yuv"), stream.format));
  }
  return decoded;
}

Pictures decode_with_openh264(const Stream& stream, bool conceals) {
  ISVCDecoder* created = nullptr;
  if (WelsCreateDecoder(&created) != 0) throw std::runtime_error("cannot create OpenH264's decoder");
  const std::unique_ptr<ISVCDecoder, decltype(&WelsDestroyDecoder)> decoder(created, WelsDestroyDecoder);
  SDecodingParam parameters{};
  parameters.eEcActiveIdc = conceals ? ERROR_CON_SLICE_COPY : ERROR_CON_DISABLE;
  parameters.sVideoProperty.eVideoBsType = VIDEO_BITSTREAM_AVC;
  if (decoder->Initialize(&parameters) != 0) throw std::runtime_error("cannot start OpenH264's decoder");

  Pictures pictures;
  uint8_t* planes[3] = {};
  for (const Bytes& unit : stream.access_units) {
    SBufferInfo info{};
    const DECODING_STATE state = decoder->DecodeFrameNoDelay(unit.data(), std::ssize(unit), planes, &info);
    if (state != dsErrorFree && !conceals) {
      ADD_FAILURE() << "OpenH264 gives error " << state << " at access unit "
                    << &unit - stream.access_units.data();
      break;
    }
    if (info.iBufferStatus == 1) pictures.push_back(copy_picture(info));
  }
  int held = 0;
  decoder->GetOption(DECODER_OPTION_NUM_OF_FRAMES_REMAINING_IN_BUFFER, &held);
  for (; held > 0; --held) {
    SBufferInfo info{};
    decoder->FlushFrame(planes, &info);
    if (info.iBufferStatus == 1) pictures.push_back(copy_picture(info));
  }
  return pictures;
}

testing::AssertionResult same_pictures(const h264::VideoFormat& format, const Pictures& expected,
                                       const Pictures& actual) {
  for (size_t frame = 0; frame < std::min(expected.size(), actual.size()); ++frame) {
    if (expected[frame].size() != actual[frame].size()) {
      return testing::AssertionFailure() << "frame " << frame << " has " << actual[frame].size()
                                         << " bytes, not " << expected[frame].size();
    }
    const auto [wanted, found] = std::ranges::mismatch(expected[frame], actual[frame]);
    if (wanted == expected[frame].end()) continue;
    return testing::AssertionFailure()
           << "frame " << frame << ", " << name_of_sample(format, wanted - expected[frame].begin()) << " is "
           << int{*found} << ", not " << int{*wanted};
  }
  if (expected.size() == actual.size()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << actual.size() << " frames, not " << expected.size();
}

double psnr(const Bytes& a, const Bytes& b) {
  int64_t squared_error = 0;
  for (size_t i = 0; i < a.size(); ++i) squared_error += (a[i] - b[i]) * (a[i] - b[i]);
  return 10 * std::log10(255.0 * 255.0 * a.size() / std::max<double>(squared_error, 1e-3));
}

}  // namespace cudah264::conformance
