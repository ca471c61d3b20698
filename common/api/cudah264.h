/* libcudah264 encodes H.264 with CUDA kernels, on GPUs with or without a hardware encoder.
 *
 * This header is the reference. A program takes these steps:
 *
 *     cudah264_create()       makes an encoder;
 *     cudah264_set_option()   sets any of its options by name;
 *     cudah264_open()         states the size and pixel format of the frames;
 *     cudah264_send()         hands in a frame;
 *     cudah264_receive()      takes out a packet, which is one coded frame;
 *     cudah264_finish()       says that no frame follows, after which the remaining packets are received;
 *     cudah264_close()        frees the encoder.
 *
 * Errors. A call returns a negative status when it fails, and cudah264_last_error() then has a sentence that
 * names the cause. A null pointer, a wrong size, an unknown option or a call out of turn is such a failure,
 * and leaves the encoder as it was.
 *
 * Structures. Each that a call takes begins with its own size, so that later versions can add fields at the
 * end. Start one with CUDAH264_INIT(type), which sets the size and zeroes the rest. Zero is the usual value
 * of every field, except for a format's width and height and a frame's planes, strides and pts.
 *
 * Threads. One thread can drive an encoder alone, and with CUDAH264_NO_WAIT it never waits for a frame to be
 * coded. Or one thread may send (and drain and finish) while another receives. cudah264_open(),
 * cudah264_use_device(), cudah264_stop() and cudah264_reset() are refused while another thread is in one of
 * them, or sends or receives, and so is a second sender or receiver. cudah264_close() must not overlap any
 * call on its encoder. Any thread may make the other calls at any time. Different encoders are independent.
 *
 * Processes. A forked child cannot use the encoders or devices that it inherits, except to close them. It can
 * make new ones. Those have only the CPU backend if the parent had used CUDA, which does not survive a fork.
 *
 * Times are in nanoseconds, on any clock that the caller likes.
 */
#ifndef CUDAH264_H
#define CUDAH264_H

/* NOLINTBEGIN: this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#define CUDAH264_INIT(type) \
  type { sizeof(type) }
#else
#define CUDAH264_INIT(type) ((type){.size = sizeof(type)})
#endif

#ifndef CUDAH264_API
#define CUDAH264_API __attribute__((visibility("default")))
#endif

/* ---- Statuses ---- */

typedef enum cudah264_status {
  CUDAH264_OK = 0,
  CUDAH264_AGAIN = 1, /* The call would have had to wait, and did nothing. */
  CUDAH264_END = 2,   /* There is no more to take. */

  CUDAH264_ERROR_ARGUMENT = -1,  /* A null pointer, a structure of the wrong size or an unknown constant. */
  CUDAH264_ERROR_OPTION = -2,    /* An unknown option, a bad value, or settings that H.264 cannot code. */
  CUDAH264_ERROR_INPUT = -3,     /* The frame is unusable. It was not taken, and later ones may follow. */
  CUDAH264_ERROR_STATE = -4,     /* The call came out of turn. */
  CUDAH264_ERROR_NO_DEVICE = -5, /* There is no usable GPU. */
  CUDAH264_ERROR_MEMORY = -6,    /* Memory ran out, on the host or on the GPU. */
  CUDAH264_ERROR_DEVICE = -7,    /* The GPU failed. */
  CUDAH264_ERROR_FILE = -8,      /* The file of the option recon-location could not be written. */
  CUDAH264_ERROR_CANCELLED = -9, /* cudah264_cancel() was called. */
  CUDAH264_ERROR_INTERNAL = -10
} cudah264_status;

/* The cause of the calling thread's last failure. The text lasts until that thread's next failure. */
CUDAH264_API const char* cudah264_last_error(void);

/* The library's version, such as "1.1.0". */
CUDAH264_API const char* cudah264_version(void);

/* ---- Encoders ---- */

typedef struct cudah264_encoder cudah264_encoder;

/* Makes an encoder with default options. This does not touch the GPU. */
CUDAH264_API cudah264_status cudah264_create(cudah264_encoder** encoder);

/* Drops whatever is in flight and frees the encoder. A null encoder is allowed. */
CUDAH264_API cudah264_status cudah264_close(cudah264_encoder* encoder);

