# NVENC's API. The library has the name of NVIDIA's, so it goes in a folder that only cudah264-nvenc puts on the path.
nvenc_directory = get_option('libdir') / 'cudah264-nvenc'
dl_dep = cpp.find_library('dl', required: false)

nvenc_objects = static_library(
  'nvenc-door',
  ['catalogue.cpp', 'coder.cpp', 'functions.cpp', 'session.cpp', 'setup.cpp'],
  include_directories: root_include,
  override_options: ['optimization=1', 'unity=on', 'unity_size=100'],
)
nvenc_arguments = {'name_suffix': 'so.1', 'link_whole': nvenc_objects, 'dependencies': [dl_dep, threads_dep], 'install': true}
nvenc_link_args = module_link_args + ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map']

nvenc_library = shared_library(
  'nvidia-encode',
  kwargs: nvenc_arguments,
  link_args: nvenc_link_args,
  link_with: cudah264_shared_library,
  install_dir: nvenc_directory,
  install_rpath: '$ORIGIN/..',
)

# The command finds the library beside itself, in the build folder too.
nvenc_command = configure_file(
  input: 'cudah264-nvenc',
  output: 'cudah264-nvenc',
  configuration: {'VERSION': meson.project_version()},
  install_dir: nvenc_directory,
  install_mode: 'rwxr-xr-x',
)
install_symlink(
  'cudah264-nvenc',
  install_dir: get_option('bindir'),
  pointing_to: get_option('prefix') / nvenc_directory / 'cudah264-nvenc',
)
