# Built by the C++ compiler for the CPU backend, and by nvcc for the GPU.
kernel_sources = files(
  'kernels/assign_qps.cpp',
  'kernels/background_blur.cpp',
  'kernels/build_pyramid.cpp',
  'kernels/clear.cpp',
  'kernels/code_inter.cpp',
  'kernels/code_intra.cpp',
  'kernels/commit_motion.cpp',
  'kernels/convert.cpp',
  'kernels/deblock.cpp',
  'kernels/denoise.cpp',
  'kernels/download.cpp',
  'kernels/estimate_costs.cpp',
  'kernels/interpolate.cpp',
  'kernels/label_motion.cpp',
  'kernels/measure_error.cpp',
  'kernels/measure_source.cpp',
  'kernels/propagate_importance.cpp',
  'kernels/propose_intra.cpp',
  'kernels/propose_modes.cpp',
  'kernels/rate_edges.cpp',
  'kernels/refine_motion.cpp',
  'kernels/scale.cpp',
  'kernels/search_full.cpp',
  'kernels/search_pyramid.cpp',
  'kernels/search_whole.cpp',
  'kernels/search_window.cpp',
)

runtime_sources = files(
  'runtime/analysis.cpp',
  'runtime/cpu_device.cpp',
  'runtime/ingest.cpp',
  'runtime/kernel_backend.cpp',
  'runtime/occupancy.cpp',
  'runtime/picture_stages.cpp',
  'runtime/pixel_layout.cpp',
  'runtime/scaler.cpp',
  'runtime/upload.cpp',
  'runtime/workspace.cpp',
)

# Host code that calls the CUDA runtime.
gpu_runtime_sources = files(
  'runtime/driver.cpp',
  'runtime/gpu_context.cpp',
  'runtime/gpu_device.cpp',
  'runtime/gpu_launcher.cpp',
  'runtime/gpu_timer.cpp',
  'runtime/launch_batch.cpp',
)

library_sources = common_sources + kernel_sources + runtime_sources
gpu_objects = []
if have_cuda
  foreach source : kernel_sources
    gpu_objects += custom_target(
      input: source,
      output: '@BASENAME@.gpu.o',
      depfile: '@BASENAME@.gpu.d',
      command: nvcc_command,
    )
  endforeach
  library_sources += gpu_runtime_sources
else
  library_sources += files('runtime/no_gpu.cpp')
endif

cudah264_library = static_library(
  'cudah264',
  library_sources,
  gpu_objects,
  cpp_pch: '../precompiled/standard.h',
  include_directories: root_include,
  dependencies: [cudart_dep, threads_dep],
)

cudah264_dep = declare_dependency(
  link_with: cudah264_library,
  include_directories: root_include,
  dependencies: [cudart_dep, threads_dep],
)
