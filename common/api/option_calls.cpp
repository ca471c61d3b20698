// The C API's options and notices.
#include "common/api/calls.h"

using namespace cudah264::api;

cudah264_status cudah264_set_option(cudah264_encoder* encoder, const char* name, const char* value) {
  return guarded([&] { usable(encoder, "encoder").options.set(&required(name, "name"), value); });
}

cudah264_status cudah264_get_option(cudah264_encoder* encoder, const char* name, const char** value) {
  return guarded([&] {
    thread_local std::string text;
    const char*& result = required(value, "value");
    text = usable(encoder, "encoder").options.get(&required(name, "name"));
    result = text.c_str();
  });
}

cudah264_status cudah264_option_at(int32_t index, cudah264_option_info* info) {
  return guarded([&] {
    cudah264_option_info& result = sized(info, "info");
    if (index < 0) refuse_argument("index is below 0");
    if (index >= std::ssize(all_options())) return CUDAH264_END;
    const auto& [spec, apply] = all_options()[index];
    result = {.size = result.size,
              .type = spec.type,
              .name = spec.name,
              .description = spec.description,
              .least = spec.range.least,
              .most = spec.range.most,
              .default_number = spec.range.initial,
              .default_text = spec.initial_text,
              .choices = spec.choices.data(),
              .choice_count = static_cast<int32_t>(spec.choices.size()),
              .live = spec.is_live,
              .ignored = apply == nullptr,
              .stated_by_gstreamer = spec.is_stated_by_gstreamer};
    return CUDAH264_OK;
  });
}

cudah264_status cudah264_next_notice(cudah264_encoder* encoder, cudah264_notice_kind* kind,
                                     const char** text) {
  return guarded([&] {
    thread_local std::string kept;
    required(kind, "kind");
    required(text, "text");
    std::optional<Notices::Notice> notice = usable(encoder, "encoder").notices.take();
    if (!notice) return CUDAH264_END;
    kept = std::move(notice->text);
    *kind = notice->kind;
    *text = kept.c_str();
    return CUDAH264_OK;
  });
}
