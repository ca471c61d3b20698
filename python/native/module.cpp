// cudah264._native: translates between Python's values and the C API's. _native.pyi has the signatures.
//
// A failure sets Python's error and returns a null object. Nothing here throws, because a C++ exception is
// not safe in a process that has loaded a second unwinder, as one that uses GStreamer has.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "python/native/encoder.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace cudah264::python {
namespace {

using Pair = std::pair<int32_t, int32_t>;
using Colour = std::tuple<int32_t, int32_t, int32_t, int32_t, int32_t>;
using Format = std::tuple<cudah264_pixel_format, int32_t, int32_t, Pair, Pair, Colour, Pair, bool, bool>;
using Plane = std::tuple<uintptr_t, ptrdiff_t, ptrdiff_t>;

struct Tensor {
  nb::ndarray<nb::ro> array;
};

const char* exception_name(cudah264_status status) {
  switch (status) {
    case CUDAH264_ERROR_ARGUMENT:
    case CUDAH264_ERROR_INPUT:
      return "InputError";
    case CUDAH264_ERROR_OPTION:
      return "OptionError";
    case CUDAH264_ERROR_STATE:
      return "StateError";
    case CUDAH264_ERROR_NO_DEVICE:
      return "NoDeviceError";
    case CUDAH264_ERROR_MEMORY:
      return "OutOfMemoryError";
    case CUDAH264_ERROR_DEVICE:
      return "DeviceError";
    case CUDAH264_ERROR_FILE:
      return "FileError";
    case CUDAH264_ERROR_CANCELLED:
      return "CancelledError";
    default:
      return "Error";
  }
}

// The library may quote a value that is cut short, or a path that is not UTF-8.
nb::object to_text(const char* text) {
  if (!text) return nb::none();
  return nb::steal(PyUnicode_DecodeUTF8(text, static_cast<Py_ssize_t>(std::strlen(text)), "replace"));
}

nb::object fail(cudah264_status status) {
  const nb::object message = to_text(cudah264_last_error());
  const nb::object type = nb::module_::import_("cudah264.errors").attr(exception_name(status));
  PyErr_SetObject(type.ptr(), message.ptr());
  return {};
}

nb::object none_or_fail(cudah264_status status) { return status < 0 ? fail(status) : nb::none(); }

nb::object done_or_fail(cudah264_status status) {
  return status < 0 ? fail(status) : nb::bool_(status != CUDAH264_AGAIN);
}

// While Python shuts down, it ends a daemon thread that asks for the GIL by unwinding its stack, which would
// abort the process at nanobind's noexcept frames. Such a thread sleeps here instead, as from Python 3.14 on.
template <typename Call>
cudah264_status without_gil(Call call) {
  struct SleepIfEnded {
    bool ended = true;
    ~SleepIfEnded() {
      while (ended) pause();  // NOLINT(bugprone-infinite-loop)
    }
  };
  PyThreadState* const thread = PyEval_SaveThread();
  const cudah264_status status = call();
  SleepIfEnded guard;
  PyEval_RestoreThread(thread);
  guard.ended = false;
  return status;
}

template <cudah264_status (*call)(cudah264_encoder*)>
nb::object call_without_gil(Encoder& encoder) {
  return none_or_fail(without_gil([&] { return call(encoder.handle()); }));
}

cudah264_format to_format(const Format& given) {
  const auto& [pixels, width, height, rate, aspect, colour, peaks, has_alpha, is_grey] = given;
  const auto& [primaries, transfer, matrix, range, chroma_location] = colour;
  return {.size = sizeof(cudah264_format),
          .pixels = pixels,
          .width = width,
          .height = height,
          .frame_rate = {rate.first, rate.second},
          .pixel_aspect = {aspect.first, aspect.second},
          .colour = {primaries, transfer, matrix, static_cast<cudah264_range>(range), chroma_location},
          .has_alpha = has_alpha,
          .is_grey = is_grey,
          .content_peak_nits = peaks.first,
          .mastering_peak_nits = peaks.second};
}

nb::object to_dict(const cudah264_stream_info& info) {
  const cudah264_colour& colour = info.colour;
  nb::dict fields;
  fields["width"] = info.width;
  fields["height"] = info.height;
  fields["pixel_aspect"] = Pair(info.pixel_aspect.numerator, info.pixel_aspect.denominator);
  fields["colour"] =
      Colour(colour.primaries, colour.transfer, colour.matrix, colour.range, colour.chroma_location);
  fields["profile_idc"] = info.profile_idc;
  fields["constraint_flags"] = info.constraint_flags;
  fields["level_idc"] = info.level_idc;
  fields["exceeds_level"] = info.exceeds_level != 0;
  fields["zero_latency"] = info.zero_latency != 0;
  fields["reorder_depth"] = info.reorder_depth;
  fields["held_frames"] = info.held_frames;
  fields["most_in_flight"] = info.most_in_flight;
  fields["average_kbps"] = info.average_kbps;
  fields["peak_kbps"] = info.peak_kbps;
  fields["chroma_format_idc"] = info.chroma_format_idc;
  fields["lossless"] = info.lossless != 0;
  fields["parameter_sets"] = nb::bytes(info.parameter_sets, info.parameter_sets_size);
  fields["avc_record"] = nb::bytes(info.avc_record, info.avc_record_size);
  return fields;
}

nb::object list_options() {
  nb::list table;
  auto option = CUDAH264_INIT(cudah264_option_info);
  for (int32_t index = 0; cudah264_option_at(index, &option) == CUDAH264_OK; ++index) {
    nb::dict choices;
    for (int32_t i = 0; i < option.choice_count; ++i)
      choices[option.choices[i].name] = option.choices[i].number;
    nb::dict fields;
    fields["name"] = option.name;
    fields["type"] = static_cast<int>(option.type);
    fields["description"] = option.description;
    fields["least"] = option.least;
    fields["most"] = option.most;
    fields["default_number"] = option.default_number;
    fields["default_text"] = to_text(option.default_text);
    fields["choices"] = choices;
    fields["live"] = option.live != 0;
    fields["ignored"] = option.ignored != 0;
    fields["stated_by_gstreamer"] = option.stated_by_gstreamer != 0;
    table.append(fields);
  }
  return table;
}

nb::object read_statistics(Encoder& encoder) {
  auto statistics = CUDAH264_INIT(cudah264_statistics);
  const cudah264_status status =
      without_gil([&] { return cudah264_get_statistics(encoder.handle(), &statistics); });
  if (status < 0) return fail(status);
  nb::dict stages;
  for (int32_t i = 0; i < statistics.stage_count; ++i) {
    stages[statistics.stages[i].name] = statistics.stages[i].microseconds_per_frame;
  }
  nb::dict fields;
  fields["on_gpu"] = statistics.on_gpu != 0;
  fields["frames"] = statistics.frames;
  fields["bytes"] = statistics.bytes;
  fields["mean_qp"] = statistics.mean_qp;
  fields["frames_from_host"] = statistics.frames_sent[CUDAH264_MEMORY_HOST];
  fields["frames_from_gpu"] = statistics.frames_sent[CUDAH264_MEMORY_DEVICE];
  fields["stage_microseconds"] = stages;
  return fields;
}

// The order is that of cudah264.session.Packet.
nb::object take_packets(Encoder& encoder) {
  constexpr const char* kTypeNames[] = {"I", "P", "B"};
  nb::list packets;
  for (const auto& [packet, data] : encoder.take_packets()) {
    packets.append(nb::make_tuple(
        nb::bytes(data.data(), data.size()), packet.pts, packet.dts, packet.duration, packet.key != 0,
        packet.reference != 0, packet.id, kTypeNames[packet.type], packet.mean_qp,
        nb::make_tuple(packet.psnr[0], packet.psnr[1], packet.psnr[2]), packet.lowest_sample,
        packet.highest_sample, packet.temporal_layer, packet.repairs != 0));
  }
  return packets;
}

void construct_frames(Frames* place, const std::vector<Plane>& planes, ptrdiff_t frame_step, Pair size,
                      bool on_gpu, uintptr_t cuda_stream, std::pair<float, float> value_range,
                      uint32_t field_flags, const std::vector<std::optional<int64_t>>& times,
                      int64_t duration, uint64_t first_id, bool key,
                      const std::vector<std::pair<int, nb::bytes>>& sei) {
  Frames& frames = *new (place) Frames{.step = frame_step};
  cudah264_frame& frame = frames.first;
  // NOLINTBEGIN(performance-no-int-to-ptr): Python holds addresses as numbers.
  for (size_t i = 0; i < std::min(planes.size(), std::size(frame.planes)); ++i) {
    const auto& [address, stride, sample_step] = planes[i];
    frame.planes[i] = reinterpret_cast<const void*>(address);
    frame.strides[i] = stride;
    frame.sample_steps[i] = sample_step;
  }
  frame.cuda_stream = reinterpret_cast<void*>(cuda_stream);
  // NOLINTEND(performance-no-int-to-ptr)
  frame.memory = on_gpu ? CUDAH264_MEMORY_DEVICE : CUDAH264_MEMORY_HOST;
  std::tie(frame.width, frame.height) = size;
  std::tie(frame.black, frame.white) = value_range;
  frame.duration = duration;
  frame.id = first_id;
  frame.flags = field_flags | (key ? CUDAH264_FRAME_KEY : 0);
  for (const auto& time : times) frames.times.push_back(time.value_or(CUDAH264_NO_TIME));
  for (const auto& [kind, data] : sei) {
    frames.sei.emplace_back(static_cast<cudah264_sei_kind>(kind), std::string(data.c_str(), data.size()));
  }
}

void bind_pixel_formats(nb::module_& module) {
  nb::enum_<cudah264_pixel_format> formats(module, "PixelFormat");
#define FORMAT(name) formats.value(#name, CUDAH264_##name)
  // clang-format off
  FORMAT(I420); FORMAT(Y42B); FORMAT(Y444); FORMAT(NV12); FORMAT(P010); FORMAT(P016); FORMAT(Y444_16);
  FORMAT(YUY2); FORMAT(UYVY); FORMAT(GRAY8); FORMAT(RGB); FORMAT(BGR); FORMAT(RGBX); FORMAT(BGRX);
  FORMAT(XRGB); FORMAT(XBGR); FORMAT(I420_10); FORMAT(I422_10); FORMAT(Y444_10); FORMAT(VUYA);
  FORMAT(RGB_PLANAR); FORMAT(RGB_PLANAR_16); FORMAT(RGB_FLOAT16); FORMAT(RGB_BFLOAT16); FORMAT(RGB_FLOAT32);
  // clang-format on
#undef FORMAT
}

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def(nb::init<nb::ndarray<nb::ro>>(), "capsule"_a.noconvert())
      .def_prop_ro("address",
                   [](const Tensor& self) { return reinterpret_cast<uintptr_t>(self.array.data()); })
      .def_prop_ro("shape",
                   [](const Tensor& self) {
                     return std::vector(self.array.shape_ptr(), self.array.shape_ptr() + self.array.ndim());
                   })
      .def_prop_ro("byte_strides",
                   [](const Tensor& self) {
                     std::vector strides(self.array.stride_ptr(),
                                         self.array.stride_ptr() + self.array.ndim());
                     for (int64_t& stride : strides) stride *= static_cast<int64_t>(self.array.itemsize());
                     return strides;
                   })
      .def_prop_ro("dtype",
                   [](const Tensor& self) { return Pair(self.array.dtype().code, self.array.dtype().bits); });
}

