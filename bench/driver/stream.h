// One running pipeline, and what passes the pads of its timed element.
#pragma once

#include <gst/app/gstappsrc.h>

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "bench/driver/clip.h"
#include "bench/driver/job.h"
#include "bench/json.h"

namespace cudah264::bench {

// Of all the threads.
int64_t process_cpu_us();

// Times are microseconds of the monotonic clock. Failures are thrown as std::runtime_error.
class Stream {
 public:
  // Builds the pipeline and brings it to READY. `clip` is null where the pipeline has a source of its own.
  Stream(Job job, const Clip* clip, size_t first_frame);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // Sets the pipeline playing, and gives it its first frame.
  void start();
  void wait_for_first_output();
  // Feeds the other frames from a thread. In a live job each is due at `epoch_us` plus its timestamp.
  void feed(int64_t epoch_us);
  // Waits for the end of the stream.
  void finish();
  // After finish(): the measurements.
  [[nodiscard]] Json report() const;

 private:
  struct Unref {
    void operator()(GstElement* element) const { gst_object_unref(element); }
  };
  struct Stop {
    void operator()(GstElement* pipeline) const;
  };
  using Element = std::unique_ptr<GstElement, Unref>;

  [[nodiscard]] Element find(const char* name) const;
  void set_state(GstState state);
  void set_up_source();
  [[nodiscard]] GstClockTime timestamp(int index) const;
  bool push(int index);
  void on_input(GstBuffer* buffer);
  void on_output(GstBuffer* buffer);
  void on_message(GstMessage* message);
  template <void (Stream::*kHandler)(GstBuffer*)>
  void watch_pad(const char* name);

  const Job job_;
  const Clip* clip_;
  const size_t first_frame_;
  const int64_t created_us_ = g_get_monotonic_time();
  int64_t epoch_us_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_output_ = false;
  bool ended_ = false;
  std::string error_;

  // Written by the thread of the sink pad.
  std::string input_caps_;
  std::vector<int64_t> input_us_;
  std::vector<int64_t> input_pts_;
  int64_t first_cpu_us_ = 0;
  // Written by the thread of the source pad.
  std::vector<int64_t> output_us_;
  std::vector<int64_t> output_pts_;
  std::vector<int64_t> output_dts_;
  std::vector<int64_t> output_bytes_;
  std::unique_ptr<GChecksum, decltype(&g_checksum_free)> digest_{g_checksum_new(G_CHECKSUM_MD5),
                                                                 g_checksum_free};
  int64_t last_cpu_us_ = 0;

  // Goes before the fields above do, since its threads write them.
  std::unique_ptr<GstElement, Stop> pipeline_;
  Element timed_;
  Element source_;
  std::jthread feeder_;
};

}  // namespace cudah264::bench
