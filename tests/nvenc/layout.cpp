// Compares nvenc/api.h and the catalogue with one version of NVIDIA's header, and prints what differs.
// Both declare the two exports, with types of their own.
#define NvEncodeAPICreateInstance their_create_instance
#define NvEncodeAPIGetMaxSupportedVersion their_newest_version
#include <ffnvcodec/nvEncodeAPI.h>
#undef NvEncodeAPICreateInstance
#undef NvEncodeAPIGetMaxSupportedVersion

#include <cstdio>
#include <cstring>

#include "nvenc/catalogue.h"
#include "nvenc/checks.h"

using namespace cudah264::nvenc;

const char* cudah264_last_error() { return ""; }

namespace {

int differences = 0;

void expect(bool same, const char* what) {
  if (!same) std::printf("%d: %s\n", ++differences, what);
}

bool same(const Guid& ours, const GUID& theirs) { return std::memcmp(&ours, &theirs, sizeof ours) == 0; }

template <class Structure>
bool has_bit(const Structure& structure, size_t offset, uint32_t mask) {
  uint32_t word = 0;
  if (offset + sizeof word > sizeof structure) return false;
  std::memcpy(&word, reinterpret_cast<const char*>(&structure) + offset, sizeof word);
  return (word & mask) != 0;
}

}  // namespace