void bind_options(nb::class_<Encoder>& encoder) {
  encoder.def(
      "set_option",
      [](Encoder& self, const char* name, std::optional<const char*> value) {
        const char* text = value.value_or(nullptr);
        return none_or_fail(without_gil([&] { return cudah264_set_option(self.handle(), name, text); }));
      },
      "name"_a, "value"_a.none());
  encoder.def("get_option", [](Encoder& self, const char* name) {
    const char* value = nullptr;
    const cudah264_status status = cudah264_get_option(self.handle(), name, &value);
    return status < 0 ? fail(status) : to_text(value);
  });
  encoder.def("next_notice", [](Encoder& self) -> nb::object {
    cudah264_notice_kind kind{};
    const char* text = nullptr;
    const cudah264_status status = cudah264_next_notice(self.handle(), &kind, &text);
    if (status != CUDAH264_OK) return none_or_fail(status);
    return nb::make_tuple(static_cast<int>(kind), to_text(text));
  });
}

void bind_stream(nb::class_<Encoder>& encoder) {
  encoder.def("describe", [](Encoder& self, const Format& given) {
    const cudah264_format format = to_format(given);
    auto info = CUDAH264_INIT(cudah264_stream_info);
    const cudah264_status status = cudah264_describe(self.handle(), &format, &info);
    return status < 0 ? fail(status) : to_dict(info);
  });
  encoder.def("open", [](Encoder& self, const Format& given) {
    auto info = CUDAH264_INIT(cudah264_stream_info);
    const cudah264_status status = without_gil([&] { return self.open(to_format(given), info); });
    return status < 0 ? fail(status) : to_dict(info);
  });
  encoder.def("send", [](Encoder& self, const Frames& frames, size_t next) {
    const cudah264_status status = without_gil([&] { return self.send(frames, next); });
    return status < 0 ? fail(status) : nb::int_(next);
  });
  encoder.def("collect", [](Encoder& self, int64_t most_left) {
    return done_or_fail(without_gil([&] { return self.collect(most_left); }));
  });
  encoder.def("wait_until_read", [](Encoder& self) {
    return done_or_fail(without_gil([&] { return self.wait_until_read(); }));
  });
  encoder.def("take_packets", take_packets);
  encoder.def(
      "request_key_frame",
      [](Encoder& self, std::optional<int64_t> time) {
        return none_or_fail(cudah264_request_key_frame(self.handle(), time.value_or(CUDAH264_NO_TIME), 0));
      },
      "time"_a.none());
  encoder.def("invalidate", [](Encoder& self, int64_t time) {
    return none_or_fail(cudah264_invalidate(self.handle(), time));
  });
  encoder.def("drain", call_without_gil<cudah264_drain>);
  encoder.def("finish", call_without_gil<cudah264_finish>);
  encoder.def("cancel", call_without_gil<cudah264_cancel>);
  encoder.def("stop", [](Encoder& self) { return none_or_fail(without_gil([&] { return self.stop(); })); });
  encoder.def("statistics", read_statistics);
}

