# Built by the C++ compiler for the CPU backend, and by nvcc for the GPU.
kernel_sources = files(
  'kernels/code/code_inter.cpp',
  'kernels/code/code_intra.cpp',
  'kernels/code/count_bins.cpp',
  'kernels/code/download.cpp',
  'kernels/code/label_motion.cpp',
  'kernels/code/measure_error.cpp',
  'kernels/code/set_prices.cpp',
  'kernels/decide/assign_qps.cpp',
  'kernels/decide/commit_motion.cpp',
  'kernels/decide/polish_motion.cpp',
  'kernels/decide/propose_intra.cpp',
  'kernels/decide/propose_modes.cpp',
  'kernels/entropy/list_bins.cpp',
  'kernels/ingest/background_blur.cpp',
  'kernels/ingest/convert.cpp',
  'kernels/ingest/convert_rgb.cpp',
  'kernels/ingest/deinterlace.cpp',
  'kernels/ingest/denoise.cpp',
  'kernels/ingest/scale.cpp',
  'kernels/ingest/tone_map.cpp',
  'kernels/lookahead/estimate_costs.cpp',
  'kernels/lookahead/measure_sources.cpp',
  'kernels/lookahead/propagate_importance.cpp',
  'kernels/lookahead/search_pyramid.cpp',
  'kernels/lookahead/search_window.cpp',
  'kernels/loop_filter/deblock.cpp',
  'kernels/loop_filter/edge_strengths.cpp',
  'kernels/loop_filter/interpolate.cpp',
  'kernels/primitives/clear.cpp',
  'kernels/primitives/clear_each.cpp',
  'kernels/primitives/fetch.cpp',
  'kernels/search/refine_motion.cpp',
  'kernels/search/search_full.cpp',
  'kernels/search/search_integer_pel.cpp',
)

runtime_sources = files(
  'device/cpu_device.cpp',
  'device/dispatched_device.cpp',
  'device/dispatcher.cpp',
  'device/job_batch.cpp',
  'device/memory_cache.cpp',
  'device/occupancy.cpp',
  'device/time_account.cpp',
  'stages/deinterlacer.cpp',
  'stages/ingest.cpp',
  'stages/intake.cpp',
  'stages/kernel_backend.cpp',
  'stages/lookahead_stages.cpp',
  'stages/passage.cpp',
  'stages/picture_stages.cpp',
  'stages/pixel_layout.cpp',
  'stages/price_stages.cpp',
  'stages/results.cpp',
  'stages/rgb_layout.cpp',
  'stages/scaler.cpp',
  'stages/tone_curves.cpp',
  'stages/tone_mapper.cpp',
  'stages/upload.cpp',
  'stages/workspace.cpp',
)

# Host code that calls the CUDA runtime.
gpu_runtime_sources = files(
  'device/driver.cpp',
  'device/gpu_context.cpp',
  'device/gpu_hardware.cpp',
  'device/gpu_registry.cpp',
  'device/gpu_launcher.cpp',
  'device/shared_gpu.cpp',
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
  library_sources += files('device/no_gpu.cpp')
endif

cudah264_library = static_library(
  'cudah264',
  library_sources,
  gpu_objects,
  cpp_args: version_argument,
  cpp_pch: '../precompiled/standard.h',
  include_directories: root_include,
  dependencies: [cudart_dep, threads_dep],
)

cudah264_dep = declare_dependency(
  link_with: cudah264_library,
  include_directories: root_include,
  dependencies: [cudart_dep, threads_dep],
)
