#include "gst/messages.h"

#include <new>

#include "common/support/error.h"

GST_DEBUG_CATEGORY(cudah264_debug);

namespace cudah264::gst {
namespace {

struct ErrorCode {
  GQuark domain;
  int code;
};

ErrorCode code_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::Settings:
      return {GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS};
    case Error::Kind::Input:
      return {GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT};
    case Error::Kind::NoDevice:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NOT_FOUND};
    case Error::Kind::OutOfMemory:
      return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_NO_SPACE_LEFT};
    case Error::Kind::Device:
      break;
  }
  return {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_FAILED};
}

void post(gpointer element, GstMessageType type, ErrorCode code, const char* text) {
  gst_element_message_full(GST_ELEMENT(element), type, code.domain, code.code, g_strdup(text), nullptr,
                           __FILE__, GST_FUNCTION, __LINE__);
}

}  // namespace

void post_error(gpointer element, const std::exception& error) {
  ErrorCode code{GST_STREAM_ERROR, GST_STREAM_ERROR_ENCODE};
  const char* text = error.what();
  if (const auto* ours = dynamic_cast<const Error*>(&error)) {
    code = code_of(ours->kind());
  } else if (dynamic_cast<const WriteError*>(&error) != nullptr) {
    code = {GST_RESOURCE_ERROR, GST_RESOURCE_ERROR_WRITE};
  } else if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) {
    code = code_of(Error::Kind::OutOfMemory);
    text = "Out of host memory";
  }
  GST_ERROR_OBJECT(element, "%s", text);
  post(element, GST_MESSAGE_ERROR, code, text);
}

void post_warning(gpointer element, const std::string& text) {
  GST_WARNING_OBJECT(element, "%s", text.c_str());
  post(element, GST_MESSAGE_WARNING, code_of(Error::Kind::Settings), text.c_str());
}

}  // namespace cudah264::gst
