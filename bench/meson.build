# The programs that tools/bench runs. The Python package in benchmarks/ gives them their jobs and judges the results.
cli11_dep = dependency('CLI11', required: get_option('tests'), include_type: 'system')
json_dep = dependency('nlohmann_json', required: get_option('tests'), include_type: 'system')
if not cli11_dep.found() or not json_dep.found()
  subdir_done()
endif

executable(
  'bench-driver',
  'driver/clip.cpp',
  'driver/job.cpp',
  'driver/main.cpp',
  'driver/stream.cpp',
  include_directories: root_include,
  dependencies: [cli11_dep, cudart_dep, gst_app_dep, gst_video_dep, json_dep, threads_dep],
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
executable(
  'kernel-bench',
  'driver/clip.cpp',
  'kernels/describe_occupancy.cpp',
  'kernels/filter_frames.cpp',
  'kernels/main.cpp',
  'kernels/time_entropy.cpp',
  'kernels/time_transforms.cpp',
  transforms_source,
  transforms_gpu,
  include_directories: root_include,
  link_whole: cudah264_library,
  dependencies: [cli11_dep, cudart_dep, gst_video_dep, json_dep, threads_dep],
  override_options: as_one_file,
)
