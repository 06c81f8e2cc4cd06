# shellcheck shell=bash
# What the other scripts share. Messages go to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

say() {
  echo "tracefix: $*" >&2
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs the Debian packages that are missing. Elsewhere, CMake will say what it lacks.
need() {
  command -v dpkg-query >/dev/null || return 0
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]} with apt-get"
  quietly as_root apt-get update
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || {
    echo "$output" >&2
    return 1
  }
}

need_build_tools() {
  need gcc make libc6-dev cmake zlib1g-dev libcjson-dev libisal-dev libzstd-dev \
    libarchive-dev libsqlite3-dev libevent-dev
}

# need_from_conda PROGRAM: for one that Debian lacks. It goes into the user's cache, and onto PATH.
need_from_conda() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/tracefix/$1
  PATH=$PATH:$prefix/bin
  command -v "$1" >/dev/null || quietly micromamba create -y -p "$prefix" -c conda-forge "$1"
}

need_browsers() {
  need chromium chromium-driver firefox-esr fonts-dejavu-core
  need_from_conda geckodriver
  command -v node >/dev/null || need nodejs
}

# build DIRECTORY TARGET [CMAKE_OPTION...]
build() {
  local directory=$root/$1 target=$2
  shift 2
  [ -x "$directory/tracefix" ] || say "building in $directory"
  if [ $# -gt 0 ] || [ ! -x "$directory/tracefix" ]; then
    quietly cmake -S "$root" -B "$directory" "$@"
  fi
  quietly cmake --build "$directory" --target "$target" --parallel "$(getconf _NPROCESSORS_ONLN)"
}

# apt_into DIRECTORY APT_ARGUMENT...: runs apt-get in a directory that also holds its package
# lists, so that sources and other architectures can be fetched without changing the machine's.
apt_into() {
  local directory=$1 file
  shift
  mkdir -p "$directory/lists/partial" "$directory/parts"
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
    [ ! -f "$file" ] ||
      sed -E 's/^deb (.*)/&\ndeb-src \1/; s/^Types:.*/Types: deb deb-src/' "$file" \
        >"$directory/parts/${file##*/}"
  done
  (cd "$directory" && quietly apt-get -o Dir::Etc::SourceList=/dev/null \
    -o "Dir::Etc::SourceParts=$directory/parts" -o "Dir::State::Lists=$directory/lists" \
    -o "Dir::Cache=$directory" "$@")
}

# fetch_sources DIRECTORY PACKAGE...: unpacks the sources of this Debian release's packages.
fetch_sources() {
  local directory=$1 release
  shift
  need dpkg-dev
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  rm -rf "$directory"
  apt_into "$directory" update
  apt_into "$directory" source "${@/%//$release}"
}

# Sets `static_options`, with which CMake links everything into the program. Debian has no static
# cJSON or ISA-L, so those are built first.
prepare_static_build() {
  local sources=$root/build-static/sources package
  need_build_tools
  need nasm libbz2-dev liblz4-dev liblzma-dev nettle-dev
  if [ ! -f "$sources/libisal.a" ]; then
    say "building cJSON and ISA-L in $sources"
    fetch_sources "$sources" cjson libisal
    gcc -O2 -c "$sources"/cjson-*/cJSON.c -o "$sources/cJSON.o"
    ar rcs "$sources/libcjson.a" "$sources/cJSON.o"
    quietly make -C "$sources"/libisal-*/ -f Makefile.unx -j "$(nproc)" lib
    cp "$sources"/libisal-*/bin/isa-l.a "$sources/libisal.a"
  fi

  mkdir -p "$sources/licenses"
  cp "$sources"/cjson-*/LICENSE "$sources/licenses/cJSON"
  cp "$sources"/libisal-*/LICENSE "$sources/licenses/ISA-L"
  for package in zlib1g-dev:zlib libzstd-dev:zstd libc6-dev:glibc libarchive-dev:libarchive \
    libbz2-dev:bzip2 liblz4-dev:lz4 liblzma-dev:xz nettle-dev:nettle libsqlite3-dev:SQLite \
    libevent-dev:libevent "gcc-$(gcc -dumpversion)-base:libgcc"; do
    cp "/usr/share/doc/${package%:*}/copyright" "$sources/licenses/${package#*:}"
  done
  cp /usr/share/common-licenses/{Apache-2.0,LGPL-2.1,LGPL-3,GPL-2,GPL-3} "$sources/licenses"
  # shellcheck disable=SC2034 # The caller uses it.
  static_options=(-DTRACEFIX_STATIC=ON -DTRACEFIX_COMPLETE=ON -DTRACEFIX_LICENSES="$sources/licenses"
    -DCJSON_LIBRARY="$sources/libcjson.a" -DISAL_LIBRARY="$sources/libisal.a")
}