/* ---- Options ----
 *
 * Options have the names of the GStreamer element's properties, and an underscore may stand for a hyphen. A
 * value is text: a number, "true" or "false", the name or number of a choice, or flags joined by "+". A null
 * value unsets the option. A live option applies from the next frame sent; any other from the next
 * cudah264_open(). The mode of rate control is settled there too, so a bitrate that is first set on an open
 * encoder only caps it. */

CUDAH264_API cudah264_status cudah264_set_option(cudah264_encoder* encoder, const char* name,
                                                 const char* value);

/* Gives the value that was set, or else the default; choices, flags and booleans come as numbers. The text
 * lasts until the calling thread next calls this function. */
CUDAH264_API cudah264_status cudah264_get_option(cudah264_encoder* encoder, const char* name,
                                                 const char** value);

typedef enum cudah264_option_type {
  CUDAH264_OPTION_BOOLEAN,
  CUDAH264_OPTION_SIGNED,
  CUDAH264_OPTION_UNSIGNED,
  CUDAH264_OPTION_FLOAT,
  CUDAH264_OPTION_DOUBLE,
  CUDAH264_OPTION_CHOICE, /* One of `choices`. */
  CUDAH264_OPTION_FLAGS,  /* Any number of `choices`. */
  CUDAH264_OPTION_TEXT
} cudah264_option_type;

typedef struct cudah264_choice {
  int32_t number;
  const char* name;
  const char* description;
} cudah264_choice;

/* Its pointers last for good. */
typedef struct cudah264_option_info {
  uint32_t size;
  cudah264_option_type type;
  const char* name;
  const char* description;
  double least; /* The range of a number. */
  double most;
  double default_number;
  const char* default_text; /* Of a text; may be null. */
  const cudah264_choice* choices;
  int32_t choice_count;
  int32_t live;    /* It may change while frames are being sent. */
  int32_t ignored; /* It exists so that settings for x264enc or nvh264enc load, and does nothing. */
  /* GStreamer has its own way to state it, such as caps, so the element adds no property for it. */
  int32_t stated_by_gstreamer;
} cudah264_option_info;

/* Describes the options from index 0, and returns CUDAH264_END after the last. */
CUDAH264_API cudah264_status cudah264_option_at(int32_t index, cudah264_option_info* info);

typedef enum cudah264_notice_kind {
  CUDAH264_NOTICE_NOTE,    /* For a log: an option is ignored, or was limited to what is possible. */
  CUDAH264_NOTICE_WARNING, /* For the user: the stream is not what was asked for. */
  CUDAH264_NOTICE_NO_GPU   /* For the user: backend=auto found no GPU, and the CPU stands in. */
} cudah264_notice_kind;

/* Takes the oldest of the sentences that opening an encoder or its device, or sending a frame, has left, or
 * returns CUDAH264_END. The text lasts until the calling thread next calls this function. */
CUDAH264_API cudah264_status cudah264_next_notice(cudah264_encoder* encoder, cudah264_notice_kind* kind,
                                                  const char** text);

/* ---- Devices ----
 *
 * An encoder finds its own device, by the options backend and cuda-device-id, and works in that GPU's primary
 * context, which is the one that the CUDA runtime, PyTorch, JAX and CuPy use. These calls are needed only for
 * another context, or for pinned memory. The library never resets a device or changes its flags. */

typedef struct cudah264_device cudah264_device;

/* How many GPUs the driver offers; 0 with no driver, or in a build without CUDA. This creates no context. */
CUDAH264_API cudah264_status cudah264_count_gpus(int32_t* count);

/* Frees what the library keeps from one encoder to the next, which is device memory, pinned memory, threads
 * and its hold on each primary context. Encoders that are open go on. It may wait for all work on the GPU. */
CUDAH264_API cudah264_status cudah264_free_kept(void);

/* Opens the device that the encoder's options name. The encoder is not changed, but for a notice. */
CUDAH264_API cudah264_status cudah264_device_open(cudah264_encoder* encoder, cudah264_device** device);

/* Makes a device of the caller's CUcontext. `release`, unless null, is called with `opaque` once the library
 * has no more use for the context, also when this call fails. */
