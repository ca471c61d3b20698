#include "bench/driver/job.h"

#include <glib.h>

#include <CLI/CLI.hpp>
#include <stdexcept>

namespace cudah264::bench {

Job parse_job(const std::string& line) {
  Job job;
  CLI::App parser;
  parser.add_option("--clip", job.clip);
  parser.add_option("--frames", job.frames);
  parser.add_option("--live-fps", job.live_fps);
  parser.add_option("--claimed-fps", job.claimed_fps);
  parser.add_option("--copies", job.copies)->check(CLI::PositiveNumber);
  parser.add_option("--rounds", job.rounds);
  parser.add_option("--change-frame", job.change_frame);
  parser.add_option("--change-property", job.change_property);
  parser.add_option("--change-value", job.change_value);
  parser.add_flag("--rgb", job.rgb);
  parser.add_flag("--region", job.region);
  parser.add_flag("--digest", job.digest);
  parser.add_flag("--memory", job.memory);
  parser.add_flag("--hold", job.hold);
  parser.add_option("pipeline", job.pipeline)->required();

  const std::string command = "job " + line;
  int count = 0;
  g_auto(GStrv) words = nullptr;
  g_autoptr(GError) error = nullptr;
  if (!g_shell_parse_argv(command.c_str(), &count, &words, &error)) throw std::runtime_error(error->message);
  parser.parse(count, words);
  return job;
}

}  // namespace cudah264::bench
