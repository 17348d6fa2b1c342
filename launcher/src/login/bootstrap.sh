#!/bin/sh
# What every login runs: find or receive the agent, and exec it.
#
# Its lines are joined with spaces and sent in single quotes, through whatever shell the user has
# on the host. So it holds no single quote, backslash or exclamation mark, and comments stand alone.
# shellcheck disable=SC3067 # Every sh on Linux has `test -O`.

# The first newline ends a banner that lacks its own.
echo; echo "superstep-login $(uname -sm)";
read -r hash size timeout && IFS= read -r installed || exit 1;
if [ "$hash" = - ]; then
  [ -x "$installed" ] || installed=bsprun;
  exec "$installed" --as-keeper "$timeout" "";
fi;

intact() { [ -O "$1" ] && [ -x "$1" ] && [ "$(wc -c <"$1")" -eq "$size" ]; };

# Each piece is confirmed, so that the launcher can tell a slow link from a dead one.
pieces() { while read -r piece && [ "$piece" -gt 0 ]; do head -c "$piece"; echo superstep-got >&3; done; };

own=superstep-${USER:-$(id -u)};
for cache in "${XDG_CACHE_HOME:-${HOME:-/dev/null}/.cache}/superstep" "${TMPDIR:-/tmp}/$own" "/var/tmp/$own"; do
  [ -d "$cache" ] || (umask 077; mkdir -p "$cache") 2>/dev/null;
  if [ -h "$cache" ]; then continue; fi;
  [ -O "$cache" ] || continue;
  agent=$cache/$hash/bsprun;
  intact "$agent" && exec "$agent" --as-keeper "$timeout" "$cache";

  part=$({ chmod 700 "$cache" && mkdir -p "$cache/$hash" && mktemp "$cache/$hash/part.XXXXXX"; } 2>/dev/null) || continue;
  # On a file system mounted noexec, nothing counts as executable.
  chmod 700 "$part";
  [ -x "$part" ] || { rm -f "$part"; continue; };
  if command -v gzip >/dev/null; then unpack="gzip -dc"; else unpack="cat"; fi;
  echo "superstep-send $unpack";
  # What does not fit is still read, so that the next folder starts afresh.
  { pieces | { $unpack >"$part"; cat >/dev/null; }; } 3>&1;
  intact "$part" || { rm -f "$part"; echo "the copy to $cache was cut short" >&2; continue; };
  # Hosts that share a home race here, and the first wins.
  ln "$part" "$agent" 2>/dev/null || intact "$agent" || mv -f "$part" "$agent";
  rm -f "$part";
  # shellcheck disable=SC2093 # The loop goes on only if the folder is unusable.
  exec "$agent" --as-keeper "$timeout" "$cache";
done;
echo superstep-no-cache;
exit 1;
