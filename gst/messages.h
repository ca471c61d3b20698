// The element's log, and its errors and warnings on the bus.
#pragma once

#include <gst/gst.h>

#include <exception>
#include <string>

#include "gst/library.h"

GST_DEBUG_CATEGORY_EXTERN(cudah264_debug);
#define GST_CAT_DEFAULT cudah264_debug

namespace cudah264::gst {

void post_error(gpointer element, const std::exception& error);
void post_warning(gpointer element, const std::string& text);
// Logs the encoder's notes, and posts its warnings.
void post_notices(gpointer element, cudah264_encoder* encoder);

// The edge between C and C++: what `body` throws becomes a bus error, and the result `failed`.
template <class Result, class Body>
Result guarded(gpointer element, Result failed, const Body& body) {
  try {
    return body();
  } catch (const std::exception& error) {
    post_error(element, error);
    return failed;
  }
}

}  // namespace cudah264::gst
