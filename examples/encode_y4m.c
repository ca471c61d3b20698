/* Encodes a Y4M file to an H.264 byte stream with the C API, on one thread.
 *
 *     cc encode_y4m.c $(pkg-config --cflags --libs cudah264) -o encode_y4m
 *     encode_y4m IN.y4m OUT.264 [OPTION=VALUE ...]
 *
 * It takes 8-bit 4:2:0, 4:2:2, 4:4:4 and grey, and their 10-bit kinds. "-" is the standard input or output.
 */
#include <cudah264.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { kLongestLine = 1024 };

typedef struct {
  const char* name; /* What follows the C of the header. */
  cudah264_pixel_format pixels;
  int shift_x, shift_y; /* Of chroma. */
  int sample_bytes;
  int chroma_location;
} layout;

static const layout kLayouts[] = {
    {"420jpeg", CUDAH264_I420, 1, 1, 1, 1},   {"420", CUDAH264_I420, 1, 1, 1, 1},
    {"420mpeg2", CUDAH264_I420, 1, 1, 1, 0},  {"420paldv", CUDAH264_I420, 1, 1, 1, 2},
    {"422", CUDAH264_Y42B, 1, 0, 1, 0},       {"444", CUDAH264_Y444, 0, 0, 1, 0},
    {"mono", CUDAH264_GRAY8, 0, 0, 1, 0},     {"420p10", CUDAH264_I420_10, 1, 1, 2, 0},
    {"422p10", CUDAH264_I422_10, 1, 0, 2, 0}, {"444p10", CUDAH264_Y444_10, 0, 0, 2, 0},
};

static void fail(const char* subject, const char* cause) {
  fprintf(stderr, "encode_y4m: %s: %s\n", subject, cause);
  exit(EXIT_FAILURE);
}

static cudah264_status check(cudah264_status status) {
  if (status < 0) fail("the encoder failed", cudah264_last_error());
  return status;
}

static const layout* find_layout(const char* name) {
  for (size_t i = 0; i < sizeof kLayouts / sizeof *kLayouts; ++i) {
    if (strcmp(name, kLayouts[i].name) == 0) return &kLayouts[i];
  }
  fail(name, "this example does not read that colour space");
  return NULL;
}

static const layout* read_header(FILE* in, const char* path, cudah264_format* format, cudah264_frame* frame) {
  const layout* found = &kLayouts[0];
  char line[kLongestLine];
  if (!fgets(line, sizeof line, in) || strncmp(line, "YUV4MPEG2 ", 10) != 0 || !strchr(line, '\n'))
    fail(path, "this is not a Y4M file");
  for (const char* word = strtok(line + 10, " \n"); word; word = strtok(NULL, " \n")) {
    sscanf(word, "W%9d", &format->width);
    sscanf(word, "H%9d", &format->height);
    sscanf(word, "F%9d:%9d", &format->frame_rate.numerator, &format->frame_rate.denominator);
    sscanf(word, "A%9d:%9d", &format->pixel_aspect.numerator, &format->pixel_aspect.denominator);
    if (word[0] == 'C') found = find_layout(word + 1);
    if (strcmp(word, "It") == 0) frame->flags = CUDAH264_FRAME_TOP_FIELD_FIRST;
    if (strcmp(word, "Ib") == 0) frame->flags = CUDAH264_FRAME_BOTTOM_FIELD_FIRST;
    if (strcmp(word, "XCOLORRANGE=FULL") == 0) format->colour.range = CUDAH264_RANGE_FULL;
  }
  format->pixels = found->pixels;
  format->colour.chroma_location = found->chroma_location;
  return found;
}

/* Points the frame at a new buffer, and returns that buffer's size. */
static size_t lay_out(const layout* kind, const cudah264_format* format, cudah264_frame* frame,
                      uint8_t** buffer) {
  const int planes = kind->pixels == CUDAH264_GRAY8 ? 1 : 3;
  size_t offsets[4] = {0};
  for (int plane = 0; plane < planes; ++plane) {
    const int shift_x = plane > 0 ? kind->shift_x : 0;
    const int shift_y = plane > 0 ? kind->shift_y : 0;
    frame->strides[plane] = (ptrdiff_t)((format->width + shift_x) >> shift_x) * kind->sample_bytes;
    offsets[plane + 1] = offsets[plane] + frame->strides[plane] * ((format->height + shift_y) >> shift_y);
  }
  *buffer = malloc(offsets[planes]);
  if (!*buffer) fail("a frame", strerror(errno));
  for (int plane = 0; plane < planes; ++plane) frame->planes[plane] = *buffer + offsets[plane];
  return offsets[planes];
}

