// One session of a client: its configuration and its buffers. A buffer's handle is its address.
#pragma once

#include "nvenc/catalogue.h"
#include "nvenc/coder.h"

namespace cudah264::nvenc {

class Session {
 public:
  explicit Session(const OpenSession& request);

  [[nodiscard]] int edition() const { return edition_; }

  void initialise(const Initialisation& initialisation);
  void reconfigure(const Reconfiguration& reconfiguration);
  void set_stream(void* const* cuda_stream);
  std::vector<uint8_t> parameter_sets();
  std::vector<uint8_t> parameter_sets_for(const Initialisation& initialisation);

  void create_input(NewInput& request);
  void lock_input(InputLock& request);
  void unlock_input(void* handle);
  void destroy_input(void* handle);

  void register_resource(Registration& request);
  void map(Mapping& request);
  void unmap(void* handle);
  void unregister_resource(void* handle);

  void create_output(NewOutput& request);
  void lock_output(OutputLock& request);
  void unlock_output(void* handle);
  void destroy_output(void* handle);

  Status encode(const Picture& picture);
  void invalidate(uint64_t timestamp);

 private:
  // Pinned memory of ours, or GPU memory that the client has registered.
  struct Input {
    const Format* format = nullptr;
    uint32_t width = 0;
    uint32_t height = 0;
    uint32_t pitch = 0;
    uint8_t* pixels = nullptr;
    std::array<size_t, 3> offsets{};
    std::shared_ptr<void> pinned;
    int holds = 0;  // How many times it is locked, or mapped.
    std::shared_ptr<Answer> last_use;

    size_t lay_out();
    [[nodiscard]] cudah264_frame frame() const;
  };

  struct Output {
    std::shared_ptr<Answer> answer;
    bool locked = false;
  };

  template <class Buffer>
  using Buffers = std::map<void*, std::shared_ptr<Buffer>>;
  using Lock = std::unique_lock<std::mutex>;

  Lock enter();
  [[nodiscard]] Config config_of(const Initialisation& initialisation) const;
  void configure(const Initialisation& initialisation, const Config& config, cudah264_pixel_format pixels,
                 bool restart);
  void expect(const Format& format);
  void wait_until_read(const Input& input, Lock& lock);

  const int edition_;
  const std::unique_ptr<cudah264_device, decltype(&cudah264_device_close)> device_;

  // Taken first. It keeps a frame to the configuration that its buffer was checked against.
  std::mutex submitting_;
  std::mutex mutex_;  // Guards all below but the coder, and is not held while a call waits for a packet.
  bool initialised_ = false;
  Initialisation initialisation_{};
  Config config_{};
  cudah264_pixel_format pixels_ = CUDAH264_NV12;
  uint32_t slices_ = 1;
  bool has_encoded_ = false;
  bool idr_is_due_ = false;
  void* cuda_stream_ = nullptr;
  Buffers<Input> inputs_;
  Buffers<Input> resources_;
  Buffers<Output> outputs_;

  Coder coder_;  // Last, so that it stops before the memory that it reads is freed.
};

}  // namespace cudah264::nvenc