CUDAH264_API cudah264_status cudah264_device_share(void* cu_context, void (*release)(void* opaque),
                                                   void* opaque, cudah264_device** device);

/* Gives up the handle. The device itself lasts while an encoder or pinned memory needs it. Null is allowed.
 */
CUDAH264_API cudah264_status cudah264_device_close(cudah264_device* device);

typedef struct cudah264_device_info {
  uint32_t size;
  int32_t is_gpu;
  char name[256]; /* "NVIDIA H100 80GB HBM3", or "CPU". */
} cudah264_device_info;

CUDAH264_API cudah264_status cudah264_device_describe(const cudah264_device* device,
                                                      cudah264_device_info* info);

/* Makes the encoder work on this device from its next cudah264_open(). With null, it finds its own again. */
CUDAH264_API cudah264_status cudah264_use_device(cudah264_encoder* encoder, const cudah264_device* device);

/* Host memory for CUDAH264_MEMORY_PINNED, aligned to 256 bytes. */
CUDAH264_API cudah264_status cudah264_pinned_allocate(const cudah264_device* device, size_t bytes,
                                                      void** memory);
CUDAH264_API cudah264_status cudah264_pinned_free(void* memory);

/* ---- Pictures ---- */

/* Planes come in the order Y, Cb, Cr or R, G, B, so YV12 and GBR are a matter of swapping pointers. Samples
 * of more than 8 bits are little-endian. Whatever comes in is converted on the device to 8 bits, in 4:2:0
 * unless the option profile is high-4:4:4 or a lossless stream needs 4:4:4. */
typedef enum cudah264_pixel_format {
  CUDAH264_I420,
  CUDAH264_Y42B, /* Planar 4:2:2. */
  CUDAH264_Y444,
  CUDAH264_NV12,
  CUDAH264_P010,
  CUDAH264_P016, /* Also P012. */
  CUDAH264_Y444_16,
  CUDAH264_YUY2,
  CUDAH264_UYVY,
  CUDAH264_GRAY8,
  CUDAH264_RGB, /* These six are packed, and named by their bytes in memory. Alpha counts as X. */
  CUDAH264_BGR,
  CUDAH264_RGBX,
  CUDAH264_BGRX,
  CUDAH264_XRGB,
  CUDAH264_XBGR,
  CUDAH264_I420_10, /* These three are planar, with the low 10 bits of each word in use. */
  CUDAH264_I422_10,
  CUDAH264_Y444_10,
  CUDAH264_VUYA,
  CUDAH264_RGB_PLANAR, /* These five may have any cudah264_frame.sample_steps. */
  CUDAH264_RGB_PLANAR_16,
  CUDAH264_RGB_FLOAT16,
  CUDAH264_RGB_BFLOAT16,
  CUDAH264_RGB_FLOAT32
} cudah264_pixel_format;

typedef enum cudah264_range {
  CUDAH264_RANGE_USUAL, /* Full for RGB and for lossless grey, and limited for all else. */
  CUDAH264_RANGE_LIMITED,
  CUDAH264_RANGE_FULL
} cudah264_range;

/* The first three are code points of H.264's Tables E-3 to E-5, as in FFmpeg, but 0 too means unspecified. */
typedef struct cudah264_colour {
  int32_t primaries;
  int32_t transfer;
  int32_t matrix;
  cudah264_range range;
  int32_t chroma_location; /* From 0 to 5, as in Figure E-1. 0 is MPEG-2's: left, and between two rows. */
} cudah264_colour;

typedef struct cudah264_fraction {
  int32_t numerator;
  int32_t denominator;
} cudah264_fraction;

