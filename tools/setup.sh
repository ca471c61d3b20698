# shellcheck shell=bash
# What the scripts in tools/ and .ci/run share: packages, the build and Python. Source it.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
build=$(realpath -m "${BUILD_DIR:-$root/build}")
venv=$root/.venv

library_packages=(g++ meson ninja-build pkg-config)
build_packages=("${library_packages[@]}" libgl-dev libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev)
# shellcheck disable=SC2034 # Used by the scripts that source this one.
encode_packages=(
  python3-dev python3-venv gstreamer1.0-tools gstreamer1.0-libav gstreamer1.0-plugins-base gstreamer1.0-plugins-good
)
# shellcheck disable=SC2034
test_packages=(
  python3-gi gir1.2-gstreamer-1.0 gstreamer1.0-plugins-bad gstreamer1.0-plugins-ugly
  ffmpeg x264 libgtest-dev libgmock-dev libopenh264-dev libgstreamer-plugins-bad1.0-dev
  libgstrtspserver-1.0-dev gstreamer1.0-nice gstreamer1.0-rtsp iproute2 debhelper
  libcli11-dev nlohmann-json3-dev libffmpeg-nvenc-dev
)

say() { echo "$*" >&2; }

fail() {
  say "${0##*/}: $*"
  exit 1
}

install_packages() {
  local package states missing=() sudo=()
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed. What they call these is needed: $*"
    return
  fi
  states=$(dpkg-query -W -f ' ${Package}=${db:Status-Status}' "$@" 2>/dev/null) || true
  for package; do
    [[ $states == *" $package=installed"* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  say "Installing ${missing[*]}"
  # One broken third-party source fails the update, and need not stop the install.
  "${sudo[@]}" apt-get update -qq >&2 || true
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 ||
    fail "could not install ${missing[*]}"
}

# Prints this machine's compute capabilities from Turing on, as Meson's option takes them.
local_architectures() {
  { nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null || true; } |
    tr -d . | awk '/^[0-9]+$/ && $1 >= 75' | sort -nu
}

explain_missing_toolkit() {
  local version=12-8
  [[ $(nvidia-smi) =~ CUDA\ Version:\ ([0-9]+)\.([0-9]+) ]] && version=${BASH_REMATCH[1]}-${BASH_REMATCH[2]}
  say "There is a GPU, but no nvcc from CUDA 12 or later, so this build has only the slow CPU backend."
  if ((${version%-*} < 12)); then
    say "The driver is too old as well: install version 525 or later."
    version=12-8
  fi
  say "For the GPU, install one of these and run this command again:"
  say "  on Debian 13 (non-free) or Ubuntu 24.04 and later:  sudo apt-get install nvidia-cuda-toolkit"
  say "  with NVIDIA's CUDA repository added:  sudo apt-get install cuda-nvcc-$version cuda-cudart-dev-$version"
}

# Sets `cuda_options` for the GPUs of this machine alone, which is much the quickest to build.
choose_cuda_options() {
  local architectures
  architectures=$(local_architectures)
  cuda_options=(-Dcuda=disabled)
  [[ $architectures ]] || return 0
  # Without gstreamer-cuda's headers, frames from NVDEC would pass through host memory.
  install_packages libgstreamer-plugins-bad1.0-dev
  # Meson looks for nvcc, and configure() asks it afterwards what it found.
  cuda_options=(-Dcuda=auto "-Dgpu_architectures=${architectures//$'\n'/,}")
}

# Keeps a command's output to itself unless it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$output"$'\n'"This failed: $*"
}

# Configures the build folder with the given options. One that was configured by hand stays as it is.
# shellcheck disable=SC2120 # tools/test passes options.
configure() {
  local chosen=$build/chosen-options
  [[ -f $build/build.ninja && ! -f $chosen ]] && return
  choose_cuda_options
  local options=("${cuda_options[@]}" "$@")
  if [[ ! -f $build/build.ninja ]]; then
    quietly meson setup "$build" "$root" "${options[@]}"
  elif [[ $(<"$chosen") != "${options[*]}"* ]]; then
    quietly meson setup --reconfigure "$build" "$root" "${options[@]}"
  else
    return 0
  fi
  if [[ ${cuda_options[0]} == -Dcuda=auto && $(ninja -C "$build" -t targets all) != *.gpu.o* ]]; then
    explain_missing_toolkit
    options=() # So the next run looks again.
  fi
  echo "${options[*]}" >"$chosen"
}

build_plugin() {
  install_packages "${build_packages[@]}" "$@"
  configure
  ninja -C "$build" -n gst/libgstcudah264.so | grep -q 'no work to do' ||
    ninja -C "$build" gst/libgstcudah264.so >&2
}

# Installs a requirements file into the project's virtual environment, unless it is there already.
install_requirements() (
  name=${1#"$root/"}
  installed=$venv/installed-${name//\//-}
  # CI's steps call this side by side.
  exec 9<"$root"
  flock 9
  if [[ ! -x $venv/bin/pip ]]; then
    # The system's Python is the one whose headers and bindings were installed.
    python=$(command -v /usr/bin/python3 || command -v python3) || fail "there is no python3"
    "$python" -m venv --system-site-packages "$venv"
  fi
  cmp -s "$1" "$installed" && return
  say "Installing the Python packages of $name into .venv"
  (cd "$root" && "$venv/bin/pip" install -q -r "$1") >&2
  cp "$1" "$installed"
)

# Sets `package_build` and `package_meson`. meson-python needs Meson 0.64, and brings its own where the system's is
# older, as in Ubuntu 22.04. That one gets a folder of its own, since one version cannot use another's.
choose_package_build() {
  package_build=$build package_meson=$(command -v meson)
  printf '%s\n' 0.64 "$(meson --version)" | sort -CV || package_build=$build-python package_meson=$venv/bin/meson
}

# Installs the Python package into the virtual environment, as a wheel with the build folder's options.
install_python_package() {
  local wheels=$build/wheels
  install_requirements "$root/python/requirements.txt"
  choose_package_build
  rm -rf "$wheels"
  MESON=$package_meson NINJA=$(command -v ninja) PATH=$PATH:$venv/bin \
    quietly "$venv/bin/python" "$root/tools/build_wheel.py" "$build" "$package_build" "$wheels"
  quietly "$venv/bin/pip" install --force-reinstall --no-deps "$wheels"/*.whl
  quietly "$venv/bin/pip" install "$wheels"/*.whl
  echo "$build" >"$venv/installed-package"
}

# The same, unless the package that is there came from this build folder, and nothing has changed since.
update_python_package() (
  installed=$venv/installed-package
  exec 8<"$root/python"
  flock 8
  choose_package_build
  if [[ -f $installed && $(<"$installed") == "$build" ]] &&
    ninja -C "$package_build" -n python/_native.abi3.so 2>&1 | grep -q 'no work to do' &&
    [[ ! $(find "$root/python" "$root/pyproject.toml" "$package_build/python" \
      -type f ! -name '*.pyc' -newer "$installed") ]]; then
    return
  fi
  say "Building the Python package into .venv"
  install_python_package
)
