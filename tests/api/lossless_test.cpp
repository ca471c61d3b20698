// The formats that 4:4:4 and lossless settings choose, and their warnings. test_example.py judges the pixels.
#include "tests/api/client.h"

namespace cudah264::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string coded(const std::string& options, cudah264_pixel_format pixels, int width = 64) {
  Client client(options);
  client.format.pixels = pixels;
  client.format.width = width;
  const cudah264_stream_info& info = client.info;
  if (cudah264_describe(client.encoder, &client.format, &client.info) != CUDAH264_OK)
    return cudah264_last_error();
  return std::to_string(info.width) + (info.chroma_format_idc == 3 ? " 4:4:4" : " 4:2:0") +
         (info.colour.matrix == 0 ? " gbr" : "") + (info.colour.range == CUDAH264_RANGE_FULL ? " full" : "") +
         (info.lossless != 0 ? " lossless" : "");
}

std::vector<std::string> warnings(const std::string& options, cudah264_pixel_format pixels = CUDAH264_I420,
                                  int width = 64) {
  Client client(options);
  client.format.pixels = pixels;
  client.format.width = width;
  EXPECT_EQ(cudah264_review(client.encoder, &client.format), CUDAH264_OK) << cudah264_last_error();
  return client.notices(CUDAH264_NOTICE_WARNING);
}

TEST(High444, ComesOutWhereItIsAskedFor) {
  EXPECT_EQ(coded("", CUDAH264_Y444, 33), "34 4:2:0");
  EXPECT_EQ(coded("profile=high-4:4:4", CUDAH264_RGB, 33), "33 4:4:4");
  EXPECT_EQ(coded("profile=high-4:4:4", CUDAH264_I420), "64 4:4:4");
  EXPECT_EQ(coded("chroma-format=4:4:4 colour-matrix=rgb", CUDAH264_RGB), "64 4:4:4 gbr full");
  EXPECT_EQ(coded("profile=high-4:4:4 chroma-format=4:2:0", CUDAH264_Y444), "64 4:2:0");
  EXPECT_THAT(coded("profile=main chroma-format=4:4:4", CUDAH264_Y444), HasSubstr("high-4:4:4"));
  EXPECT_THAT(coded("colour-matrix=rgb", CUDAH264_RGB), HasSubstr("needs 4:4:4"));
}

TEST(Lossless, TheCodedFormatFollowsTheInput) {
  for (const std::string options : {"tune=lossless", "tune=lossless profile=high-4:4:4"}) {
    EXPECT_EQ(coded(options, CUDAH264_NV12), "64 4:2:0 lossless");
    EXPECT_EQ(coded(options, CUDAH264_GRAY8), "64 4:2:0 full lossless");
    EXPECT_EQ(coded(options, CUDAH264_GRAY8, 33), "33 4:4:4 full lossless");
    EXPECT_EQ(coded(options, CUDAH264_UYVY), "64 4:4:4 lossless");
    EXPECT_EQ(coded(options, CUDAH264_XBGR, 33), "33 4:4:4 gbr full lossless");
  }
  EXPECT_EQ(coded("tune=lossless profile=high", CUDAH264_RGB), "64 4:2:0");
}

TEST(Lossless, AQuantizerOfZeroAsksForItOnlyInX264sSpellings) {
  for (const char* options :
       {"pass=quant quantizer=0", "pass=qual quantizer=0", "option-string=qp=0", "option-string=crf=0"})
    EXPECT_EQ(coded(options, CUDAH264_I420), "64 4:2:0 lossless") << options;
  for (const char* options :
       {"quantizer=0", "rc-mode=cqp quantizer=0", "pass=cbr quantizer=0", "option-string=qp=0 quantizer=9"})
    EXPECT_EQ(coded(options, CUDAH264_I420), "64 4:2:0") << options;
}

TEST(Lossless, OneWarningSaysWhyTheStreamIsNotExact) {
  const auto says = [](const auto&... words) {
    return ElementsAre(AllOf(HasSubstr("not an exact"), HasSubstr(words)...));
  };
  EXPECT_THAT(warnings("tune=lossless"), IsEmpty());
  EXPECT_THAT(warnings("tune=lossless output-width=64 colour-range=full", CUDAH264_RGB), IsEmpty());
  EXPECT_THAT(warnings("tune=lossless denoise=5 background-blur=5", CUDAH264_P010),
              says("8 bits", "denoise", "blur"));
  EXPECT_THAT(warnings("tune=lossless output-width=32"), says("scaled"));
  EXPECT_THAT(warnings("tune=lossless", CUDAH264_I420, 33), says("odd side"));
  EXPECT_THAT(warnings("tune=lossless colour-range=full"), says("range"));
  EXPECT_THAT(warnings("tune=lossless colour-matrix=bt709", CUDAH264_RGB), says("matrix"));
  EXPECT_THAT(warnings("tune=lossless chroma-format=4:2:0", CUDAH264_Y42B), says("4:2:0"));
}

TEST(Lossless, WinsOverEverySettingOfTheRateAndSaysSo) {
  Client plain("backend=cpu tune=lossless");
  plain.open().send_frames(3);
  Client client("backend=cpu tune=lossless bitrate=10 nal-hrd=cbr frame-stats=true");
  client.open().send_frames(1);
  EXPECT_THAT(client.notices(CUDAH264_NOTICE_WARNING),
              ElementsAre(HasSubstr("bitrate and nal-hrd are ignored")));
  client.set("quantizer", "30");
  client.send_frames(2);
  EXPECT_THAT(client.notices(CUDAH264_NOTICE_WARNING), ElementsAre(HasSubstr("so quantizer is ignored")));
  EXPECT_EQ(client.finish(), plain.finish());
  EXPECT_EQ(client.info.average_kbps + client.info.peak_kbps, 0);
  for (const Received& received : client.packets) {
    EXPECT_EQ(received.packet.mean_qp, 0);
    EXPECT_THAT(received.packet.psnr, testing::Each(100));
  }
}

TEST(Lossless, WhatChangesInMidStreamIsWarnedOf) {
  Client client("backend=cpu tune=lossless");
  client.open().set("denoise", "20");
  cudah264_frame smaller = client.next_frame(0);
  smaller.width = 32;
  client.send(smaller);
  EXPECT_THAT(client.notices(CUDAH264_NOTICE_WARNING),
              ElementsAre(AllOf(HasSubstr("denoise"), HasSubstr("scaled"))));

  Client lossy("backend=cpu pass=quant quantizer=20");
  lossy.open().set("quantizer", "0");
  lossy.send_frames(2);
  EXPECT_THAT(lossy.notices(CUDAH264_NOTICE_WARNING), ElementsAre(HasSubstr("cannot turn lossless")));
}

}  // namespace
}  // namespace cudah264::test