/* The frames that will be sent. */
typedef struct cudah264_format {
  uint32_t size;
  cudah264_pixel_format pixels;
  int32_t width; /* In 4:2:0, an odd side is coded with one line repeated. */
  int32_t height;
  cudah264_fraction frame_rate;   /* Zero where it is not known. Rate control follows the frames' times. */
  cudah264_fraction pixel_aspect; /* Zero is square. */
  /* YUV is coded with this colour. RGB keeps its primaries and transfer (sRGB's where unspecified), and
   * becomes limited-range BT.709, or BT.601 up to 576 lines, as players assume. The options colour-matrix and
   * colour-range choose otherwise. In a lossless stream RGB stays as it is, and grey is usually full-range.
   */
  cudah264_colour colour;
  /* Only lossless coding heeds these two. The X or A of the pixels means something, so dropping it is warned
   * of; and R, G and B are the same in every pixel, so they are coded once. */
  int32_t has_alpha;
  int32_t is_grey;
  /* For the option tone-map, where the transfer is PQ: the stream's MaxCLL, and the peak of its mastering
   * display. Each is 0 where it is not known. */
  int32_t content_peak_nits;
  int32_t mastering_peak_nits;
} cudah264_format;

/* The stream that a format and the options give. */
typedef struct cudah264_stream_info {
  uint32_t size;
  int32_t width;
  int32_t height;
  cudah264_fraction pixel_aspect;
  cudah264_colour colour;
  int32_t profile_idc; /* These three are the first bytes of the SPS. */
  int32_t constraint_flags;
  int32_t level_idc;
  int32_t exceeds_level;  /* The option level names none that holds the pictures' size and rate. */
  int32_t zero_latency;   /* The tune is for live video. */
  int32_t reorder_depth;  /* By how many frames a DTS may lie before its PTS; 0 without B-frames. */
  int32_t held_frames;    /* How many later frames may have to come in before a frame comes out. */
  int32_t most_in_flight; /* How many frames the encoder takes before a packet has to be received. */
  int32_t average_kbps;   /* 0 where quality is the target. */
  int32_t peak_kbps;      /* 0 where nothing caps the rate. */
  /* The SPS and the PPS, with start codes, and as the AVCDecoderConfigurationRecord that MP4 and Matroska
   * store. Every key frame carries them too. */
  uint32_t parameter_sets_size;
  uint8_t parameter_sets[256];
  uint32_t avc_record_size;
  uint8_t avc_record[256];
  int32_t temporal_layers; /* From 1 to 3. */
  /* 1 is 4:2:0, and 3 is 4:4:4. Here a colour.matrix of 0 means that the planes are G, B and R. */
  int32_t chroma_format_idc;
  int32_t lossless; /* Coding loses nothing. Where the conversion before it does, a warning says so. */
} cudah264_stream_info;

/* Says what cudah264_open() would give. This changes nothing, and does not touch the GPU. */
CUDAH264_API cudah264_status cudah264_describe(cudah264_encoder* encoder, const cudah264_format* format,
                                               cudah264_stream_info* info);

/* Leaves the notices that cudah264_open() would, for a caller that wants them before it opens. */
CUDAH264_API cudah264_status cudah264_review(cudah264_encoder* encoder, const cudah264_format* format);

/* Gets ready for frames of this format. `info` may be null.
 *
 * Once every packet has been received, an open encoder may be opened again, for another format or other
 * options. It goes on with a key frame. Unless it was finished or stopped, it is still the same stream: its
 * DTS keeps rising, and the bits that it has sent still count against its rate and buffer. */
CUDAH264_API cudah264_status cudah264_open(cudah264_encoder* encoder, const cudah264_format* format,
                                           cudah264_stream_info* info);

/* ---- Frames in ---- */

#define CUDAH264_NO_TIME INT64_MIN

typedef enum cudah264_memory {
  CUDAH264_MEMORY_HOST,   /* Any host memory. It has been copied when cudah264_send() returns. */
  CUDAH264_MEMORY_PINNED, /* From cudah264_pinned_allocate(). It is read later, in place. */
  CUDAH264_MEMORY_DEVICE  /* GPU memory in the encoder's context. It is read later, in place. */
} cudah264_memory;

/* A part of a frame, in its own pixels, that background-blur leaves sharp. */
typedef struct cudah264_region {
  int32_t x;
  int32_t y;
  int32_t width;
  int32_t height;
  int32_t delta_qp; /* Added to the QP there, so negative is better. */
} cudah264_region;

typedef enum cudah264_sei_kind {
  CUDAH264_SEI_USER_DATA, /* user_data_unregistered: a UUID of 16 bytes, and then any data. */
  CUDAH264_SEI_CAPTIONS   /* CEA-708 cc_data triplets, which are sent as ATSC A/53 says. */
} cudah264_sei_kind;

