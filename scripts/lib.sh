# shellcheck shell=bash
# What the other scripts share. Messages go to standard error.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tracefix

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
    "${missing[@]}"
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
  need gcc make libc6-dev cmake zlib1g-dev libcjson-dev libisal-dev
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

# debian_source PACKAGE: prints a directory with Debian's source of a package, fetched once.
debian_source() {
  local directory=$cache/source
  if [ ! -d "$directory/$1" ]; then
    need dpkg-dev
    say "fetching the source of $1"
    mkdir -p "$directory/lists/partial" "$directory/parts"
    # The machine's own package sources, as source sources, in a state directory of our own.
    local file options=(-o "Dir::Etc::SourceList=/dev/null" -o "Dir::Etc::SourceParts=$directory/parts"
      -o "Dir::State::Lists=$directory/lists" -o "Dir::Cache=$directory")
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*; do
      [ ! -f "$file" ] ||
        sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"$directory/parts/${file##*/}"
    done
    quietly apt-get "${options[@]}" update
    (cd "$directory" && quietly apt-get "${options[@]}" source "$1" && mv "$1"-*/ "$1")
  fi
  echo "$directory/$1"
}

# archive COMPILER ARCHIVE ARGUMENT...: compiles C files into a static library.
archive() {
  local compiler=$1 output=$2 objects
  shift 2
  [ ! -f "$output" ] || return 0
  objects=$(mktemp -d)
  mkdir -p "${output%/*}"
  (cd "$objects" && quietly "$compiler" -O2 -c "$@" && ar rcs "$output" ./*.o)
  rm -r "$objects"
}
