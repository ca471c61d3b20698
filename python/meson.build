# The Python package. pip names its own interpreter, which Meson takes in place of this one.
project_python = meson.project_source_root() / '.venv/bin/python'
python = import('python').find_installation(
  import('fs').exists(project_python) ? project_python : 'python3',
  modules: ['nanobind'],
  required: get_option('python'),
)
have_python = python.found()
if not have_python
  subdir_done()
endif

package_directory = python.get_install_dir(pure: false) / 'cudah264'
nanobind_include = run_command(python, '-m', 'nanobind', '--include_dir', check: true).stdout().strip()

# The package's own copy of libcudah264. It cannot be part of the extension: the library has a private C++ runtime,
# and the extension must share one with nanobind's backend. A wheel holds no links, so this name has no version.
package_library = shared_library(
  'cudah264-python',
  kwargs: cudah264_shared_arguments,
  install: true,
  install_dir: package_directory / 'lib',
  install_tag: 'python-runtime',
)
# The search path is an RPATH. A RUNPATH would hide the interpreter's own path, and so load the system's libstdc++
# where conda's other packages need conda's. With link_with or install_rpath, the wheel would get a RUNPATH.
package_library_dep = declare_dependency(
  link_args: [package_library.full_path(), '-Wl,-rpath,$ORIGIN/lib', '-Wl,--disable-new-dtags'],
)
python_headers_dep = python.dependency().partial_dependency(compile_args: true, includes: true).as_system()

# nanobind's split mode, which alone reaches the stable ABI of Python 3.10. python.extension_module() could name
# such a module only from Meson 1.3 on.
extension = shared_module(
  '_native',
  ['native/encoder.cpp', 'native/module.cpp'],
  name_prefix: '',
  name_suffix: 'abi3.so',
  include_directories: root_include,
  cpp_args: [
    '-isystem' + nanobind_include,
    '-DPy_LIMITED_API=0x030A0000',
    '-DNB_BACKEND_MODULE=nanobind_backend',
  ],
  dependencies: [package_library_dep, python_headers_dep, threads_dep],
  link_depends: package_library,
  override_options: ['optimization=1'],
  install: true,
  install_dir: package_directory,
  install_tag: 'python-runtime',
)

# The package's own copy of cudah264-nvenc, on the package's library.
if have_nvenc
  package_nvenc = {'install_dir': package_directory / 'nvenc_door', 'install_tag': 'python-runtime'}
  # Meson takes a search path from a dependency, but means to refuse one in a target's own link_args.
  library_from_nvenc_dep = declare_dependency(link_args: [package_library.full_path(), '-Wl,-rpath,$ORIGIN/../lib'])
  shared_library(
    'nvidia-encode',
    kwargs: nvenc_arguments + package_nvenc + {'dependencies': nvenc_arguments['dependencies'] + [library_from_nvenc_dep]},
    link_args: nvenc_link_args,
    link_depends: package_library,
  )
  install_data(nvenc_command, kwargs: package_nvenc)
endif

install_subdir(
  'cudah264',
  install_dir: python.get_install_dir(pure: false),
  exclude_directories: ['__pycache__', 'files/__pycache__'],
  install_tag: 'python-runtime',
)
