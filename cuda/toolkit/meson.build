# Finds the CUDA toolkit, for the scripts too.
# Meson's own CUDA support lags behind nvcc's releases, so custom targets call nvcc.
#
#   have_cuda      whether the GPU backend is built
#   nvcc_command   compiles @INPUT@ as CUDA into @OUTPUT@, and writes @DEPFILE@
#   cudart_dep     the runtime's headers and static library

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
have_cuda = nvcc.found()
cuda_version = ''
gpu_architectures = get_option('gpu_architectures')
cudart_dep = declare_dependency()

if have_cuda
  cuda_version = run_command(nvcc, '--version', check: true).stdout().split('release ')[1].split(',')[0]
  if cuda_version.version_compare('< 12')
    too_old = '@0@ is from CUDA @1@, and C++20 needs CUDA 12'.format(nvcc.full_path(), cuda_version)
    assert(not get_option('cuda').enabled(), too_old)
    warning(too_old)
    have_cuda = false
  endif
endif

if not have_cuda
  message('Building the CPU backend alone. The GPU backend needs nvcc, from CUDA 12 or later.')
  subdir_done()
endif

known = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
foreach architecture : get_option('gpu_architectures')
  # nvcc does not list its variants, such as 90a and 100f. Below 75 there is no PTX that could stand in.
  plain = not architecture.endswith('a') and not architecture.endswith('f')
  if plain and 'sm_' + architecture not in known and architecture.version_compare('> 75')
    warning('CUDA @0@ does not know sm_@1@. Building the default list, whose PTX later GPUs run.'.format(cuda_version, architecture))
    gpu_architectures = []
  endif
endforeach

if gpu_architectures.length() == 0
  # Code for x.0 also runs on x.1 to x.9, except on a Jetson, which needs its own: Orin is 87, and Thor is 110 (101 before
  # CUDA 13). Blackwell needs CUDA 12.8; before that it runs Hopper's PTX. The last that nvcc knows gets the PTX, and that
  # is 90 or 120, never a Jetson's.
  foreach architecture : ['75', '80', '87', '90', '100', '101', '110', '120']
    if 'sm_' + architecture in known
      gpu_architectures += architecture
    endif
  endforeach
endif

# NVIDIA's installer, conda and Debian each have a layout of their own.
fs = import('fs')
toolkit = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
roots = [toolkit / 'targets' / host_machine.cpu_family() + '-linux', toolkit]
if host_machine.cpu_family() == 'aarch64'
  # aarch64-linux is JetPack 6's target. Arm servers, and Jetsons from CUDA 13 on, have sbsa-linux.
  roots = [roots[0], toolkit / 'targets/sbsa-linux', toolkit]
endif
cuda_include_arguments = []
cuda_library_directories = []
foreach root : roots
  if cuda_include_arguments.length() == 0 and root != '/usr' and fs.exists(root / 'include/cuda_runtime.h')
    cuda_include_arguments = ['-isystem' + root / 'include']
    cuda_library_directories = [root / 'lib64', root / 'lib']
  endif
endforeach

cudart_dep = declare_dependency(
  compile_args: cuda_include_arguments,
  dependencies: [
    cpp.find_library('cudart_static', dirs: cuda_library_directories, static: true),
    cpp.find_library('dl', required: false),
    cpp.find_library('rt', required: false),
    threads_dep,
  ],
)
add_project_arguments('-DCUDAH264_HAVE_CUDA', language: 'cpp')

ccache = find_program('ccache', required: false)
nvcc_command = ccache.found() ? [ccache, nvcc] : [nvcc]
nvcc_command += [
  '-x', 'cu', '-std=c++20', '-O3', '-DCUDAH264_HAVE_CUDA',
  # Half-precision types are a quarter of the time that <cuda/atomic> takes to compile.
  '-DCCCL_DISABLE_FP16_SUPPORT',
  '-I' + meson.project_source_root(),
  '-Xcompiler=-fPIC,-fvisibility=hidden',
  '-Xfatbin=-compress-all',
]
if get_option('debug')
  nvcc_command += '-lineinfo'
endif
if get_option('werror')
  nvcc_command += '-Werror=all-warnings'
endif
foreach architecture : gpu_architectures
  nvcc_command += '-gencode=arch=compute_@0@,code=sm_@0@'.format(architecture)
endforeach
nvcc_command += '-gencode=arch=compute_@0@,code=compute_@0@'.format(gpu_architectures[-1])
nvcc_command += ['-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@']
