#include "nvenc/session.h"

#include <cstring>
#include <span>

#include "nvenc/checks.h"

namespace cudah264::nvenc {
namespace {

constexpr uint32_t kPitchAlignment = 64;
constexpr const char* kNoSuchInput = "the input buffer is not one of this session's";
constexpr const char* kNoSuchOutput = "the output buffer is not one of this session's";
constexpr const char* kNoSuchResource = "the resource is not registered with this session";

cudah264_device* open_device(const OpenSession& request) {
  require(request.device_type == kCudaDevice, Status::UnsupportedDevice,
          "cudah264 takes a CUDA context, and does not support OpenGL or Direct3D");
  require(request.device != nullptr, Status::InvalidDevice, "the CUDA context is null");
  Options options = users_options();
  const Encoder encoder = make_encoder(options);
  cudah264_device* device = nullptr;
  check(options["backend"] == "cpu" ? cudah264_device_open(encoder.get(), &device)
                                    : cudah264_device_share(request.device, nullptr, nullptr, &device));
  return device;
}

template <class Buffer>
void* add(std::map<void*, std::shared_ptr<Buffer>>& buffers, Buffer buffer) {
  const auto made = std::make_shared<Buffer>(std::move(buffer));
  return buffers.emplace(made.get(), made).first->first;
}

template <class Buffers>
auto find(const Buffers& buffers, void* handle, const char* otherwise,
          Status status = Status::InvalidParameter) {
  const auto found = buffers.find(handle);
  require(found != buffers.end(), status, otherwise);
  return found->second;
}

cudah264_sei sei_of(const SeiPayload& payload) {
  constexpr uint32_t kRegistered = 4;
  constexpr uint32_t kUnregistered = 5;
  // ATSC A/53 has this, a count of triplets, a reserved byte, and the triplets.
  static constexpr std::array<uint8_t, 8> kCaptions{0xB5, 0x00, 0x31, 'G', 'A', '9', '4', 0x03};
  constexpr size_t kBeforeTriplets = kCaptions.size() + 2;
  const std::span bytes(&required(payload.bytes), payload.size);
  if (payload.type == kUnregistered) return {CUDAH264_SEI_USER_DATA, bytes.data(), bytes.size()};
  refuse_if(payload.type != kRegistered || bytes.size() < kBeforeTriplets ||
                !std::ranges::equal(bytes.first(kCaptions.size()), kCaptions),
            "SEI other than A/53 captions and unregistered user data");
  const size_t triplets =
      std::min<size_t>(bytes[kCaptions.size()] & 0x1f, (bytes.size() - kBeforeTriplets) / 3);
  return {CUDAH264_SEI_CAPTIONS, bytes.data() + kBeforeTriplets, 3 * triplets};
}

}  // namespace

// Puts each plane directly after the one before, and gives the size of them all.
size_t Session::Input::lay_out() {
  require(width > 0 && height > 0 && std::max(width, height) <= 2 * kLongestSide, Status::InvalidParameter,
          "the buffer is empty, or too large");
  require(pitch >= width * format->pixel_bytes, Status::InvalidParameter, "the pitch is less than a row");
  const size_t chroma = size_t{format->half_pitch ? (pitch + 1) / 2 : pitch} *
                        (format->half_height ? (height + 1) / 2 : height);
  offsets = {0, size_t{pitch} * height, size_t{pitch} * height + chroma};
  return offsets[1] + (format->planes - 1) * chroma;
}

cudah264_frame Session::Input::frame() const {
  auto frame = CUDAH264_INIT(cudah264_frame);
  frame.memory = pinned ? CUDAH264_MEMORY_PINNED : CUDAH264_MEMORY_DEVICE;
  for (int plane = 0; plane < format->planes; ++plane) {
    frame.planes[plane] = pixels + offsets.at(plane);
    frame.strides[plane] = plane > 0 && format->half_pitch ? (pitch + 1) / 2 : pitch;
  }
  if (format->key == BufferFormat::Yv12) std::swap(frame.planes[1], frame.planes[2]);
  return frame;
}

Session::Session(const OpenSession& request)
    : edition_(edition_of(request.api_version)),
      device_(open_device(request), cudah264_device_close),
      coder_(device_.get()) {}

Session::Lock Session::enter() {
  Lock lock(mutex_);
  require(initialised_, Status::NotInitialised, "the encoder has not been initialised");
  return lock;
}

// ---- Configuration ----

Config Session::config_of(const Initialisation& initialisation) const {
  require_h264(initialisation.codec);
  if (initialisation.config != nullptr) return versioned(initialisation.config);
  return preset_config(find_preset(initialisation.preset), initialisation.tuning, edition_);
}

void Session::configure(const Initialisation& initialisation, const Config& config,
                        cudah264_pixel_format pixels, bool restart) {
  Setup setup = translate(initialisation, config, pixels);
  slices_ = std::stoul(setup.options["num-slices"]);
  coder_.configure(std::move(setup), restart);
  initialisation_ = initialisation;
  config_ = config;
  pixels_ = pixels;
  coder_.open_early();
}

void Session::initialise(const Initialisation& initialisation) {
  const Lock lock(mutex_);
  require(!initialised_, Status::InvalidCall, "the encoder is initialised already: reconfigure it");
  configure(initialisation, config_of(initialisation), pixels_, true);
  initialised_ = true;
}

void Session::reconfigure(const Reconfiguration& reconfiguration) {
  const Lock submitting(submitting_);
  const Lock lock = enter();
  uint32_t flags = 0;
  std::memcpy(&flags,
              reinterpret_cast<const uint8_t*>(&reconfiguration) +
                  Reconfiguration::flags_offset(layout_of(&reconfiguration)),
              sizeof flags);
  const Initialisation& initialisation = versioned(&reconfiguration.initialisation);
  configure(initialisation, initialisation.config != nullptr ? config_of(initialisation) : config_, pixels_,
            (flags & Reconfiguration::kReset) != 0);
  idr_is_due_ = idr_is_due_ || (flags & Reconfiguration::kForceIdr) != 0;
}

// The SPS says how RGB is converted, and a client may ask for it before the first frame. Its buffers tell us.
void Session::expect(const Format& format) {
  if (!has_encoded_ && format.pixels != pixels_) configure(initialisation_, config_, format.pixels, true);
}

void Session::set_stream(void* const* cuda_stream) {
  const Lock lock(mutex_);
  cuda_stream_ = cuda_stream != nullptr ? *cuda_stream : nullptr;
}

std::vector<uint8_t> Session::parameter_sets() {
  const Lock lock = enter();
  return coder_.announce_parameter_sets();
}

std::vector<uint8_t> Session::parameter_sets_for(const Initialisation& initialisation) {
  const Lock lock(mutex_);
  return parameter_sets_of(translate(initialisation, config_of(initialisation), pixels_));
}

// ---- Input ----

// A client that has locked the frame's output, as it should have, does not wait here.
void Session::wait_until_read(const Input& input, Lock& lock) {
  const std::shared_ptr<Answer> answer = input.last_use;
  lock.unlock();
  if (answer) coder_.await(*answer);
}

void Session::create_input(NewInput& request) {
  const Lock lock = enter();
  Input input{.format = &find_format(request.format), .width = request.width, .height = request.height};
  input.pitch =
      (request.width * input.format->pixel_bytes + kPitchAlignment - 1) / kPitchAlignment * kPitchAlignment;
  void* memory = nullptr;
  check(cudah264_pinned_allocate(device_.get(), input.lay_out(), &memory));
  input.pinned = {memory, cudah264_pinned_free};
  input.pixels = static_cast<uint8_t*>(memory);
  expect(*input.format);
  request.input = add(inputs_, std::move(input));
}

void Session::lock_input(InputLock& request) {
  Lock lock = enter();
  const auto input = find(inputs_, request.input, kNoSuchInput);
  input->holds = 1;
  request.pixels = input->pixels;
  request.pitch = input->pitch;
  wait_until_read(*input, lock);
}

void Session::unlock_input(void* handle) {
  const Lock lock = enter();
  find(inputs_, handle, kNoSuchInput)->holds = 0;
}

void Session::destroy_input(void* handle) {
  Lock lock = enter();
  const auto input = find(inputs_, handle, kNoSuchInput);
  wait_until_read(*input, lock);
  lock.lock();
  inputs_.erase(handle);
}

void Session::register_resource(Registration& request) {
  const Lock lock = enter();
  refuse_if(request.type != Registration::kCudaPointer,
            "CUDA arrays or textures: register linear CUDA memory");
  refuse_if(request.usage != Registration::kInputImage, "output in GPU memory");
  Input input{.format = &find_format(request.format),
              .width = request.width,
              .height = request.height,
              .pitch = request.pitch,
              .pixels = &required(static_cast<uint8_t*>(request.address))};
  input.lay_out();
  if (layout_of(&request) >= k13_0 && request.chroma_offsets[0] != 0) {
    const size_t plane_bytes = input.offsets[2] - input.offsets[1];
    input.offsets[1] = request.chroma_offsets[0];
    input.offsets[2] =
        request.chroma_offsets[1] != 0 ? request.chroma_offsets[1] : input.offsets[1] + plane_bytes;
  }
  expect(*input.format);
  request.resource = add(resources_, std::move(input));
}

void Session::map(Mapping& request) {
  const Lock lock = enter();
  const auto input = find(resources_, request.resource, kNoSuchResource, Status::NotRegistered);
  ++input->holds;
  request.input = request.resource;
  request.format = input->format->key;
}

void Session::unmap(void* handle) {
  Lock lock = enter();
  const auto input = find(resources_, handle, kNoSuchResource, Status::NotRegistered);
  require(input->holds > 0, Status::NotMapped, "the resource is not mapped");
  if (--input->holds == 0) wait_until_read(*input, lock);
}

void Session::unregister_resource(void* handle) {
  Lock lock = enter();
  const auto input = find(resources_, handle, kNoSuchResource, Status::NotRegistered);
  resources_.erase(handle);
  wait_until_read(*input, lock);
}

// ---- Output ----

void Session::create_output(NewOutput& request) {
  const Lock lock = enter();
  request.output = add(outputs_, {});
}

void Session::lock_output(OutputLock& request) {
  Lock lock = enter();
  const auto output = find(outputs_, request.output, kNoSuchOutput);
  const std::shared_ptr<Answer> answer = output->answer;
  require(answer != nullptr, Status::InvalidCall, "no picture was submitted with this output buffer");
  lock.unlock();
  if ((request.flags & OutputLock::kDoNotWait) == 0) {
    coder_.await(*answer);
  } else {
    require(coder_.poll(*answer), Status::LockBusy, "the picture has not been coded yet");
  }
  lock.lock();
  output->locked = true;
  request.index = static_cast<uint32_t>(answer->number);
  request.hardware_status = 0;
  request.slices = slices_;
  request.size = static_cast<uint32_t>(answer->bytes.size());
  request.timestamp = answer->label.timestamp;
  request.duration = answer->label.duration;
  request.bytes = answer->bytes.data();
  request.type = answer->type;
  request.structure = kWholeFrame;
  request.mean_qp = answer->mean_qp;
  request.temporal_layer = answer->temporal_layer;
  if (layout_of(&request) >= k12_1) request.display_index = answer->label.index;
}

void Session::unlock_output(void* handle) {
  const Lock lock = enter();
  find(outputs_, handle, kNoSuchOutput)->locked = false;
}

void Session::destroy_output(void* handle) {
  const Lock lock = enter();
  require(outputs_.erase(handle) == 1, Status::InvalidParameter, kNoSuchOutput);
}

// ---- Pictures ----

void Session::invalidate(uint64_t timestamp) {
  const Lock lock = enter();
  coder_.invalidate(timestamp);
}

Status Session::encode(const Picture& picture) {
  const Lock submitting(submitting_);
  Lock lock = enter();
  if ((picture.flags & Picture::kEndOfStream) != 0) {
    lock.unlock();
    coder_.flush();
    return Status::Success;
  }
  const bool registered = resources_.contains(picture.input);
  const auto input = find(registered ? resources_ : inputs_, picture.input, kNoSuchInput);
  const auto output = find(outputs_, picture.output, kNoSuchOutput);
  require(!registered || input->holds > 0, Status::NotMapped, "the resource is not mapped");
  require(registered || input->holds == 0, Status::InvalidCall, "the input buffer is still locked");
  require(!output->locked, Status::InvalidCall, "the output buffer is still locked");
  require(input->width >= initialisation_.width && input->height >= initialisation_.height,
          Status::InvalidParameter, "the input buffer is smaller than the picture");
  refuse_if(picture.structure > kWholeFrame, "interlaced coding");
  const bool typed = initialisation_.encoder_chooses_types == 0;
  refuse_if(typed && picture.type == PictureType::B, "B-frames that the client places");

  std::vector<cudah264_sei> sei;
  for (uint32_t i = 0; i < picture.sei_count; ++i) sei.push_back(sei_of((&required(picture.sei))[i]));
  const bool key = idr_is_due_ || (picture.flags & (Picture::kForceIdr | Picture::kForceIntra)) != 0 ||
                   picture.forced_refresh_frames != 0 ||
                   (typed && (picture.type == PictureType::Idr || picture.type == PictureType::I));
  cudah264_frame frame = input->frame();
  frame.cuda_stream = cuda_stream_;
  frame.flags = key ? CUDAH264_FRAME_KEY : 0;
  frame.sei_count = static_cast<int32_t>(sei.size());
  frame.sei = sei.data();
  if (input->format->pixels != pixels_) configure(initialisation_, config_, input->format->pixels, true);

  lock.unlock();
  const auto [answer, promised] = coder_.submit(frame, {picture.timestamp, picture.duration, picture.index,
                                                        (picture.flags & Picture::kParameterSets) != 0});
  lock.lock();
  input->last_use = output->answer = answer;
  has_encoded_ = true;
  if (key) idr_is_due_ = false;
  return promised ? Status::Success : Status::NeedMoreInput;
}

}  // namespace cudah264::nvenc
