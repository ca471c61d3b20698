#include "gst/messages.h"

#include <new>

GST_DEBUG_CATEGORY(cudah264_debug);

namespace cudah264::gst {
namespace {

struct ErrorCode {
  GQuark domain;
  int code;
};

ErrorCode code_of(cudah264_status status) {
  switch (status) {
    case CUDAH264_ERROR_OPTION:
      return {GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS};
    case CUDAH264_ERROR_INPUT:
      return {GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT};
    case CUDAH264_ERROR_NO_DEVICE:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND};
    case CUDAH264_ERROR_MEMORY:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NO_SPACE_LEFT};
    case CUDAH264_ERROR_DEVICE:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED};
    case CUDAH264_ERROR_FILE:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_WRITE};
    default:
      return {GST_STREAM_ERROR, GST_STREAM_ERROR_ENCODE};
  }
}

void post(gpointer element, GstMessageType type, ErrorCode code, const char* text) {
  gst_element_message_full(GST_ELEMENT(element), type, code.domain, code.code, g_strdup(text), nullptr,
                           __FILE__, GST_FUNCTION, __LINE__);
}

}  // namespace

void post_error(gpointer element, const std::exception& error) {
  ErrorCode code = code_of(CUDAH264_ERROR_INTERNAL);
  const char* text = error.what();
  if (const auto* ours = dynamic_cast<const Failure*>(&error)) {
    code = code_of(ours->status());
  } else if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    code = code_of(CUDAH264_ERROR_MEMORY);
    text = "Out of host memory";
  }
  GST_ERROR_OBJECT(element, "%s", text);
  post(element, GST_MESSAGE_ERROR, code, text);
}

void post_warning(gpointer element, const std::string& text) {
  GST_WARNING_OBJECT(element, "%s", text.c_str());
  post(element, GST_MESSAGE_WARNING, code_of(CUDAH264_ERROR_OPTION), text.c_str());
}

void post_notices(gpointer element, cudah264_encoder* encoder) {
  cudah264_notice_kind kind = CUDAH264_NOTICE_NOTE;
  const char* text = nullptr;
  while (check(cudah264_next_notice(encoder, &kind, &text)) == CUDAH264_OK) {
    if (kind == CUDAH264_NOTICE_NOTE) {
      GST_WARNING_OBJECT(element, "%s", text);
    } else {
      post_warning(element, text);
    }
  }
}

}  // namespace cudah264::gst
