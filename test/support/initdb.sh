#!/bin/sh
# initdb costs more than the rest of a small test. This runs the real one once for each set of options, and gives each
# caller a copy of the result with the caller's password. `postgres` beside it is a link to the real server.
set -eu
clusters=${0%/*}/../clusters
bin=$(dirname "$(readlink "${0%/*}/postgres")")
[ -w "$clusters" ] || exec "$bin/initdb" "$@"

previous=
for word; do
  shift
  case $previous in
    --pgdata) data=$word ;;
    --pwfile) passwordFile=$word ;;
    --username) user=$word ;;
  esac
  case "$previous $word " in
    *'--pgdata '* | *'--pwfile '*) ;;
    *) set -- "$@" "$word" ;;
  esac
  previous=$word
done

original=$clusters/$(echo "$@" | cksum | tr ' ' -)
if [ ! -d "$original" ]; then
  "$bin/initdb" "$@" --pgdata "$original.$$" --pwfile "$passwordFile"
  # Tests kill processes, and never the machine. The rest is memory and log that a server would clear, and never use.
  printf '%s\n' 'fsync = off' 'wal_init_zero = off' 'shared_buffers = 32MB' 'max_pred_locks_per_transaction = 10' \
    >> "$original.$$/postgresql.conf"
  # Of two that make it at once, the first wins.
  mv -T "$original.$$" "$original" 2> /dev/null || rm -rf "$original.$$"
fi

owner=$(basename "$(dirname "$data")")
case $owner in
  # One test may make many of these, and each must give its room back as it goes.
  task-*) cp -Rp --sparse=always "$original" "$data" ;;
  *)
    # Each database is 300 files. They and the log lie beside the original, which is in memory if the machine has room.
    bulk=$(cd -P "$clusters" && pwd)/$owner.$$
    cp -Rp --sparse=always "$original" "$bulk"
    mkdir -m 700 "$data"
    find "$bulk" -mindepth 1 -maxdepth 1 ! -name base ! -name pg_wal -exec mv -t "$data" {} +
    ln -s "$bulk/base" "$bulk/pg_wal" "$data"
    ;;
esac

"$bin/postgres" --single -D "$data" -c shared_buffers=2MB -c exit_on_error=on postgres > /dev/null << SQL
ALTER ROLE "$user" PASSWORD '$(sed "s/'/''/g" "$passwordFile")'
SQL