/* Writes the next packet, and returns whether there was one. */
static int write_packet(cudah264_encoder* encoder, int32_t wait_ms, FILE* out, const char* path) {
  cudah264_packet packet = CUDAH264_INIT(cudah264_packet);
  if (check(cudah264_receive(encoder, &packet, wait_ms)) != CUDAH264_OK) return 0;
  if (fwrite(packet.data, 1, packet.data_size, out) != packet.data_size) fail(path, strerror(errno));
  return 1;
}

static cudah264_encoder* open_encoder(const cudah264_format* format, char** options) {
  cudah264_encoder* encoder = NULL;
  check(cudah264_create(&encoder));
  check(cudah264_set_option(encoder, "tune", "high-quality")); /* The default is for live video. */
  for (; *options; ++options) {
    char* equals = strchr(*options, '=');
    if (!equals) fail(*options, "an option is written as OPTION=VALUE");
    *equals = '\0';
    check(cudah264_set_option(encoder, *options, equals + 1));
  }
  check(cudah264_open(encoder, format, NULL));

  cudah264_notice_kind kind = CUDAH264_NOTICE_NOTE;
  const char* text = NULL;
  while (check(cudah264_next_notice(encoder, &kind, &text)) == CUDAH264_OK)
    fprintf(stderr, "encode_y4m: %s\n", text);
  return encoder;
}

static int is_same_file(const char* one, const char* other) {
  struct stat a;
  struct stat b;
  return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fputs("usage: encode_y4m IN.y4m OUT.264 [OPTION=VALUE ...]\n", stderr);
    return 2;
  }
  FILE* in = strcmp(argv[1], "-") == 0 ? stdin : fopen(argv[1], "rb");
  if (!in) fail(argv[1], strerror(errno));
  if (is_same_file(argv[1], argv[2])) fail(argv[2], "the output would overwrite the input");

  cudah264_format format = CUDAH264_INIT(cudah264_format);
  cudah264_frame frame = CUDAH264_INIT(cudah264_frame);
  const layout* kind = read_header(in, argv[1], &format, &frame);
  cudah264_encoder* encoder = open_encoder(&format, argv + 3);
  FILE* out = strcmp(argv[2], "-") == 0 ? stdout : fopen(argv[2], "wb");
  if (!out) fail(argv[2], strerror(errno));

  frame.pts = CUDAH264_NO_TIME; /* Each follows the one before, at the format's frame rate. */
  uint8_t* buffer = NULL;
  const size_t frame_bytes = lay_out(kind, &format, &frame, &buffer);
  int whole = 1;
  for (char line[kLongestLine]; fgets(line, sizeof line, in);) {
    whole = strncmp(line, "FRAME", 5) == 0 && fread(buffer, 1, frame_bytes, in) == frame_bytes;
    if (!whole) break;
    /* A full encoder has a packet on its way. Host memory is copied, so the buffer is free again at once. */
    while (check(cudah264_send(encoder, &frame, CUDAH264_NO_WAIT)) == CUDAH264_AGAIN)
      write_packet(encoder, CUDAH264_WAIT, out, argv[2]);
    while (write_packet(encoder, CUDAH264_NO_WAIT, out, argv[2])) continue;
  }
  check(cudah264_finish(encoder));
  while (write_packet(encoder, CUDAH264_WAIT, out, argv[2])) continue;

  check(cudah264_close(encoder));
  free(buffer);
  if (fclose(out) != 0) fail(argv[2], strerror(errno));
  if (!whole || ferror(in))
    fail(argv[1], "the file is cut off or damaged; the frames before that are encoded");
  fclose(in);
  return EXIT_SUCCESS;
}
