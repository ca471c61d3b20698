// The programs' results.
#pragma once

#include <nlohmann/json.hpp>

namespace cudah264::bench {

// Ordered, because the fields of a result become the columns of a table.
using Json = nlohmann::ordered_json;

}  // namespace cudah264::bench