typedef struct cudah264_sei {
  cudah264_sei_kind kind;
  const uint8_t* data;
  size_t data_size;
} cudah264_sei;

enum {
  CUDAH264_FRAME_KEY = 1,           /* Code this frame as an IDR. */
  CUDAH264_FRAME_DISCONTINUITY = 2, /* The clock may have been set back on purpose, as after a seek. */
  /* Host memory stays as it is until `release` is called. A file's frames are then copied side by side. */
  CUDAH264_FRAME_READ_LATER = 4,
  /* For the option deinterlace: the frame is two fields, and the one with the top row is the earlier, */
  CUDAH264_FRAME_TOP_FIELD_FIRST = 8,
  CUDAH264_FRAME_BOTTOM_FIELD_FIRST = 16 /* or the later. With neither, the frame is progressive. */
};

typedef struct cudah264_frame {
  uint32_t size;
  cudah264_memory memory;
  /* Zero for the format's. A frame of another size is scaled to the stream's. */
  int32_t width;
  int32_t height;
  const void* planes[3];
  ptrdiff_t strides[3]; /* Bytes from one row to the next. They may be negative. */
  /* For planar and float RGB: bytes from one sample to the next in a row, which may be negative, or 0 where
   * the samples adjoin. So the planes may interleave, as a tensor of height x width x 3 has them, or all be
   * the same one, for grey. */
  ptrdiff_t sample_steps[3];
  /* For float RGB: the values of black and of white. Two zeros mean 0 and 1. Values beyond are clamped. */
  float black;
  float white;
  /* For device memory: the CUstream that writes the frame, or null for the default one. The GPU waits for the
   * work that the stream holds now; the CPU does not. */
  void* cuda_stream;

  /* When the frame is shown, or CUDAH264_NO_TIME to follow the frame before it. A time that does not rise is
   * moved past the one before, so that every container takes the stream. */
  int64_t pts;
  int64_t duration; /* 0 where it is not known. */
  uint64_t id;      /* Any number. It comes back in the frame's packet. */
  uint32_t flags;

  /* These arrays are copied. */
  int32_t region_count;
  const cudah264_region* regions;
  int32_t sei_count;
  const cudah264_sei* sei;

  /* If cudah264_send() returns CUDAH264_OK, this is called once with `opaque`, on any thread, when the pixels
   * have been read or dropped. It must not call the encoder. Without it, pinned and device memory must stay
   * as it is until the frame's packet has been received. */
  void (*release)(void* opaque);
  void* opaque;
} cudah264_frame;

/* How long a call may wait, in milliseconds, before it returns CUDAH264_AGAIN. */
enum { CUDAH264_NO_WAIT = 0, CUDAH264_WAIT = -1 };

/* Hands in a frame. While the encoder is full, this waits. It is full when the device is behind, which
 * passes, and when it holds most_in_flight frames, which only cudah264_receive() ends. So a lone thread
 * receives a packet whenever this returns CUDAH264_AGAIN; one is then on its way. */
CUDAH264_API cudah264_status cudah264_send(cudah264_encoder* encoder, const cudah264_frame* frame,
                                           int32_t wait_ms);

/* Asks for a key frame at the first frame from `time` on, or with CUDAH264_NO_TIME at the next frame sent.
 *
 * A time at or before the last key frame is served already. With fixed GOPs (key-int-max without scenecut), a
 * time that has passed is served by the next regular key frame, so that the GOPs stay fixed. Requests wait
 * while a key frame is less than the option min-force-key-unit-interval behind. `id` comes back in the packet
 * of the IDR that serves the request, or of the next IDR if that one has been received already. */
CUDAH264_API cudah264_status cudah264_request_key_frame(cudah264_encoder* encoder, int64_t time, uint64_t id);

/* Says that the receiver lacks the frame whose packet had this pts, and perhaps any later one. The next frame
 * sent is predicted only from earlier frames. It is an IDR where none of those is stored any more, and always
 * without the option recovery-window. The time may be off by a millisecond. A time after the last frame sent
 * does nothing, and CUDAH264_NO_TIME brings an IDR. */
