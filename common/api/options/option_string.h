// x264enc's option-string: x264's own names and values, as in "keyint=60:no-scenecut:vbv-bufsize=2000".
#pragma once

#include "common/api/options/option_table.h"

namespace cudah264::api {

// Applies the names that stand for an option of ours. One warning names the rest, and any with a wrong value.
void apply_option_string(Wishes& wishes, const Value& value);

}  // namespace cudah264::api