void bind(nb::module_& module) {
  nb::set_leak_warnings(false);  // A daemon thread's encoder is still there when Python ends.
  bind_pixel_formats(module);
  bind_tensor(module);
  nb::class_<Frames>(module, "Frames")
      .def("__init__", construct_frames, nb::kw_only(), "planes"_a, "frame_step"_a, "size"_a, "on_gpu"_a,
           "cuda_stream"_a, "value_range"_a, "field_flags"_a, "times"_a, "duration"_a, "first_id"_a, "key"_a,
           "sei"_a);
  nb::class_<Encoder> encoder(module, "Encoder");
  encoder.def(nb::init<>());
  bind_options(encoder);
  bind_stream(encoder);
  module.def("create_memory_file", []() -> nb::object {
    const int file = memfd_create("cudah264", MFD_CLOEXEC);
    return file < 0 ? nb::steal(PyErr_SetFromErrno(PyExc_OSError)) : nb::int_(file);
  });
  module.def("version", cudah264_version);
  module.def("options", list_options);
  module.def("free_kept", []() -> nb::object {
    const cudah264_status status = without_gil([] { return cudah264_free_kept(); });
    return status < 0 ? fail(status) : nb::none();
  });
  module.def("count_gpus", []() -> nb::object {
    int32_t count = 0;
    const cudah264_status status = without_gil([&] { return cudah264_count_gpus(&count); });
    return status < 0 ? fail(status) : nb::int_(count);
  });
}

}  // namespace
}  // namespace cudah264::python

NB_MODULE(_native, module) { cudah264::python::bind(module); }  // NOLINT: nanobind's macro.
