// One line of the driver's input.
#pragma once

#include <string>
#include <vector>

namespace cudah264::bench {

// Fields are named as the options are: --frames=100. The words after "--" are the pipeline.
struct Job {
  // The element named "timed" is measured. With a clip, the appsrc named "source" is fed.
  std::vector<std::string> pipeline;
  std::string clip;
  int frames = 0;
  int live_fps = 0;       // Above 0, frames come at this pace, and those that find no room are dropped.
  int claimed_fps = -1;   // From 0, the frame rate of the caps, whatever the timestamps say.
  int copies = 1;         // Pipelines that run side by side.
  int rounds = 0;         // Above 0, each copy is so many pipelines, built and run one after another.
  int change_frame = -1;  // Before this frame, the timed element's `change_property` becomes `change_value`.
  std::string change_property;
  std::string change_value;
  bool rgb = false;     // The clip is fed as RGB.
  bool region = false;  // Marks the middle of each frame as a region of interest.
  bool digest = false;  // Hashes the output.
  bool memory = false;  // Reports what the process and the GPU hold.
  bool hold = false;    // Only brings the pipeline to READY and keeps it, and with it the CUDA context.
};

// Words are quoted as for a shell. Throws std::exception on a bad line.
Job parse_job(const std::string& line);

}  // namespace cudah264::bench