CUDAH264_API cudah264_status cudah264_invalidate(cudah264_encoder* encoder, int64_t pts_of_first_lost_frame);

/* Has every frame so far coded, without waiting for later ones. This does not wait, and frames may follow. */
CUDAH264_API cudah264_status cudah264_drain(cudah264_encoder* encoder);

/* The same, and ends the stream: after its last packet, cudah264_receive() returns CUDAH264_END. */
CUDAH264_API cudah264_status cudah264_finish(cudah264_encoder* encoder);

/* ---- Packets out ---- */

typedef enum cudah264_picture_type {
  CUDAH264_PICTURE_I, /* Always an IDR. */
  CUDAH264_PICTURE_P,
  CUDAH264_PICTURE_B
} cudah264_picture_type;

/* Its pointers last until the encoder's next cudah264_receive() or cudah264_close(). */
typedef struct cudah264_packet {
  uint32_t size;
  cudah264_picture_type type;
  const uint8_t* data; /* One access unit, framed as the option stream-format says. */
  size_t data_size;
  int64_t pts;
  int64_t dts;      /* It rises, and is never after pts. With B-frames it starts before the first pts. */
  int64_t duration; /* The frame's own, or else an estimate. */
  uint64_t id;
  int32_t key;       /* A decoder can start here: it is an IDR, or an intra refresh begins. */
  int32_t reference; /* Other frames may be predicted from it. */
  double mean_qp;
  double psnr[3]; /* Of each coded plane in dB, with the option frame-stats. An exact one has 100. */
  /* For float RGB: the extremes of the frame's samples, where black is 0 and white is 1, to within 1/256 and
   * up to 1024 either way. A sample that is not a number counts as the highest. They show a wrong range. */
  float lowest_sample;
  float highest_sample;
  int32_t key_request_count; /* The ids of the requests that this key frame serves. */
  const uint64_t* key_requests;
  int32_t temporal_layer; /* From 0. No frame needs one of a higher layer. */
  int32_t repairs; /* It is the first after cudah264_invalidate(), and decodes in spite of that loss. */
} cudah264_packet;

/* Takes the next packet, in decoding order. A lone thread must not wait for good while the encoder may be
 * waiting for frames: it can wait while more than held_frames are in flight, after cudah264_send() has
 * returned CUDAH264_AGAIN, and after cudah264_drain() or cudah264_finish().
 *
 * When coding fails, the packets that are whole come out first. Then this and cudah264_send() return the
 * error, until cudah264_stop(). */
CUDAH264_API cudah264_status cudah264_receive(cudah264_encoder* encoder, cudah264_packet* packet,
                                              int32_t wait_ms);

/* ---- Stopping ---- */

/* Makes calls that send, drain or receive, waiting or not, return CUDAH264_ERROR_CANCELLED until the encoder
 * is stopped, or with no frame in flight is opened again. It does nothing to an encoder that is not open. */
CUDAH264_API cudah264_status cudah264_cancel(cudah264_encoder* encoder);

/* Drops the frames in flight and the key requests, and frees the stream's threads and device memory. The next
 * cudah264_open() begins a new stream. */
CUDAH264_API cudah264_status cudah264_stop(cudah264_encoder* encoder);

/* ---- Statistics ---- */

typedef struct cudah264_stage_time {
  const char* name;
  double microseconds_per_frame;
} cudah264_stage_time;

typedef struct cudah264_statistics {
  uint32_t size;
  int32_t on_gpu;  /* Whether the encoder was last opened on one. */
  uint64_t frames; /* These count the packets received since the encoder was created or reset. */
  uint64_t bytes;
  double mean_qp;
  uint64_t frames_sent[3]; /* By cudah264_memory. */
  /* Since the encoder was last opened. The array lasts until the calling thread next asks for statistics. */
  int32_t stage_count;
  const cudah264_stage_time* stages;
} cudah264_statistics;

CUDAH264_API cudah264_status cudah264_get_statistics(cudah264_encoder* encoder,
                                                     cudah264_statistics* statistics);

/* Stops the encoder and makes it as good as new, but for its options and device: the statistics start again,
 * warnings that were given once are given again, and recon-location is written afresh. */
CUDAH264_API cudah264_status cudah264_reset(cudah264_encoder* encoder);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
