#include "gst/statistics.h"

#include <span>

namespace cudah264::gst {

Owned<GstStructure> stream_statistics(cudah264_encoder* encoder, const cudah264_device_info* device) {
  auto totals = CUDAH264_INIT(cudah264_statistics);
  check(cudah264_get_statistics(encoder, &totals));
  const Owned<GstStructure> stages = own(gst_structure_new_empty("microseconds-per-frame"));
  for (const cudah264_stage_time& stage : std::span(totals.stages, totals.stage_count)) {
    // Other characters would not survive the structure's text form.
    const Owned<gchar> field =
        own(g_strcanon(g_strdup(stage.name), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_", '-'));
    gst_structure_set(stages.get(), field.get(), G_TYPE_DOUBLE, stage.microseconds_per_frame, nullptr);
  }

  Owned<GstStructure> stats = own(gst_structure_new_empty("cudah264enc-stats"));
  const auto set = [&](const char* field, GType type, auto value) {
    gst_structure_set(stats.get(), field, type, value, nullptr);
  };
  set("backend", G_TYPE_STRING, device == nullptr ? "none" : device->is_gpu != 0 ? "cuda" : "cpu");
  set("device", G_TYPE_STRING, device != nullptr ? device->name : "");
  set("frames", G_TYPE_UINT64, totals.frames);
  set("bytes", G_TYPE_UINT64, totals.bytes);
  set("mean-qp", G_TYPE_DOUBLE, totals.mean_qp);
  set("pageable-frames", G_TYPE_UINT64, totals.frames_sent[CUDAH264_MEMORY_HOST]);
  set("pinned-frames", G_TYPE_UINT64, totals.frames_sent[CUDAH264_MEMORY_PINNED]);
  set("device-frames", G_TYPE_UINT64, totals.frames_sent[CUDAH264_MEMORY_DEVICE]);
  set("stage-times", GST_TYPE_STRUCTURE, stages.get());
  return stats;
}

Owned<GstStructure> frame_statistics(const cudah264_packet& packet) {
  const bool idr = packet.type == CUDAH264_PICTURE_I;
  Owned<GstStructure> stats = own(gst_structure_new_empty("cudah264enc-frame"));
  const auto set = [&](const char* field, GType kind, auto value) {
    gst_structure_set(stats.get(), field, kind, value, nullptr);
  };
  set("running-time", G_TYPE_UINT64, static_cast<guint64>(packet.pts));
  set("type", G_TYPE_STRING, idr ? "I" : packet.type == CUDAH264_PICTURE_P ? "P" : "B");
  set("idr", G_TYPE_BOOLEAN, idr ? TRUE : FALSE);
  set("size", G_TYPE_UINT, static_cast<guint>(packet.data_size));
  set("qp", G_TYPE_DOUBLE, packet.mean_qp);
  set("psnr-y", G_TYPE_DOUBLE, packet.psnr[0]);
  set("psnr-u", G_TYPE_DOUBLE, packet.psnr[1]);
  set("psnr-v", G_TYPE_DOUBLE, packet.psnr[2]);
  return stats;
}

}  // namespace cudah264::gst
