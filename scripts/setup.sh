# shellcheck shell=bash
# What scripts/dv, scripts/test and .ci/run share. Everything goes to stderr, so
# that stdout stays dv's.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(cmake ninja-build ccache clang-22 lld-22 llvm-22-dev llvm-22-tools
  libmlir-22-dev mlir-22-tools liblld-22-dev libprotobuf-dev protobuf-compiler libleveldb-dev
  libre2-dev libicu-dev libfarmhash-dev libhighwayhash-dev libeigen3-dev libjpeg-dev libpng-dev
  libflatbuffers-dev flatbuffers-compiler libprotozero-dev libzstd-dev zlib1g-dev libgtest-dev
  libgmock-dev libgif-dev libclang-rt-22-dev libsentencepiece-dev patchelf)
server_packages=(libgrpc++-dev libboost-dev rapidjson-dev prometheus-cpp-dev libssl-dev pkg-config)

say() { printf 'dv setup: %s\n' "$*" >&2; }

# Installs those of the given Debian packages that are missing.
install_packages() {
  [ -z "${DV_SKIP_PACKAGES:-}" ] || return 0
  if ! command -v dpkg-query >/dev/null || ! command -v apt-get >/dev/null; then
    say "this system has no apt. Install what Debian calls:"
    printf '  %s\n' "$@" >&2
    say "and then run this again with DV_SKIP_PACKAGES=1."
    exit 1
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  say "installing ${missing[*]}"
  if ! "${as_root[@]}" apt-get update -qq >&2 </dev/null ||
    ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq "${missing[@]}" >&2 </dev/null; then
    say "could not install them. Debian 12 and later have them all; elsewhere, add the"
    say "LLVM project's apt repository for version 22 and run this again."
    exit 1
  fi
}

# Brings the given CMake targets up to date, and says nothing if they are.
build() {
  install_packages "${build_packages[@]}"
  mkdir -p "$root/build"
  (
    cd "$root" || exit 1
    flock 9
    if [ ! -f build/build.ninja ]; then
      say "building; the first time takes a few minutes"
      cmake --preset default >build/configure.log 2>&1 || { cat build/configure.log; exit 1; }
    fi
    cmake --build --preset default --target "$@" |
      sed -u -e '/Re-checking globbed directories/d' -e '/^ninja: no work to do/d'
  ) 9>"$root/build/.lock" >&2 </dev/null
}

# Adds dv-serve to the build folder's targets.
enable_server() {
  install_packages "${build_packages[@]}" "${server_packages[@]}"
  grep -qs '^DV_BUILD_SERVER:BOOL=ON' "$root/build/CMakeCache.txt" && return 0
  mkdir -p "$root/build"
  (
    cd "$root" || exit 1
    flock 9
    say "building the server; the first time takes a few minutes"
    cmake --preset default -DDV_BUILD_SERVER=ON >build/configure.log 2>&1 ||
      { cat build/configure.log; exit 1; }
  ) 9>"$root/build/.lock" >&2 </dev/null
}

# Makes .venv, with TensorFlow and the test tools. dv itself needs neither.
make_venv() {
  local wanted=$root/test/requirements.txt alone=$root/test/requirements-no-deps.txt
  local made=$root/.venv/requirements.txt
  local install=("$root/.venv/bin/pip" install --quiet --disable-pip-version-check --no-compile)
  cat "$wanted" "$alone" | cmp -s - "$made" && return 0
  install_packages python3-venv
  say "installing TensorFlow into .venv"
  python3 -m venv "$root/.venv" >&2
  "${install[@]}" -r "$wanted" >&2
  "${install[@]}" --no-deps -r "$alone" >&2
  cat "$wanted" "$alone" >"$made"
}

# Adds the clients that the server is tested with. Left to itself, pip would bring a second
# TensorFlow and change numpy, so the list has all that they need.
add_server_clients() {
  local wanted=$root/test/Server/requirements.txt made=$root/.venv/server-requirements.txt
  install_packages curl openssl
  cmp -s "$wanted" "$made" && return 0
  "$root/.venv/bin/pip" install --quiet --disable-pip-version-check --no-deps -r "$wanted" >&2
  cp "$wanted" "$made"
}
