# The programs behind tools/bench.

bench_driver = executable(
  'bench-driver',
  'driver/clip.cpp',
  'driver/job.cpp',
  'driver/json.cpp',
  'driver/main.cpp',
  'driver/stream.cpp',
  include_directories: root_include,
  dependencies: [cudart_dep, gst_app_dep, gst_video_dep, threads_dep],
  override_options: as_one_file,
)

transforms_source = files('kernels/transforms.cpp')
transforms_gpu = []
if have_cuda
  transforms_gpu = custom_target(
    input: transforms_source,
    output: '@BASENAME@.gpu.o',
    depfile: '@BASENAME@.gpu.d',
    command: nvcc_command,
  )
endif

# The whole library, so that every kernel is there to be listed.
kernel_bench = executable(
  'kernel-bench',
  'driver/clip.cpp',
  'driver/json.cpp',
  'kernels/describe_occupancy.cpp',
  'kernels/filter_frames.cpp',
  'kernels/main.cpp',
  'kernels/time_entropy.cpp',
  'kernels/time_transforms.cpp',
  transforms_source,
  transforms_gpu,
  include_directories: root_include,
  link_whole: cudah264_library,
  dependencies: [cudart_dep, gst_video_dep, threads_dep],
  override_options: as_one_file,
)
test('the forms of the transforms agree', kernel_bench, args: ['cpu', 'transforms'], timeout: 120)
