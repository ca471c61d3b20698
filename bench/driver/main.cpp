// Runs GStreamer pipelines for tools/bench: a job (see job.h) on each line of standard input, or of the file
// named, and its result as a line of JSON. Clips and the CUDA context stay loaded from one job to the next.
#include <fstream>
#include <future>
#include <iostream>
#include <list>
#include <map>
#include <sstream>

#ifdef CUDAH264_HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

#include "bench/driver/stream.h"

namespace cudah264::bench {
namespace {

// In bytes. Pinned pages are among the resident ones, and are not anonymous.
Json memory_in_use() {
  Json fields;
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    std::string name;
    int64_t kibibytes = 0;
    std::istringstream(line) >> name >> kibibytes;
    if (name == "VmRSS:") fields["resident"] = kibibytes * 1024;
    if (name == "RssAnon:") fields["anonymous"] = kibibytes * 1024;
  }
#ifdef CUDAH264_HAVE_CUDA
  size_t free = 0;
  size_t total = 0;
  if (cudaMemGetInfo(&free, &total) == cudaSuccess) fields["gpu"] = total - free;
#endif
  return fields;
}

// The clock includes building the pipelines and taking them down.
Json run_in_rounds(const Job& job, const Clip* clip) {
  const auto run_copy = [&] {
    std::vector<Json> reports;
    for (int round = 0; round < job.rounds; ++round) {
      Stream stream(job, clip, 0);
      stream.start();
      stream.feed(0);
      stream.finish();
      reports.push_back(stream.report());
    }
    return reports;
  };
  const int64_t start_us = g_get_monotonic_time();
  const int64_t start_cpu_us = process_cpu_us();
  std::vector<std::future<std::vector<Json>>> copies(job.copies);
  for (auto& copy : copies) copy = std::async(std::launch::async, run_copy);
  for (auto& copy : copies) copy.wait();
  Json result{{"wall_us", g_get_monotonic_time() - start_us}, {"cpu_us", process_cpu_us() - start_cpu_us}};
  for (auto& copy : copies) {
    for (Json& report : copy.get()) result["streams"].push_back(std::move(report));
  }
  return result;
}

class Driver {
 public:
  Json run(const Job& job) {
    if (job.hold) {
      held_.emplace_back(job, nullptr, 0);
      return Json::object();
    }
    const GstVideoFormat format = job.rgb ? GST_VIDEO_FORMAT_RGB : GST_VIDEO_FORMAT_UNKNOWN;
    const Clip* clip =
        job.clip.empty() ? nullptr : &clips_.try_emplace({job.clip, format}, job.clip, format).first->second;
    if (job.rounds > 0) return run_in_rounds(job, clip);
    Json result;
    if (job.memory) result["memory_before"] = memory_in_use();

    // Live copies begin at different frames, so that none finds another's input in a cache.
    const bool live = job.live_fps > 0;
    std::list<Stream> streams;
    for (int copy = 0; copy < job.copies; ++copy) streams.emplace_back(job, clip, live ? copy : 0).start();
    // Start-up is measured apart: live sources begin once every stream is up, spread over a frame's time.
    if (live) {
      for (Stream& stream : streams) stream.wait_for_first_output();
    }
    int64_t epoch_us = g_get_monotonic_time();
    for (Stream& stream : streams) {
      stream.feed(epoch_us);
      if (live) epoch_us += G_USEC_PER_SEC / job.live_fps / job.copies;
    }

    for (Stream& stream : streams) stream.finish();
    if (job.memory) result["memory_after"] = memory_in_use();
    for (const Stream& stream : streams) result["streams"].push_back(stream.report());
    return result;
  }

 private:
  std::map<std::pair<std::string, GstVideoFormat>, Clip> clips_;
  std::list<Stream> held_;
};

}  // namespace
}  // namespace cudah264::bench

int main(int count, char** arguments) {
  using namespace cudah264::bench;
  gst_init(nullptr, nullptr);
  Driver driver;
  std::ifstream file;
  if (count > 1) file.open(arguments[1]);
  for (std::string line; std::getline(count > 1 ? file : std::cin, line);) {
    Json result;
    try {
      result = driver.run(parse_job(line));
    } catch (const std::exception& error) {
      result = {{"error", error.what()}};
    }
    // An error may quote a file's name, which need not be UTF-8.
    std::cout << result.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n' << std::flush;
  }
}
