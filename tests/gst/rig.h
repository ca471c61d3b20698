// One element in a GstHarness, and whole pipelines.
#pragma once

#include <gmock/gmock.h>
#include <gst/check/gstharness.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/gst/pictures.h"

namespace cudah264::test {

// What has not happened by now never will, even on a busy machine.
inline constexpr GstClockTime kHangTime = 180 * GST_SECOND;

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Properties that give a stream B-frames, and little lookahead.
inline const std::string kReordered = "tune=high-quality bframes=3 rc-lookahead=4 scenecut=false";

bool has_gpu();
bool has_element(const char* name);

// The element on the GPU where there is one, in a pipeline description.
std::string encoder(const std::string& properties = "");
Owned<GstElement> parse(const std::string& description);

// The count in an environment variable, which lengthens a test.
int length_from(const char* variable, int usual);

// A field in its text form; empty where it is absent.
std::string field(const GstStructure* structure, const char* name);
std::string statistic(GstElement* element, const char* name);

// Keeps what is posted on a bus.
class Messages {
 public:
  explicit Messages(Owned<GstBus> bus) : bus_(std::move(bus)) {}
  std::vector<std::string> errors() { return texts(GST_MESSAGE_ERROR); }
  std::vector<std::string> warnings() { return texts(GST_MESSAGE_WARNING); }
  std::vector<GstMessage*> of_type(GstMessageType type);
  // The type of the next message among `types`, or GST_MESSAGE_UNKNOWN after a minute.
  GstMessageType wait_for(int types);

 private:
  std::vector<std::string> texts(GstMessageType type);

  Owned<GstBus> bus_;
  std::vector<Owned<GstMessage>> seen_;
};

class Rig {
 public:
  // With no input caps, nothing has been negotiated yet.
  explicit Rig(const std::string& properties = "", const std::string& input = raw_caps(),
               const std::string& output = "video/x-h264");
  ~Rig();
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;

  bool set_caps(const std::string& caps);
  bool send(GstEvent* event) const;
  bool send_upstream(GstEvent* event) const;
  bool send_segment(GstClockTime start = 0, GstClockTime base = 0) const;
  void flush() const;
  void set(const char* property, const std::string& value) const;

  [[nodiscard]] Owned<GstBuffer> next_scene() { return scene(caps_, next_index_++, noise); }
  GstFlowReturn push(Owned<GstBuffer> buffer) const;
  void push_scenes(int count);

  [[nodiscard]] Owned<GstBuffer> pull() const { return own(gst_harness_pull(harness)); }
  [[nodiscard]] Buffers take_output() const;
  Buffers finish() const;  // Sends EOS.
  Buffers encode(int scenes);
  [[nodiscard]] std::vector<Owned<GstEvent>> take_events(GstEventType type) const;

  [[nodiscard]] Owned<GstCaps> output_caps() const;
  [[nodiscard]] std::string output_field(const char* name) const;

  Owned<GstElement> element;
  Messages messages;
  GstHarness* harness;
  int noise = 0;

 private:
  std::string caps_;
  int next_index_ = 0;
};

class Pipeline {
 public:
  explicit Pipeline(const std::string& description);
  ~Pipeline();
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  void set_state(GstState state) const { gst_element_set_state(bin.get(), state); }
  [[nodiscard]] testing::AssertionResult run_to_end();
  [[nodiscard]] GstElement* element(const char* name) const;
  // What an appsink holds.
  [[nodiscard]] std::vector<Owned<GstSample>> samples(const char* name) const;
  [[nodiscard]] Buffers buffers(const char* name) const;

  Owned<GstElement> bin;
  Messages messages;
};

// A file that goes with its owner.
class ScratchFile {
 public:
  ScratchFile();
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  [[nodiscard]] Bytes read() const;

  std::string path;
};

}  // namespace cudah264::test
