#include "common/api/options/option_values.h"

#include "common/api/options/words.h"

namespace cudah264::api {

std::shared_ptr<const Wishes> OptionValues::combine(const Values& values) {
  auto wishes = std::make_shared<Wishes>();
  for (size_t index = 0; index < values.size(); ++index) {
    const std::optional<Value>& value = values[index];
    if (!value) continue;
    const Option& option = all_options()[index];
    if (option.apply != nullptr) {
      option.apply(*wishes, *value);
    } else {
      wishes->ignored.emplace_back(option.spec.name);
    }
  }
  wishes->settle();
  return wishes;
}

void OptionValues::set(const char* name, const char* value) {
  const size_t index = find_option(name);
  const OptionSpec& spec = all_options()[index].spec;
  const std::optional<Value> parsed =
      value != nullptr ? std::optional(parse_value(spec, value)) : std::nullopt;

  const std::lock_guard lock(mutex_);
  Values values = values_;
  values[index] = parsed;
  std::shared_ptr<const Wishes> wishes = combine(values);
  if (spec.is_live) {
    Values in_force = in_force_;
    in_force[index] = parsed;
    live_wishes_ = combine(in_force);
    in_force_ = std::move(in_force);
  }
  values_ = std::move(values);
  wishes_ = std::move(wishes);
}

std::string OptionValues::get(const char* name) const {
  const size_t index = find_option(name);
  const OptionSpec& spec = all_options()[index].spec;
  const std::lock_guard lock(mutex_);
  if (const std::optional<Value>& value = values_[index]) return value->text;
  if (spec.type != CUDAH264_OPTION_TEXT) return number_text(spec.range.initial);
  return spec.initial_text != nullptr ? spec.initial_text : "";
}

std::shared_ptr<const Wishes> OptionValues::wishes() const {
  const std::lock_guard lock(mutex_);
  return wishes_;
}

std::shared_ptr<const Wishes> OptionValues::live_wishes() const {
  const std::lock_guard lock(mutex_);
  return live_wishes_;
}

void OptionValues::put_in_force() {
  const std::lock_guard lock(mutex_);
  in_force_ = Values(values_);
  live_wishes_ = wishes_;
}

}  // namespace cudah264::api
