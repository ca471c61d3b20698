// Sends live video over RTP on loopback, loses some of it, and recovers without a key frame.
//
// The receiver notices a gap in the sequence numbers, and reports the RTP timestamp of the last frame that it
// has whole. Here that report is a function call; between two machines it would be an RTCP message. The
// receiver shows its last good picture until the repair arrives, whose packets the sender marks.
//
//   rtp-recovery RECEIVED.h264
#include <gst/gst.h>
#include <gst/rtp/gstrtpbuffer.h>

#include <cstdio>
#include <optional>

namespace {

constexpr int kFramesPerSecond = 30;
constexpr int kRtpClock = 90000;
constexpr guint8 kRepairExtension = 1;  // The id of the RTP header extension that marks a repair.

constexpr const char* kReceiver =
    "udpsrc name=in address=127.0.0.1 port=0"
    " caps=application/x-rtp,media=video,encoding-name=H264,clock-rate=90000"
    " ! rtph264depay ! video/x-h264,stream-format=byte-stream,alignment=au ! filesink name=file async=false";
constexpr const char* kSender =
    "videotestsrc is-live=true num-buffers=90 pattern=ball ! video/x-raw,width=160,height=96,framerate=30/1"
    " ! cudah264enc name=encoder speed-preset=veryfast bitrate=200 gop-size=-1 recovery-window=1000"
    " ! rtph264pay timestamp-offset=0 ! udpsink name=out host=127.0.0.1";

class RtpPacket {
 public:
  RtpPacket(GstBuffer* buffer, GstMapFlags access)
      : is_valid(gst_rtp_buffer_map(buffer, access, &rtp) != FALSE) {}
  ~RtpPacket() {
    if (is_valid) gst_rtp_buffer_unmap(&rtp);
  }
  RtpPacket(const RtpPacket&) = delete;
  RtpPacket& operator=(const RtpPacket&) = delete;

  GstRTPBuffer rtp = GST_RTP_BUFFER_INIT;
  const bool is_valid;
};

// The payloader passes the encoder's meta on to each packet of the frame.
gboolean mark_repair(GstBuffer** buffer, guint /*index*/, gpointer /*data*/) {
  GstCustomMeta* meta = gst_buffer_get_custom_meta(*buffer, "GstCudaH264FrameMeta");
  gboolean repairs = FALSE;
  if (meta != nullptr) gst_structure_get_boolean(gst_custom_meta_get_structure(meta), "repairs", &repairs);
  if (repairs == FALSE) return TRUE;
  *buffer = gst_buffer_make_writable(*buffer);
  RtpPacket packet(*buffer, GST_MAP_READWRITE);
  const guint8 mark = 1;
  return gst_rtp_buffer_add_extension_onebyte_header(&packet.rtp, kRepairExtension, &mark, 1);
}

GstPadProbeReturn before_sending(GstPad* /*pad*/, GstPadProbeInfo* probe, gpointer /*data*/) {
  if ((GST_PAD_PROBE_INFO_TYPE(probe) & GST_PAD_PROBE_TYPE_BUFFER_LIST) != 0) {
    GstBufferList* list = gst_buffer_list_make_writable(GST_PAD_PROBE_INFO_BUFFER_LIST(probe));
    gst_buffer_list_foreach(list, mark_repair, nullptr);
    GST_PAD_PROBE_INFO_DATA(probe) = list;
  } else {
    GstBuffer* buffer = GST_PAD_PROBE_INFO_BUFFER(probe);
    mark_repair(&buffer, 0, nullptr);
    GST_PAD_PROBE_INFO_DATA(probe) = buffer;
  }
  return GST_PAD_PROBE_OK;
}

// At the sender. With no offset, an RTP timestamp is the running time. The first lost frame came after the
// last good one, and any time between the two will do.
void report_loss(GstElement* encoder, guint32 last_good_timestamp) {
  const GstClockTime last_good = gst_util_uint64_scale(last_good_timestamp, GST_SECOND, kRtpClock);
  g_signal_emit_by_name(encoder, "invalidate", last_good + GST_SECOND / kFramesPerSecond / 2);
}

struct Receiver {
  GstElement* encoder = nullptr;
  int frames_sent = 0;
  std::optional<guint16> next_sequence;
  guint32 last_good_timestamp = 0;
  bool waits_for_repair = false;

  // Stands in for a bad network.
  bool loses(RtpPacket& packet) {
    const int frame = frames_sent;
    if (gst_rtp_buffer_get_marker(&packet.rtp) != FALSE) ++frames_sent;
    return frame == 20 || (frame >= 45 && frame < 52);
  }

