element_sources = files(
  'caps/announce.cpp',
  'memory/allocation.cpp',
  have_gst_cuda ? 'memory/cuda_memory.cpp' : 'memory/cuda_memory_absent.cpp',
  'caps/formats.cpp',
  'caps/sink_caps.cpp',
  'caps/source_caps.cpp',
  'element.cpp',
  'key_requests.cpp',
  'memory/input_reader.cpp',
  'memory/pinned_pool.cpp',
  'memory/placement.cpp',
  'messages.cpp',
  'metas.cpp',
  'properties/presets.cpp',
  'properties/properties.cpp',
  'running_encoder.cpp',
  'statistics.cpp',
  'stream.cpp',
)

element_dependencies = [cudah264_dep, gst_dep, gst_base_dep, gst_video_dep, gst_pbutils_dep]
if have_gst_cuda
  element_dependencies += declare_dependency(
    compile_args: ['-DCUDAH264_HAVE_GST_CUDA', '-DGST_USE_UNSTABLE_API'],
    dependencies: gst_cuda_dep,
  )
endif

# For programs that register the element themselves: see element.h.
element_library = static_library(
  'element',
  element_sources,
  cpp_pch: '../precompiled/gstreamer.h',
  dependencies: element_dependencies,
)
element_dep = declare_dependency(link_with: element_library, dependencies: element_dependencies)

plugin = shared_library(
  'gstcudah264',
  'plugin.cpp',
  cpp_args: version_argument,
  dependencies: element_dep,
  link_args: module_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  install: true,
  install_dir: plugin_directory,
)
