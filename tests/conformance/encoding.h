// Runs the encoder over a clip, and checks what it made.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/pipeline/device_context.h"
#include "common/pipeline/encoder.h"
#include "tests/conformance/content.h"
#include "tests/conformance/decoders.h"

namespace cudah264::conformance {

struct Case {
  std::string name;
  Options options;
  Pictures clip;
  // May change a frame before it goes in. It has its index as id, the options' rate, and times at 30 a
  // second.
  std::function<void(Frame&)> edit = [](Frame&) {};
};

// The chroma format, and whether coding is lossless.
struct Mode {
  h264::Chroma chroma = h264::Chroma::Yuv420;
  bool lossless = false;
};

inline constexpr Mode k444{h264::Chroma::Yuv444, false};
inline constexpr Mode kLossless420{h264::Chroma::Yuv420, true};
inline constexpr Mode kLossless444{h264::Chroma::Yuv444, true};

// At constant QP and 30 frames a second.
Case make_case(std::string name, Content content, int width, int height, int frames, int qp = 27,
               Mode mode = {});

// Moving content at constant quality.
Case case_of(Preset preset, bool live, int width, int height, int frames);

// Draws the size, the content and every option from the seed.
Case random_case(uint32_t seed, Mode mode = {});
// The same, in one of the three modes of High 4:4:4.
Case random_high_444_case(uint32_t seed);

// How many random cases a test takes: `usual`, times CUDAH264_SOAK where that is set.
uint32_t soak(uint32_t usual);

enum class Pace {
  FlatOut,
  InStep,  // Each frame waits until all that can come out has.
};

struct Encoded {
  Stream stream;
  std::vector<Packet> packets;  // In decoding order, without their data and reconstruction.
  Pictures reconstruction;

  [[nodiscard]] int count(h264::SliceType type) const;
  [[nodiscard]] int64_t bytes() const;
};

Encoded encode(const Case& test, const std::shared_ptr<DeviceContext>& context = use_cpu(),
               Pace pace = Pace::FlatOut);

// Encodes the cases, on the GPU where there is one. Expects that both decoders give exactly the
// reconstruction, and that at constant QP it is as close to the source as that QP should bring it.
// A lossless case has to equal its source.
std::vector<Encoded> expect_conformance(const std::vector<Case>& cases);

// The same for two batches of seeds, or more in a soak. `look` sees each case and what it gave.
void expect_random_conformance(uint32_t batch, const std::function<Case(uint32_t seed)>& draw,
                               const std::function<void(const Case&, const Encoded&)>& look);

}  // namespace cudah264::conformance