#define SINCE(major, minor) (NVENCAPI_MAJOR_VERSION * 10 + NVENCAPI_MINOR_VERSION >= (major)*10 + (minor))
#define EQUAL(ours, theirs) expect(static_cast<uint64_t>(ours) == static_cast<uint64_t>(theirs), #ours)
// These work on the pair of structures that STRUCTURE has named.
#define STRUCTURE(ours, theirs) \
  using Ours = ours;            \
  using Theirs = theirs;        \
  expect(sizeof(Ours) <= sizeof(Theirs), #ours)
#define VERSIONED(ours, theirs)                     \
  STRUCTURE(ours, theirs);                          \
  EQUAL(version_word<ours>(edition), theirs##_VER); \
  FIELD(version, version)
#define PLACE(ours, theirs) expect(offsetof(Ours, ours) == offsetof(Theirs, theirs), #theirs)
#define FIELD(ours, theirs) \
  PLACE(ours, theirs);      \
  expect(sizeof(decltype(Ours{}.ours)) == sizeof(decltype(Theirs{}.theirs)), #theirs)
#define BIT_AT(offset, mask, theirs)                   \
  {                                                    \
    Theirs structure{};                                \
    structure.theirs = 1;                              \
    expect(has_bit(structure, offset, mask), #theirs); \
  }
#define BIT(ours, theirs) BIT_AT(offsetof(Ours, flags), Ours::ours, theirs)

int main() {
  const int edition = edition_of(NVENCAPI_VERSION);
  {
    VERSIONED(OpenSession, NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS);
    FIELD(device_type, deviceType);
    FIELD(device, device);
    FIELD(api_version, apiVersion);
  }
  {
    VERSIONED(CapabilityQuery, NV_ENC_CAPS_PARAM);
    FIELD(capability, capsToQuery);
  }
  {
    STRUCTURE(Qps, NV_ENC_QP);
    FIELD(p, qpInterP);
    FIELD(b, qpInterB);
    FIELD(intra, qpIntra);
  }
  {
    VERSIONED(RateConfig, NV_ENC_RC_PARAMS);
    FIELD(mode, rateControlMode);
    FIELD(constant_qp, constQP);
    FIELD(average_bps, averageBitRate);
    FIELD(peak_bps, maxBitRate);
    FIELD(buffer_bits, vbvBufferSize);
    FIELD(least_qp, minQP);
    FIELD(most_qp, maxQP);
    FIELD(quality, targetQuality);
    FIELD(quality_fraction, targetQualityLSB);
    FIELD(lookahead, lookaheadDepth);
    FIELD(qp_map_mode, qpMapMode);
    BIT(kLeastQp, enableMinQP);
    BIT(kMostQp, enableMaxQP);
    BIT(kLookahead, enableLookahead);
    BIT(kNoReordering, zeroReorderDelay);
  }
  {
    STRUCTURE(Vui, NV_ENC_CONFIG_H264_VUI_PARAMETERS);
    FIELD(has_signal_type, videoSignalTypePresentFlag);
    FIELD(video_format, videoFormat);
    FIELD(full_range, videoFullRangeFlag);
    FIELD(has_colour, colourDescriptionPresentFlag);
    FIELD(primaries, colourPrimaries);
    FIELD(transfer, transferCharacteristics);
    FIELD(matrix, colourMatrix);
    FIELD(has_chroma_location, chromaSampleLocationFlag);
    FIELD(chroma_location, chromaSampleLocationTop);
  }
  {
    STRUCTURE(H264Config, NV_ENC_CONFIG_H264);
    FIELD(level_idc, level);
    FIELD(idr_period, idrPeriod);
    FIELD(disable_deblocking_filter_idc, disableDeblockingFilterIDC);
    FIELD(temporal_layers, numTemporalLayers);
    FIELD(sps_id, spsId);
    FIELD(pps_id, ppsId);
    FIELD(transform, adaptiveTransformMode);
    FIELD(entropy_coder, entropyCodingMode);
    FIELD(refresh_period, intraRefreshPeriod);
    FIELD(stored_references, maxNumRefFrames);
    FIELD(slice_mode, sliceMode);
    FIELD(slice_value, sliceModeData);
    FIELD(vui, h264VUIParameters);
    FIELD(chroma_format_idc, chromaFormatIDC);
    FIELD(references, numRefL0);
    BIT(kTemporalLayers, enableTemporalSVC);
    BIT(kStereo, enableStereoMVC);
    BIT(kHierarchicalP, hierarchicalPFrames);
    BIT(kBufferingPeriod, outputBufferingPeriodSEI);
    BIT(kDelimiters, outputAUD);
    BIT(kNoParameterSets, disableSPSPPS);
    BIT(kFramePacking, outputFramePackingSEI);
    BIT(kIntraRefresh, enableIntraRefresh);
    BIT(kConstrainedSlices, enableConstrainedEncoding);
    BIT(kLongTermReferences, enableLTR);
    BIT(kLossless, qpPrimeYZeroTransformBypassFlag);
    BIT(kConstrainedIntra, useConstrainedIntraPred);
    BIT(kFiller, enableFillerDataInsertion);
#if SINCE(12, 2)
    FIELD(output_bits, outputBitDepth);
    FIELD(input_bits, inputBitDepth);
#endif
  }
  {
    VERSIONED(Config, NV_ENC_CONFIG);
    FIELD(profile, profileGUID);
    FIELD(gop_length, gopLength);
    FIELD(anchor_distance, frameIntervalP);
    FIELD(monochrome, monoChromeEncoding);
    FIELD(field_mode, frameFieldMode);
    FIELD(rate, rcParams);
    PLACE(h264, encodeCodecConfig.h264Config);
    EQUAL(Config::kWholeSize, sizeof(Theirs));
  }
  {
    VERSIONED(PresetConfig, NV_ENC_PRESET_CONFIG);
    PLACE(config, presetCfg);
  }
  {
    VERSIONED(Initialisation, NV_ENC_INITIALIZE_PARAMS);
    FIELD(codec, encodeGUID);
    FIELD(preset, presetGUID);
    FIELD(width, encodeWidth);
    FIELD(height, encodeHeight);
    FIELD(display_width, darWidth);
    FIELD(display_height, darHeight);
    FIELD(rate_numerator, frameRateNum);
    FIELD(rate_denominator, frameRateDen);
    FIELD(asynchronous, enableEncodeAsync);
    FIELD(encoder_chooses_types, enablePTD);
    FIELD(config, encodeConfig);
    FIELD(tuning, tuningInfo);
    BIT(kSliceOffsets, reportSliceOffsets);
    BIT(kPartialOutput, enableSubFrameWrite);
    BIT(kMotionOnly, enableMEOnlyMode);
    BIT(other_outputs(edition), enableOutputInVidmem);
#if SINCE(12, 1)
    BIT(other_outputs(edition), enableReconFrameOutput);
    BIT(other_outputs(edition), enableOutputStats);
#endif
  }
  {
    VERSIONED(Reconfiguration, NV_ENC_RECONFIGURE_PARAMS);
    PLACE(initialisation, reInitEncodeParams);
    BIT_AT(Ours::flags_offset(edition), Ours::kReset, resetEncoder);
    BIT_AT(Ours::flags_offset(edition), Ours::kForceIdr, forceIDR);
  }
  {
    VERSIONED(HeaderRequest, NV_ENC_SEQUENCE_PARAM_PAYLOAD);
    FIELD(capacity, inBufferSize);
    FIELD(bytes, spsppsBuffer);
    FIELD(size, outSPSPPSPayloadSize);
  }
  {
    VERSIONED(NewInput, NV_ENC_CREATE_INPUT_BUFFER);
    FIELD(width, width);
    FIELD(height, height);
    FIELD(format, bufferFmt);
    FIELD(input, inputBuffer);
  }
  {
    VERSIONED(InputLock, NV_ENC_LOCK_INPUT_BUFFER);
    FIELD(input, inputBuffer);
    FIELD(pixels, bufferDataPtr);
    FIELD(pitch, pitch);
  }
  {
    VERSIONED(Registration, NV_ENC_REGISTER_RESOURCE);
    FIELD(type, resourceType);
    FIELD(width, width);
    FIELD(height, height);
    FIELD(pitch, pitch);
    FIELD(address, resourceToRegister);
    FIELD(resource, registeredResource);
    FIELD(format, bufferFormat);
    FIELD(usage, bufferUsage);
#if SINCE(13, 0)
    FIELD(chroma_offsets, chromaOffsetIn);
#endif
  }
  {
    VERSIONED(Mapping, NV_ENC_MAP_INPUT_RESOURCE);
    FIELD(resource, registeredResource);
    FIELD(input, mappedResource);
    FIELD(format, mappedBufferFmt);
  }
  {
    VERSIONED(NewOutput, NV_ENC_CREATE_BITSTREAM_BUFFER);
    FIELD(output, bitstreamBuffer);
  }
  {
    STRUCTURE(SeiPayload, NV_ENC_SEI_PAYLOAD);
    FIELD(size, payloadSize);
    FIELD(type, payloadType);
    FIELD(bytes, payload);
    EQUAL(sizeof(Ours), sizeof(Theirs));
  }
  {
    VERSIONED(Picture, NV_ENC_PIC_PARAMS);
    FIELD(flags, encodePicFlags);
    FIELD(index, frameIdx);
    FIELD(timestamp, inputTimeStamp);
    FIELD(duration, inputDuration);
    FIELD(input, inputBuffer);
    FIELD(output, outputBitstream);
    FIELD(structure, pictureStruct);
    FIELD(type, pictureType);
    FIELD(forced_refresh_frames, codecPicParams.h264PicParams.forceIntraRefreshWithFrameCnt);
    FIELD(sei_count, codecPicParams.h264PicParams.seiPayloadArrayCnt);
    FIELD(sei, codecPicParams.h264PicParams.seiPayloadArray);
  }
  {
    VERSIONED(OutputLock, NV_ENC_LOCK_BITSTREAM);
    FIELD(output, outputBitstream);
    FIELD(index, frameIdx);
    FIELD(hardware_status, hwEncodeStatus);
    FIELD(slices, numSlices);
    FIELD(size, bitstreamSizeInBytes);
    FIELD(timestamp, outputTimeStamp);
    FIELD(duration, outputDuration);
    FIELD(bytes, bitstreamBufferPtr);
    FIELD(type, pictureType);
    FIELD(structure, pictureStruct);
    FIELD(mean_qp, frameAvgQP);
    FIELD(temporal_layer, temporalId);
    BIT(kDoNotWait, doNotWait);
#if SINCE(12, 1)
    FIELD(display_index, frameIdxDisplay);
#endif
  }
  {
    VERSIONED(Functions, NV_ENCODE_API_FUNCTION_LIST);
    FIELD(open_session_without_version, nvEncOpenEncodeSession);
    FIELD(count_codecs, nvEncGetEncodeGUIDCount);
    FIELD(count_profiles, nvEncGetEncodeProfileGUIDCount);
    FIELD(list_profiles, nvEncGetEncodeProfileGUIDs);
    FIELD(list_codecs, nvEncGetEncodeGUIDs);
    FIELD(count_formats, nvEncGetInputFormatCount);
    FIELD(list_formats, nvEncGetInputFormats);
    FIELD(get_capability, nvEncGetEncodeCaps);
    FIELD(count_presets, nvEncGetEncodePresetCount);
    FIELD(list_presets, nvEncGetEncodePresetGUIDs);
    FIELD(get_preset, nvEncGetEncodePresetConfig);
    FIELD(initialise, nvEncInitializeEncoder);
    FIELD(create_input, nvEncCreateInputBuffer);
    FIELD(destroy_input, nvEncDestroyInputBuffer);
    FIELD(create_output, nvEncCreateBitstreamBuffer);
    FIELD(destroy_output, nvEncDestroyBitstreamBuffer);
    FIELD(encode, nvEncEncodePicture);
    FIELD(lock_output, nvEncLockBitstream);
    FIELD(unlock_output, nvEncUnlockBitstream);
    FIELD(lock_input, nvEncLockInputBuffer);
    FIELD(unlock_input, nvEncUnlockInputBuffer);
    FIELD(get_headers, nvEncGetSequenceParams);
    FIELD(map, nvEncMapInputResource);
    FIELD(unmap, nvEncUnmapInputResource);
    FIELD(close_session, nvEncDestroyEncoder);
    FIELD(invalidate, nvEncInvalidateRefFrames);
    FIELD(open_session, nvEncOpenEncodeSessionEx);
    FIELD(register_resource, nvEncRegisterResource);
    FIELD(unregister_resource, nvEncUnregisterResource);
    FIELD(reconfigure, nvEncReconfigureEncoder);
    FIELD(last_error, nvEncGetLastErrorString);
    FIELD(set_streams, nvEncSetIOCudaStreams);
    FIELD(get_tuned_preset, nvEncGetEncodePresetConfigEx);
    FIELD(get_headers_for, nvEncGetSequenceParamEx);
  }

  EQUAL(Status::Success, NV_ENC_SUCCESS);
  EQUAL(Status::UnsupportedDevice, NV_ENC_ERR_UNSUPPORTED_DEVICE);
  EQUAL(Status::InvalidEncoder, NV_ENC_ERR_INVALID_ENCODERDEVICE);
  EQUAL(Status::InvalidDevice, NV_ENC_ERR_INVALID_DEVICE);
  EQUAL(Status::InvalidPointer, NV_ENC_ERR_INVALID_PTR);
  EQUAL(Status::InvalidParameter, NV_ENC_ERR_INVALID_PARAM);
  EQUAL(Status::InvalidCall, NV_ENC_ERR_INVALID_CALL);
  EQUAL(Status::OutOfMemory, NV_ENC_ERR_OUT_OF_MEMORY);
  EQUAL(Status::NotInitialised, NV_ENC_ERR_ENCODER_NOT_INITIALIZED);
  EQUAL(Status::Unsupported, NV_ENC_ERR_UNSUPPORTED_PARAM);
  EQUAL(Status::LockBusy, NV_ENC_ERR_LOCK_BUSY);
  EQUAL(Status::NotEnoughBuffer, NV_ENC_ERR_NOT_ENOUGH_BUFFER);
  EQUAL(Status::InvalidVersion, NV_ENC_ERR_INVALID_VERSION);
  EQUAL(Status::NeedMoreInput, NV_ENC_ERR_NEED_MORE_INPUT);
  EQUAL(Status::Generic, NV_ENC_ERR_GENERIC);
  EQUAL(Status::Unimplemented, NV_ENC_ERR_UNIMPLEMENTED);
  EQUAL(Status::NotRegistered, NV_ENC_ERR_RESOURCE_NOT_REGISTERED);
  EQUAL(Status::NotMapped, NV_ENC_ERR_RESOURCE_NOT_MAPPED);
  EQUAL(Tuning::HighQuality, NV_ENC_TUNING_INFO_HIGH_QUALITY);
  EQUAL(Tuning::LowLatency, NV_ENC_TUNING_INFO_LOW_LATENCY);
  EQUAL(Tuning::UltraLowLatency, NV_ENC_TUNING_INFO_ULTRA_LOW_LATENCY);
  EQUAL(Tuning::Lossless, NV_ENC_TUNING_INFO_LOSSLESS);
  EQUAL(RateMode::ConstantQp, NV_ENC_PARAMS_RC_CONSTQP);
  EQUAL(RateMode::Vbr, NV_ENC_PARAMS_RC_VBR);
  EQUAL(RateMode::Cbr, NV_ENC_PARAMS_RC_CBR);
  EQUAL(BufferFormat::Nv12, NV_ENC_BUFFER_FORMAT_NV12);
  EQUAL(BufferFormat::Yv12, NV_ENC_BUFFER_FORMAT_YV12);
  EQUAL(BufferFormat::Iyuv, NV_ENC_BUFFER_FORMAT_IYUV);
  EQUAL(BufferFormat::Yuv444, NV_ENC_BUFFER_FORMAT_YUV444);
  EQUAL(BufferFormat::Yuv420Deep, NV_ENC_BUFFER_FORMAT_YUV420_10BIT);
  EQUAL(BufferFormat::Yuv444Deep, NV_ENC_BUFFER_FORMAT_YUV444_10BIT);
  EQUAL(BufferFormat::Argb, NV_ENC_BUFFER_FORMAT_ARGB);
  EQUAL(BufferFormat::Ayuv, NV_ENC_BUFFER_FORMAT_AYUV);
  EQUAL(BufferFormat::Abgr, NV_ENC_BUFFER_FORMAT_ABGR);
  EQUAL(PictureType::P, NV_ENC_PIC_TYPE_P);
  EQUAL(PictureType::B, NV_ENC_PIC_TYPE_B);
  EQUAL(PictureType::I, NV_ENC_PIC_TYPE_I);
  EQUAL(PictureType::Idr, NV_ENC_PIC_TYPE_IDR);
  EQUAL(Picture::kForceIntra, NV_ENC_PIC_FLAG_FORCEINTRA);
  EQUAL(Picture::kForceIdr, NV_ENC_PIC_FLAG_FORCEIDR);
  EQUAL(Picture::kParameterSets, NV_ENC_PIC_FLAG_OUTPUT_SPSPPS);
  EQUAL(Picture::kEndOfStream, NV_ENC_PIC_FLAG_EOS);
  EQUAL(H264Config::kTransform4x4, NV_ENC_H264_ADAPTIVE_TRANSFORM_DISABLE);
  EQUAL(H264Config::kTransform8x8, NV_ENC_H264_ADAPTIVE_TRANSFORM_ENABLE);
  EQUAL(H264Config::kCabac, NV_ENC_H264_ENTROPY_CODING_MODE_CABAC);
  EQUAL(H264Config::kCavlc, NV_ENC_H264_ENTROPY_CODING_MODE_CAVLC);
  EQUAL(kCudaDevice, NV_ENC_DEVICE_TYPE_CUDA);
  EQUAL(kWholeFrame, NV_ENC_PIC_STRUCT_FRAME);
  EQUAL(Config::kProgressive, NV_ENC_PARAMS_FRAME_FIELD_MODE_FRAME);
  EQUAL(Registration::kCudaPointer, NV_ENC_INPUT_RESOURCE_TYPE_CUDADEVICEPTR);
  EQUAL(Registration::kInputImage, NV_ENC_INPUT_IMAGE);
  EQUAL(kEndless, NVENC_INFINITE_GOPLENGTH);

  EQUAL(value_of(NV_ENC_CAPS_NUM_MAX_BFRAMES), 15);
  EQUAL(value_of(NV_ENC_CAPS_NUM_MAX_TEMPORAL_LAYERS), 3);
  EQUAL(value_of(NV_ENC_CAPS_LEVEL_MAX), 62);
  EQUAL(value_of(NV_ENC_CAPS_LEVEL_MIN), 10);
  EQUAL(value_of(NV_ENC_CAPS_WIDTH_MAX), 16384);
  EQUAL(value_of(NV_ENC_CAPS_HEIGHT_MAX), 16384);
  EQUAL(value_of(NV_ENC_CAPS_WIDTH_MIN), 2);
  EQUAL(value_of(NV_ENC_CAPS_HEIGHT_MIN), 2);
  EQUAL(value_of(NV_ENC_CAPS_MB_NUM_MAX), 139264);
  EQUAL(value_of(NV_ENC_CAPS_SUPPORT_BFRAME_REF_MODE), NV_ENC_BFRAME_REF_MODE_MIDDLE);
  for (const auto capability : {NV_ENC_CAPS_SUPPORT_QPELMV,
                                NV_ENC_CAPS_SUPPORT_TEMPORAL_SVC,
                                NV_ENC_CAPS_SUPPORT_HIERARCHICAL_PFRAMES,
                                NV_ENC_CAPS_SUPPORT_REF_PIC_INVALIDATION,
                                NV_ENC_CAPS_SUPPORT_BDIRECT_MODE,
                                NV_ENC_CAPS_SUPPORT_CABAC,
                                NV_ENC_CAPS_SUPPORT_ADAPTIVE_TRANSFORM,
                                NV_ENC_CAPS_SUPPORT_HIERARCHICAL_BFRAMES,
                                NV_ENC_CAPS_SUPPORT_DYN_RES_CHANGE,
                                NV_ENC_CAPS_SUPPORT_DYN_BITRATE_CHANGE,
                                NV_ENC_CAPS_SUPPORT_DYN_FORCE_CONSTQP,
                                NV_ENC_CAPS_SUPPORT_DYN_RCMODE_CHANGE,
                                NV_ENC_CAPS_SUPPORT_INTRA_REFRESH,
                                NV_ENC_CAPS_SUPPORT_CUSTOM_VBV_BUF_SIZE,
                                NV_ENC_CAPS_SUPPORT_LOOKAHEAD,
                                NV_ENC_CAPS_SUPPORT_TEMPORAL_AQ,
                                NV_ENC_CAPS_SUPPORT_WEIGHTED_PREDICTION,
                                NV_ENC_CAPS_SUPPORT_MULTIPLE_REF_FRAMES,
                                NV_ENC_CAPS_SUPPORT_YUV444_ENCODE,
                                NV_ENC_CAPS_SUPPORT_LOSSLESS_ENCODE})
    EQUAL(value_of(capability), 1);
  for (const auto capability :
       {NV_ENC_CAPS_SUPPORT_FIELD_ENCODING, NV_ENC_CAPS_SEPARATE_COLOUR_PLANE,
        NV_ENC_CAPS_SUPPORT_10BIT_ENCODE, NV_ENC_CAPS_SUPPORT_CONSTRAINED_ENCODING,
        NV_ENC_CAPS_SUPPORT_MEONLY_MODE, NV_ENC_CAPS_SUPPORT_EMPHASIS_LEVEL_MAP,
        NV_ENC_CAPS_SUPPORT_SUBFRAME_READBACK, NV_ENC_CAPS_SUPPORT_DYNAMIC_SLICE_MODE})
    EQUAL(value_of(capability), 0);

  expect(same(kH264, NV_ENC_CODEC_H264_GUID), "the codec");
  const GUID profiles[] = {NV_ENC_CODEC_PROFILE_AUTOSELECT_GUID,
                           NV_ENC_H264_PROFILE_BASELINE_GUID,
                           NV_ENC_H264_PROFILE_MAIN_GUID,
                           NV_ENC_H264_PROFILE_HIGH_GUID,
                           NV_ENC_H264_PROFILE_PROGRESSIVE_HIGH_GUID,
                           NV_ENC_H264_PROFILE_CONSTRAINED_HIGH_GUID,
                           NV_ENC_H264_PROFILE_HIGH_444_GUID};
  for (size_t i = 0; i < std::size(profiles); ++i)
    expect(same(kProfiles.at(i).key, profiles[i]), kProfiles.at(i).name);
  const GUID presets[] = {
    NV_ENC_PRESET_P1_GUID,
    NV_ENC_PRESET_P2_GUID,
    NV_ENC_PRESET_P3_GUID,
    NV_ENC_PRESET_P4_GUID,
    NV_ENC_PRESET_P5_GUID,
    NV_ENC_PRESET_P6_GUID,
    NV_ENC_PRESET_P7_GUID,
#if !SINCE(12, 1)
    NV_ENC_PRESET_DEFAULT_GUID,
    NV_ENC_PRESET_HP_GUID,
    NV_ENC_PRESET_HQ_GUID,
    NV_ENC_PRESET_BD_GUID,
    NV_ENC_PRESET_LOW_LATENCY_DEFAULT_GUID,
    NV_ENC_PRESET_LOW_LATENCY_HQ_GUID,
    NV_ENC_PRESET_LOW_LATENCY_HP_GUID,
    NV_ENC_PRESET_LOSSLESS_DEFAULT_GUID,
    NV_ENC_PRESET_LOSSLESS_HP_GUID
#endif
  };
  for (size_t i = 0; i < std::size(presets); ++i)
    expect(same(kPresets.at(i).key, presets[i]), kPresets.at(i).name);
#if !SINCE(12, 1)
  EQUAL(RateMode::VbrMinQp, NV_ENC_PARAMS_RC_VBR_MINQP);
  EQUAL(RateMode::CbrLowDelay, NV_ENC_PARAMS_RC_CBR_LOWDELAY_HQ);
  EQUAL(RateMode::CbrHq, NV_ENC_PARAMS_RC_CBR_HQ);
  EQUAL(RateMode::VbrHq, NV_ENC_PARAMS_RC_VBR_HQ);
#endif
#if SINCE(12, 2)
  EQUAL(Tuning::UltraHighQuality, NV_ENC_TUNING_INFO_ULTRA_HIGH_QUALITY);
#endif
  return differences > 0 ? 1 : 0;
}