  bool takes(RtpPacket& packet) {
    const guint16 sequence = gst_rtp_buffer_get_seq(&packet.rtp);
    const bool follows = sequence == next_sequence.value_or(sequence);
    next_sequence = static_cast<guint16>(sequence + 1);
    if (!follows) {
      std::printf("loss noticed at frame %d\n", frames_sent);
      waits_for_repair = true;
      report_loss(encoder, last_good_timestamp);
    } else if (waits_for_repair && gst_rtp_buffer_get_extension_onebyte_header(
                                       &packet.rtp, kRepairExtension, 0, nullptr, nullptr) != FALSE) {
      std::printf("repaired at frame %d\n", frames_sent);
      waits_for_repair = false;
    }
    if (!waits_for_repair && gst_rtp_buffer_get_marker(&packet.rtp) != FALSE)
      last_good_timestamp = gst_rtp_buffer_get_timestamp(&packet.rtp);
    return !waits_for_repair;
  }
};

GstPadProbeReturn after_receiving(GstPad* /*pad*/, GstPadProbeInfo* probe, gpointer data) {
  Receiver& receiver = *static_cast<Receiver*>(data);
  RtpPacket packet(GST_PAD_PROBE_INFO_BUFFER(probe), GST_MAP_READ);
  return packet.is_valid && !receiver.loses(packet) && receiver.takes(packet) ? GST_PAD_PROBE_OK
                                                                              : GST_PAD_PROBE_DROP;
}

bool reaches_its_end(GstElement* pipeline) {
  g_autoptr(GstBus) bus = gst_element_get_bus(pipeline);
  g_autoptr(GstMessage) message = gst_bus_timed_pop_filtered(
      bus, GST_CLOCK_TIME_NONE, static_cast<GstMessageType>(GST_MESSAGE_EOS | GST_MESSAGE_ERROR));
  if (GST_MESSAGE_TYPE(message) == GST_MESSAGE_EOS) return true;
  g_autoptr(GError) error = nullptr;
  gst_message_parse_error(message, &error, nullptr);
  g_printerr("%s\n", error->message);
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  gst_init(&argc, &argv);
  if (argc != 2) {
    g_printerr("usage: rtp-recovery RECEIVED.h264\n");
    return 2;
  }
  g_autoptr(GError) error = nullptr;
  g_autoptr(GstElement) sending = gst_parse_launch(kSender, &error);
  g_autoptr(GstElement) receiving = error == nullptr ? gst_parse_launch(kReceiver, &error) : nullptr;
  if (error != nullptr) {
    g_printerr("%s\n", error->message);
    return 1;
  }
  g_autoptr(GstElement) encoder = gst_bin_get_by_name(GST_BIN(sending), "encoder");
  g_autoptr(GstElement) out = gst_bin_get_by_name(GST_BIN(sending), "out");
  g_autoptr(GstElement) in = gst_bin_get_by_name(GST_BIN(receiving), "in");
  g_autoptr(GstElement) file = gst_bin_get_by_name(GST_BIN(receiving), "file");
  g_object_set(file, "location", argv[1], nullptr);

  Receiver receiver{.encoder = encoder};
  g_autoptr(GstPad) in_pad = gst_element_get_static_pad(in, "src");
  g_autoptr(GstPad) out_pad = gst_element_get_static_pad(out, "sink");
  gst_pad_add_probe(in_pad, GST_PAD_PROBE_TYPE_BUFFER, after_receiving, &receiver, nullptr);
  gst_pad_add_probe(out_pad,
                    static_cast<GstPadProbeType>(GST_PAD_PROBE_TYPE_BUFFER | GST_PAD_PROBE_TYPE_BUFFER_LIST),
                    before_sending, nullptr, nullptr);

  bool ended = false;
  if (gst_element_set_state(receiving, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE) {
    int port = 0;
    g_object_get(in, "port", &port, nullptr);
    g_object_set(out, "port", port, nullptr);
    gst_element_set_state(sending, GST_STATE_PLAYING);
    ended = reaches_its_end(sending);
    gst_element_send_event(receiving, gst_event_new_eos());
  }
  ended = reaches_its_end(receiving) && ended;
  gst_element_set_state(receiving, GST_STATE_NULL);
  gst_element_set_state(sending, GST_STATE_NULL);
  return ended ? 0 : 1;
}
