# shellcheck shell=bash
# What the outside suites share: a folder for downloads, and Superstep installed from this checkout.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
downloads=${CARGO_TARGET_DIR:-$checkout/target}/suites
mkdir -p "$downloads"

# SUPERSTEP_PREFIX names an installation to test instead.
if [ -z "${SUPERSTEP_PREFIX:-}" ]; then
  export SUPERSTEP_PREFIX=$downloads/prefix
  "$checkout/install" "$SUPERSTEP_PREFIX" >&2
fi
export PATH=$SUPERSTEP_PREFIX/lib/superstep/bin:$SUPERSTEP_PREFIX/bin:$PATH

# Runs apt-get on Debian 12's packages and sources with lists of its own, so it needs no root and
# changes nothing of the system.
debian() {
  local state=$downloads/apt options kind
  options=(-qq -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache" -o "APT::Sandbox::User=$(id -un)")
  if [ ! -e "$state/updated" ]; then
    mkdir -p "$state"/{lists,cache/archives}/partial
    for kind in deb deb-src; do
      echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian bookworm main"
    done >"$state/sources.list"
    apt-get "${options[@]}" update
    touch "$state/updated"
  fi
  apt-get "${options[@]}" "$@"
}
