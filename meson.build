project(
  'gst-cudah264',
  ['c', 'cpp'],
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['buildtype=release', 'c_std=c99', 'cpp_std=c++20', 'warning_level=2', 'b_staticpic=true'],
)

cpp = meson.get_compiler('cpp')
root_include = include_directories('.')
threads_dep = dependency('threads')

add_project_arguments(
  '-fvisibility=hidden',
  '-fvisibility-inlines-hidden',
  '-Wno-missing-field-initializers',
  language: 'cpp',
)

version_argument = '-DCUDAH264_VERSION="@0@"'.format(meson.project_version())

# Link arguments for whatever another program loads: the shared library, the plugin and the Python extension.
#
# An exception has to be thrown, unwound and caught by one unwinder. A process can hold two (libgcc_s, and the libunwind
# that GStreamer loads), and the order of loading decides which of them each library is bound to. So a module carries
# its own C++ runtime and unwinder, bound when it is linked. In return, no exception may pass through a frame of another
# library, and that includes the C library's frame under std::call_once.
#
# A module is never unloaded, because the worker threads outlive the encoders.
module_link_args = ['-Wl,-z,nodelete']
# A sanitizer has to intercept the shared runtime.
if get_option('b_sanitize') == 'none'
  module_link_args += [
    '-static-libstdc++',
    # Meson gives some targets -lstdc++ as well, which would undo that unless the archive came first.
    '-l:libstdc++.a',
    '-static-libgcc',
    '-Wl,--exclude-libs,libstdc++.a:libgcc_eh.a',
    '-Wl,-Bsymbolic',
  ]
  assert(
    cpp.links('int main() { throw 0; }', args: module_link_args, name: 'the static C++ runtime'),
    'libstdc++.a is missing. On Fedora and RHEL it is in the package libstdc++-static.',
  )
endif

subdir('cuda/toolkit')

gst_option = get_option('gstreamer')
gst_lookup = {'version': '>= 1.20', 'required': gst_option, 'include_type': 'system'}
gst_dep = dependency('gstreamer-1.0', kwargs: gst_lookup)
gst_base_dep = dependency('gstreamer-base-1.0', kwargs: gst_lookup)
gst_video_dep = dependency('gstreamer-video-1.0', kwargs: gst_lookup)
gst_pbutils_dep = dependency('gstreamer-pbutils-1.0', kwargs: gst_lookup)
gst_app_dep = dependency('gstreamer-app-1.0', kwargs: gst_lookup)
have_gst = gst_dep.found() and gst_base_dep.found() and gst_video_dep.found() and gst_pbutils_dep.found() and gst_app_dep.found()

gst_cuda_option = get_option('gstreamer_cuda').require(have_cuda and have_gst, error_message: 'it needs the GPU backend and the plugin')
gst_cuda_dep = dependency('gstreamer-cuda-1.0', version: '>= 1.22', required: gst_cuda_option, include_type: 'system')
have_gst_cuda = gst_cuda_dep.found() and cpp.has_header('GL/gl.h', required: gst_cuda_option)

subdir('common')
subdir('cuda')

exports = 'common/api/exports.map'
cudah264_shared_arguments = {
  'link_whole': cudah264_library,
  'link_language': 'cpp',
  'link_args': module_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / exports],
  'link_depends': files(exports),
  'dependencies': [cudart_dep, threads_dep],
}
cudah264_shared_library = shared_library(
  'cudah264',
  kwargs: cudah264_shared_arguments,
  version: meson.project_version(),
  install: true,
)
# What an application gets: <cudah264.h> and the C API alone. cudah264_dep is the static library, with its internals.
cudah264_shared_dep = declare_dependency(link_with: cudah264_shared_library, include_directories: 'common/api')
install_headers('common/api/cudah264.h')
import('pkgconfig').generate(cudah264_shared_library, description: 'H.264 encoder that runs on CUDA cores')

if have_gst
  # GStreamer does not look in /usr/local, so with that prefix the plugin goes where it does look.
  plugin_directory = get_option('prefix') / get_option('libdir') / 'gstreamer-1.0'
  if get_option('prefix') == '/usr/local'
    plugin_directory = gst_dep.get_variable('pluginsdir', default_value: plugin_directory)
  endif
  subdir('gst')
  plugin_summary = 'installs to ' + plugin_directory
elif gst_option.disabled()
  plugin_summary = false
else
  plugin_summary = 'LEFT OUT: the headers of GStreamer 1.20 or later were not found'
  warning(
    'The GStreamer plugin is left out, because the headers of GStreamer 1.20 or later were not found. On Debian and Ubuntu,',
    'install libgstreamer1.0-dev and libgstreamer-plugins-base1.0-dev. For the library alone, pass -Dgstreamer=disabled.',
  )
endif

have_nvenc = get_option('nvenc').allowed()
if have_nvenc
  subdir('nvenc')
endif

have_python = false
if get_option('python').allowed()
  subdir('python')
endif

if get_option('examples').allowed()
  subdir('examples')
endif

gtest_dep = dependency('gtest', required: get_option('tests'), include_type: 'system')
if gtest_dep.found()
  subdir('tests')
  if have_gst
    subdir('bench')
  endif
endif

summary(
  {
    'GPU backend': have_cuda ? 'CUDA @0@, for sm_@1@'.format(cuda_version, ', sm_'.join(gpu_architectures)) : 'no',
    'CPU backend': true,
    'Library': 'installs to ' + get_option('prefix') / get_option('libdir'),
    'GStreamer plugin': plugin_summary,
    'CUDAMemory input': have_gst_cuda,
    'NVENC API': have_nvenc,
    'Python package': have_python,
    'Tests': gtest_dep.found(),
  },
  bool_yn: true,
)
