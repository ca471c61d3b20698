// Runs the planner with costs that follow a script, and gives its tests their usual options.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "common/control/gop/planner.h"

namespace cudah264 {

inline Options live_options(int width = 1920, int height = 1080, int frame_rate = 30) {
  Options options;
  options.format = {.width = width, .height = height, .frame_rate = {frame_rate, 1}};
  return options;
}

inline Options file_options(int bframes = 3, int lookahead = 0) {
  Options options = live_options();
  options.zero_latency = false;
  options.bframes = bframes;
  options.lookahead = lookahead;
  return options;
}

inline SourceStatistics picture_with(int64_t mean, int64_t deviation) {
  return {{256 * mean, 256 * 128, 256 * 128}, {65536 * deviation * deviation, 65536, 65536}, 1000};
}

// Every picture's intra cost is 1000, and so is the cost of predicting across a cut.
class ScriptedDevice {
 public:
  std::function<int64_t(int64_t)> b_cost = [](int64_t) { return 50; };
  std::function<int64_t(int64_t)> p_cost = [](int64_t) { return 100; };  // By the distance.
  std::vector<int64_t> cuts;
  std::vector<int64_t> forced;
  std::vector<int64_t> hurried;
  std::map<int64_t, int64_t> key_wishes;  // By frame, the time that was asked for.
  int64_t interval_ns = 20 * kMillisecondNs;
  int brightening = 1;  // From each frame to the next.
  bool fading = false;  // Weights make up for it.
  RateTargets rate;
  int64_t most_held = 0;
  int64_t most_pairs = 0;  // That had been estimated and were still of use.
  int propagated_qp = 0;
  std::vector<Question> questions;

  std::vector<PlannedPicture> plan(const Options& options, int frames) {
    const Settings settings = resolve(options);
    Planner planner(settings);
    timeline_ = Timeline(settings.stream.sequence);
    std::vector<PlannedPicture> all;
    for (int index = 0; index < frames; ++index) {
      planner.push(frame(index));
      serve(planner, all);
      most_held = std::max(most_held, index + 1 - std::ssize(all));
      if (index + 1 == frames || std::ranges::count(hurried, index) > 0) {
        planner.hurry();
        serve(planner, all);
      }
    }
    return all;
  }

  // In display order. A "b" is no reference.
  std::string types(const Options& options, int frames) {
    std::string letters(frames, '?');
    for (const PlannedPicture& planned : plan(options, frames))
      letters.at(planned.display_index) = (planned.plan.reference ? "PBI" : "pbi")[int(planned.plan.type)];
    return letters;
  }

  std::shared_ptr<SourceFrame> frame(int64_t index) {
    auto source = std::make_shared<SourceFrame>();
    source->picture = std::make_shared<DevicePicture>(index);
    source->time = timeline_.place({index * interval_ns});
    if (const auto wish = key_wishes.find(index); wish != key_wishes.end())
      source->key_wanted_ns = wish->second;
    source->rate = rate;
    source->force_idr = std::ranges::count(forced, index) > 0;
    return source;
  }

  Answer answer(const Question& question) {
    questions.push_back(question);
    Answer answer;
    for (const PictureRef& picture : question.unmeasured)
      answer.statistics.push_back(picture_with(100 + brightening * picture->display_index() % 100, 40));
    for (const Prediction& prediction : question.predictions) {
      const int64_t index = prediction.picture->display_index();
      const bool across = std::ranges::any_of(
          cuts, [&](int64_t cut) { return prediction.past->display_index() < cut && cut <= index; });
      const int64_t distance = index - prediction.past->display_index();
      const int64_t cost = across ? 1000 : prediction.future != nullptr ? b_cost(index) : p_cost(distance);
      answer.costs.push_back({cost, fading ? 2 * cost : cost});
      pairs_.emplace(prediction.past->display_index(),
                     prediction.future ? prediction.future->display_index() : index);
    }
    most_pairs = std::max(most_pairs, std::ssize(pairs_));
    return answer;
  }

 private:
  void serve(Planner& planner, std::vector<PlannedPicture>& all) {
    while (!planner.needs_input()) {
      Planner::Step step = planner.next();
      if (const auto* question = std::get_if<Question>(&step)) planner.tell(*question, answer(*question));
      if (const auto* choice = std::get_if<Choice>(&step))
        pairs_.erase(pairs_.begin(),
                     pairs_.lower_bound({choice->predictions.back().picture->display_index(), 0}));
      if (auto* release = std::get_if<Planner::Release>(&step)) {
        if (release->propagation) propagate(*release->propagation);
        std::ranges::move(release->pictures, std::back_inserter(all));
      }
    }
  }

  void propagate(const Propagation& propagation) {
    propagated_qp = propagation.qp;
    const std::span<const Prediction> predictions = propagation.predictions;
    for (size_t i = 0; i < predictions.size(); ++i) {
      for (const Prediction& earlier : predictions.first(i))
        ASSERT_TRUE(earlier.picture != predictions[i].past && earlier.picture != predictions[i].future);
    }
  }

  std::set<std::pair<int64_t, int64_t>> pairs_;
  Timeline timeline_{h264::Sequence{}};
};

}  // namespace cudah264
