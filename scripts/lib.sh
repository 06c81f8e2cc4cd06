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
  need gcc make libc6-dev cmake zlib1g-dev libcjson-dev libisal-dev libzstd-dev
}

# build DIRECTORY TARGET [CMAKE_OPTION...]
build() {
  local directory=$root/$1 target=$2
  shift 2
  [ -x "$directory/tracefix" ] || say "building in $directory"
  if [ $# -gt 0 ] || [ ! -x "$directory/tracefix" ]; then
    quietly cmake -S "$root" -B "$directory" "$@"
  fi
  quietly cmake --build "$directory" --target "$target" --parallel "$(nproc)"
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
