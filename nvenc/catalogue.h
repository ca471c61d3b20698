// What a client can ask about before it encodes: profiles, presets, pixel formats and capabilities.
#pragma once

#include "common/api/cudah264.h"
#include "nvenc/api.h"

namespace cudah264::nvenc {

struct Profile {
  Guid key;
  const char* name;  // A value of the option `profile`.
};

inline constexpr std::array kProfiles{
    Profile{guid(0xbfd6f8e7'233c'4341, 0x8b3e'4818523803f4), "high"},  // The encoder's choice.
    Profile{guid(0x0727bcaa'78c4'4c83, 0x8c2f'ef3dff267c6a), "baseline"},
    Profile{guid(0x60b5c1d4'67fe'4790, 0x94d5'c4726d7b6e6d), "main"},
    Profile{guid(0xe7cbc309'4f7a'4b89, 0xaf2a'd537c92be310), "high"},
    Profile{guid(0xb405afac'f32b'417b, 0x89c4'9abeed3e5978), "progressive-high"},
    Profile{guid(0xaec1bd87'e85b'48f2, 0x84c3'98bca6285072), "constrained-high"},
    Profile{guid(0x7ac663cb'a598'4960, 0xb844'339b261a7d52), "high-4:4:4"},
};

struct Preset {
  Guid key;
  const char* name;  // A value of the option `preset`.
  int lookahead;     // What the client is asked to allow, when it tunes for quality.
  bool live = false;
  bool lossless = false;
};

inline constexpr std::array kPresets{
    Preset{guid(0xfc0a8d3e'45f8'4cf8, 0x80c7'298871590ebf), "p1", 23},
    Preset{guid(0xf581cfb8'88d6'4381, 0x93f0'df13f9c27dab), "p2", 23},
    Preset{guid(0x36850110'3a07'441f, 0x94d5'3670631f91f6), "p3", 31},
    Preset{guid(0x90a7b826'df06'4862, 0xb9d2'cd6d73a08681), "p4", 51},
    Preset{guid(0x21c6e6b4'297a'4cba, 0x998f'b6cbde72ade3), "p5", 51},
    Preset{guid(0x8e75c279'6299'4ab6, 0x8302'0b215a335cf5), "p6", 51},
    Preset{guid(0x84848c12'6f71'4c13, 0x931b'53e283f57974), "p7", 51},
    // The old presets, whose clients do not expect a preset to hold frames back.
    Preset{guid(0xb2dfb705'4ebd'4c49, 0x9b5f'24a777d3e587), "default", 0},
    Preset{guid(0x60e4c59f'e846'4484, 0xa56d'cd45be9fddf6), "hp", 0},
    Preset{guid(0x34dba71d'a77b'4b8f, 0x9c3e'b6d5da24c012), "hq", 0},
    Preset{guid(0x82e3e450'bdbb'4e40, 0x989c'82a90df9ef32), "hq", 0},  // For Blu-ray.
    Preset{guid(0x49df21c5'6dfa'4feb, 0x9787'6acc9effb726), "low-latency", 0, true},
    Preset{guid(0xc5f733b9'ea97'4cf9, 0xbec2'bf78a74fd105), "low-latency-hq", 0, true},
    Preset{guid(0x67082a44'4bad'48fa, 0x98ea'93056d150a58), "low-latency-hp", 0, true},
    Preset{guid(0xd5bfb716'c604'44e7, 0x9bb8'dea5510fc3ac), "lossless", 0, false, true},
    Preset{guid(0x149998e7'2364'411d, 0x82ef'179888093409), "lossless-hp", 0, false, true},
};

struct Format {
  BufferFormat key;
  cudah264_pixel_format pixels;
  int pixel_bytes;  // In the first plane.
  int planes;
  bool half_height = false;  // Of the other planes.
  bool half_pitch = false;
};

// GStreamer 1.22 takes the n-th format that we list for the n-th that it knows, so this is its order.
inline constexpr std::array kFormats{
    Format{BufferFormat::Nv12, CUDAH264_NV12, 1, 2, true},
    Format{BufferFormat::Yv12, CUDAH264_I420, 1, 3, true, true},
    Format{BufferFormat::Iyuv, CUDAH264_I420, 1, 3, true, true},
    Format{BufferFormat::Argb, CUDAH264_BGRX, 4, 1},
    Format{BufferFormat::Abgr, CUDAH264_RGBX, 4, 1},
    Format{BufferFormat::Yuv444, CUDAH264_Y444, 1, 3},
    Format{BufferFormat::Ayuv, CUDAH264_VUYA, 4, 1},
    Format{BufferFormat::Yuv420Deep, CUDAH264_P010, 2, 2, true},
    Format{BufferFormat::Yuv444Deep, CUDAH264_Y444_16, 2, 3},
};

inline constexpr int kMostBframes = 15;
inline constexpr int kMostTemporalLayers = 3;
inline constexpr int kLongestSide = 16384;

// These four fail for what is not listed.
void require_h264(const Guid& codec);
const Profile& find_profile(const Guid& key);
const Preset& find_preset(const Guid& key);
const Format& find_format(BufferFormat key);

bool is_live(const Preset& preset, Tuning tuning);
bool is_lossless(const Preset& preset, Tuning tuning);

// Where a client starts from. It makes as many buffers as the B-frames and the lookahead here imply.
Config preset_config(const Preset& preset, Tuning tuning, int edition);

int value_of(uint32_t capability);

}  // namespace cudah264::nvenc
